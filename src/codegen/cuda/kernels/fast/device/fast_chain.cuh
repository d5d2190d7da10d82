/* Up to three layers in one kernel, on sm_90: a convolution (the expansion), a depthwise convolution or a
 * maximum pool (the filter), and a pointwise convolution (the projection). The first or the last may be
 * absent. The hidden channels between them never leave shared memory.
 *
 * A block makes a tile of pixels. It loads their patch of the image once, and then takes the hidden channels
 * a slab at a time: it expands them over the tile and its halo, filters them, and adds their share of the
 * projection to sums in registers. SPLIT blocks share out a tile's slabs, and add up their sums in a cluster.
 *
 * A group is 16 channels and a run is 4. A band is 16 pixels. The weights of a product are packed as
 * fragments, which give a thread the sums of one run. */
#ifndef SG_FAST_CHAIN_CUH
#define SG_FAST_CHAIN_CUH

#include "fast_cluster_sum.cuh"
#include "fast_run.cuh"

template <bool FIRST, class A, class B> struct sg_either { typedef A type; };
template <class A, class B> struct sg_either<false, A, B> { typedef B type; };

template <class P, class Expanded, class Filtered, class Tail> struct sg_chain {
    typedef typename P::element element;
    typedef typename P::Expansion E;
    typedef typename P::Filter F;
    typedef sg_run<typename sg_either<P::EXPANDS, float, element>::type, 4> hidden_run;
    typedef sg_run<float, 4> float_run;
    struct alignas(16) fragment {
        unsigned at[4];
    };
    struct alignas(16) run_operands {
        typename Expanded::operands expanded;
        typename Filtered::operands filtered;
    };
    static_assert(sizeof(run_operands) <= P::OPERAND_BYTES);

    static constexpr int THREADS = 32 * P::WARPS, GROUPS = P::SLAB / 16, RUNS = P::SLAB / 4;
    static constexpr int TILE = P::TILE_Y * P::TILE_X, HALO = P::HALO_Y * P::HALO_X;
    static constexpr int TILES_X = (F::OUT_X + P::TILE_X - 1) / P::TILE_X,
                         TILES_Y = (F::OUT_Y + P::TILE_Y - 1) / P::TILE_Y;
    static constexpr int ALL_SLABS = (P::HIDDEN + P::SLAB - 1) / P::SLAB, TAPS = F::TAPS_Y * F::TAPS_X;
    /* The hidden channels lie as [group][pixel][run]. An odd number of pixels avoids bank conflicts. */
    static constexpr int GROUP_RUNS = (HALO | 1) * 4, FILTERED_PITCH = P::SLAB * sizeof(element) + 16;
    static constexpr int SLAB_STEPS = P::SLAB * sizeof(element) / 32, OUT_GROUPS = (P::OUTPUTS + 15) / 16;

    typedef sg_cluster_sum<P::SPLIT, (TILE + 7) / 8 * OUT_GROUPS, 4> cluster_sum;
    typedef float projection[P::PROJECTED_BANDS][P::PROJECTED_GROUPS][8];

    const void *first_weights, *taps, *last_weights;
    Expanded expanded;
    Filtered filtered;
    Tail tail;
    int item, tile_y, tile_x, warp;

    template <class T> static SG_DEVICE T *shared(int offset) {
        SG_DYNAMIC_SHARED(sg_fast_shared);
        return (T *)(sg_fast_shared + offset);
    }
    static SG_DEVICE int lane() {
        return threadIdx.x % 32;
    }
    static SG_DEVICE cluster_sum cluster() {
        return {sg_shared_base() + P::INBOX_AT, sg_shared_base() + P::BARRIER_AT};
    }

    /* Calls `body` for each number below COUNT, on some thread. */
    template <int COUNT, class Body> static SG_DEVICE void share_out(Body body) {
#pragma unroll
        for (int first = 0; first < COUNT; first += THREADS)
            if (first + THREADS <= COUNT || first + threadIdx.x < COUNT) body(first + threadIdx.x);
    }

    SG_DEVICE int halo_y() const {
        return tile_y * F::STRIDE_Y - F::PAD_Y;
    }
    SG_DEVICE int halo_x() const {
        return tile_x * F::STRIDE_X - F::PAD_X;
    }
    SG_DEVICE bool is_hidden_pixel(unsigned pixel) const {
        return halo_y() + pixel / P::HALO_X < F::IN_Y && halo_x() + pixel % P::HALO_X < F::IN_X;
    }

    /* ---- Loads ---- */

    /* The slab's part of weights that have BYTES for each group. Groups past the end are zeros. */
    template <int BYTES> static SG_DEVICE void load_fragments(int to, const void *weights, int slab) {
        share_out<GROUPS * BYTES / 16>([&](unsigned piece) {
            const unsigned from = slab * GROUPS * BYTES + piece * 16;
            const bool exists = P::HIDDEN % P::SLAB == 0 || from < (P::HIDDEN + 15) / 16 * BYTES;
            sg_copy_now<16>(sg_shared_base() + to + piece * 16, (const char *)weights + (exists ? from : 0),
                            exists ? 16 : 0);
        });
    }

    SG_DEVICE void load_last_weights(int slab) const {
        if constexpr (P::PROJECTS)
            load_fragments<OUT_GROUPS * 256 * sizeof(element)>(P::LAST_WEIGHTS_AT, last_weights, slab);
    }

    static SG_DEVICE int existing_channel(int slab, int run) {
        const int channel = slab * P::SLAB + run * 4;
        return P::HIDDEN % P::SLAB == 0 || channel < P::HIDDEN ? channel : 0;
    }

    /* Taps and operands alternate between two places, since they are in use while the next ones arrive. */
    static SG_DEVICE int parity(int slab) {
        return P::SLABS > 1 ? slab % 2 : 0;
    }
    static SG_DEVICE run_operands &operands(int slab, int run) {
        return shared<run_operands>(P::OPERANDS_AT)[parity(slab) * RUNS + run];
    }

    SG_DEVICE void load_first_weights(int slab, run_operands &fetched) const {
        if constexpr (P::EXPANDS) load_fragments<P::K_STEPS * 512>(P::FIRST_WEIGHTS_AT, first_weights, slab);
        if constexpr (!P::POOLS)
            share_out<TAPS * RUNS>([&](unsigned i) {
                sg_copy_now<16>(sg_shared_base() + P::TAPS_AT + (parity(slab) * TAPS * RUNS + i) * 16,
                                (const float *)taps + i / RUNS * P::HIDDEN + existing_channel(slab, i % RUNS),
                                16);
            });
        if (threadIdx.x >= RUNS) return;
        expanded.template fetch<true>(0, existing_channel(slab, threadIdx.x), fetched.expanded);
        if constexpr (P::PROJECTS)
            filtered.template fetch<true>(0, existing_channel(slab, threadIdx.x), fetched.filtered);
    }

    static SG_DEVICE void finish_loads(int slab, const run_operands &fetched) {
        if (threadIdx.x < RUNS) operands(slab, threadIdx.x) = fetched;
        sg_commit_copies();
        sg_await_copies<0>();
        __syncthreads();
    }

    /* An image of a few channels is read as it lies, which saves the step that would rearrange it. */
    template <class Stored> static SG_DEVICE auto gather_pixel(const Stored *pixel, bool exists) {
        constexpr int WIDTH = P::PIXEL_BYTES / sizeof(element);
        float values[WIDTH];
#pragma unroll
        for (int c = 0; c < WIDTH; c++)
            values[c] = c < P::CHANNELS && exists ? sg_widen(pixel[c * P::CHANNEL_STEP]) : 0;
        sg_run<element, WIDTH> rounded;
        rounded.assign(values);
        return rounded;
    }

    template <class Stored> SG_DEVICE void load_patch(const Stored *image) const {
        constexpr int PIECE = 16 / sizeof(element), PIECES = P::GATHERS ? 1 : P::PIXEL_PIECES;
        const int first_y = halo_y() * E::STRIDE_Y - E::PAD_Y, first_x = halo_x() * E::STRIDE_X - E::PAD_X;
        share_out<P::PATCH_Y * P::PATCH_X * PIECES>([&](unsigned i) {
            const unsigned pixel = i / PIECES, channel = i % PIECES * PIECE;
            const int y = first_y + pixel / P::PATCH_X, x = first_x + pixel % P::PATCH_X;
            const bool exists = (unsigned)y < E::IN_Y && (unsigned)x < E::IN_X;
            const Stored *from = image + (exists ? item * E::STEP_ITEM + y * E::STEP_Y + x * E::STEP_X : 0);
            if constexpr (P::GATHERS) {
                const auto values = gather_pixel(from, exists);
                *shared<decltype(gather_pixel(from, exists))>(pixel * P::PIXEL_BYTES) = values;
            } else {
                const int count = P::CHANNELS % PIECE == 0 ? PIECE : min(PIECE, (int)(P::CHANNELS - channel));
                sg_copy_now<16>(sg_shared_base() + pixel * P::PIXEL_BYTES + i % PIECES * 16, from + channel,
                                exists ? count * sizeof(element) : 0);
            }
        });
    }

    /* Without an expansion, the image's channels are the hidden ones. */
    SG_DEVICE void load_hidden(const element *image, int slab) const {
        constexpr int PIECE = 16 / sizeof(element), PIECES = P::SLAB / PIECE;
        share_out<HALO * PIECES>([&](unsigned i) {
            const unsigned pixel = i / PIECES, channel = i % PIECES * PIECE;
            const bool exists =
                is_hidden_pixel(pixel) && (P::HIDDEN % P::SLAB == 0 || slab * P::SLAB + channel < P::HIDDEN);
            const int from = item * F::STEP_ITEM + (halo_y() + (int)(pixel / P::HALO_X)) * F::STEP_Y +
                             (halo_x() + (int)(pixel % P::HALO_X)) * F::STEP_X + slab * P::SLAB + channel;
            const unsigned run = channel / 16 * GROUP_RUNS + pixel * 4 + channel % 16 / 4;
            sg_copy_now<16>(sg_shared_base() + P::HIDDEN_AT + run * sizeof(hidden_run),
                            image + (exists ? from : 0), exists ? 16 : 0);
        });
    }

    /* ---- The expansion ---- */

    /* Fills in the filter's padding for good, and leaves a bit for each pixel that expand() must write. */
    SG_DEVICE void mark_padding() const {
        const float padding = P::POOLS ? __uint_as_float(0xFF800000u) : 0;
#pragma unroll 1
        for (unsigned pixel = threadIdx.x; pixel < P::MARKS; pixel += THREADS) {
            const bool exists = pixel < HALO && is_hidden_pixel(pixel);
            const unsigned marks = __ballot_sync(~0U, exists);
            if (lane() == 0) shared<unsigned>(P::MARKS_AT)[pixel / 32] = marks;
            if (exists || pixel >= HALO) continue;
#pragma unroll 4
            for (int run = 0; run < RUNS; run++)
                shared<float_run>(P::HIDDEN_AT)[run / 4 * GROUP_RUNS + pixel * 4 + (run + lane()) % 4] = {
                    padding, padding, padding, padding};
        }
    }

    /* Where 16 bytes of a window lie, from its corner. With pixels of 8 bytes, they are two taps. */
    static __device__ constexpr int piece_offset(int piece) {
        constexpr int ROW_PIECES = P::PIXEL_BYTES == 8 ? (E::TAPS_X + 1) / 2 : E::TAPS_X * P::PIXEL_PIECES;
        if (piece >= E::TAPS_Y * ROW_PIECES) return -1;
        const int row = piece / ROW_PIECES * E::DILATION_Y * P::PATCH_X, within = piece % ROW_PIECES;
        if (P::PIXEL_BYTES == 8) return row * 8 + within * 16;
        return (row + within / P::PIXEL_PIECES * E::DILATION_X) * P::PIXEL_BYTES +
               within % P::PIXEL_PIECES * 16;
    }

    /* Zero weights would not be enough for what lies beyond the window, since it may not be finite. */
    static SG_DEVICE void clear_beyond_window(unsigned (&a)[4], int step) {
        constexpr int ROW_PIECES = (E::TAPS_X + 1) / 2;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const int piece = 2 * step + i / 2;
            const bool ends_row =
                P::PIXEL_BYTES == 8 && E::TAPS_X % 2 && piece % ROW_PIECES == ROW_PIECES - 1;
            if (piece_offset(piece) < 0 || (ends_row && lane() % 4 >= 2)) a[i] = 0;
        }
    }

    static SG_DEVICE void multiply(float (&sums)[8], const unsigned (&a)[4], const fragment &b) {
        sg_mma<element>(sums, a, b.at[0], b.at[1]);
        sg_mma<element>(sums + 4, a, b.at[2], b.at[3]);
    }

    static SG_DEVICE void pick_run(const float (&sums)[8], int half, float (&values)[4]) {
#pragma unroll
        for (int i = 0; i < 4; i++) values[i] = sums[i / 2 * 4 + half * 2 + i % 2];
    }

    SG_DEVICE void expand_part(int slab, int first_band, int first_group) const {
        constexpr int BANDS = P::EXPANDED_BANDS, WIDE = P::EXPANDED_GROUPS;
        unsigned corners[BANDS];
#pragma unroll
        for (int band = 0; band < BANDS; band++) {
            const unsigned pixel = min((first_band + band) * 16 + lane() % 16, HALO - 1);
            const bool is_pointwise = P::PATCH_X == P::HALO_X && E::STRIDE_X == 1 && E::STRIDE_Y == 1;
            corners[band] = sg_shared_base() +
                            P::PIXEL_BYTES * (is_pointwise ? pixel
                                                           : pixel / P::HALO_X * E::STRIDE_Y * P::PATCH_X +
                                                                 pixel % P::HALO_X * E::STRIDE_X);
        }
        const fragment *weights =
            shared<fragment>(P::FIRST_WEIGHTS_AT) + first_group * P::K_STEPS * 32 + lane();
        float sums[BANDS][WIDE][8] = {};
#pragma unroll
        for (int step = 0; step < P::K_STEPS; step++) {
            const int offset = piece_offset(2 * step + 1) < 0 || lane() < 16 ? piece_offset(2 * step)
                                                                             : piece_offset(2 * step + 1);
            fragment b[WIDE];
#pragma unroll
            for (int group = 0; group < WIDE; group++) b[group] = weights[(group * P::K_STEPS + step) * 32];
#pragma unroll
            for (int band = 0; band < BANDS; band++) {
                unsigned a[4];
                sg_load_matrices<false>(a, corners[band] + offset);
                clear_beyond_window(a, step);
                sg_round_fragment<element>(a);
#pragma unroll
                for (int group = 0; group < WIDE; group++) multiply(sums[band][group], a, b[group]);
            }
        }
        typename Expanded::operands fetched[WIDE];
        unsigned marks[BANDS];
#pragma unroll
        for (int group = 0; group < WIDE; group++)
            fetched[group] = operands(slab, (first_group + group) * 4 + lane() % 4).expanded;
#pragma unroll
        for (int band = 0; band < BANDS; band++)
            marks[band] = shared<uint16_t>(P::MARKS_AT)[first_band + band] >> lane() / 4;
        float_run *hidden =
            shared<float_run>(P::HIDDEN_AT) + first_group * GROUP_RUNS + first_band * 64 + lane();
#pragma unroll
        for (int i = 0; i < BANDS * 2 * WIDE; i++) {
            const int band = i / (2 * WIDE), half = i / WIDE % 2, group = i % WIDE;
            float values[4];
            float_run results;
            pick_run(sums[band][group], half, values);
            expanded.apply(values, fetched[group], results.at);
            if (marks[band] >> half * 8 & 1) hidden[group * GROUP_RUNS + band * 64 + half * 32] = results;
        }
    }

    SG_DEVICE void expand(int slab) const {
        constexpr int ACROSS = GROUPS / P::EXPANDED_GROUPS, PART_PIXELS = 16 * P::EXPANDED_BANDS;
        constexpr int PARTS = (HALO + PART_PIXELS - 1) / PART_PIXELS * ACROSS;
#pragma unroll 1
        for (unsigned part = warp; part < PARTS; part += P::WARPS) {
            expand_part(slab, part / ACROSS * P::EXPANDED_BANDS, part % ACROSS * P::EXPANDED_GROUPS);
            if constexpr (PARTS <= P::WARPS) break;
        }
    }

    /* ---- The filter ---- */

    /* The result's row for a pixel of the tile, or -1. */
    SG_DEVICE int row_of(int y, int x) const {
        const bool exists = (F::OUT_Y % P::TILE_Y == 0 || tile_y + y < F::OUT_Y) &&
                            (F::OUT_X % P::TILE_X == 0 || tile_x + x < F::OUT_X);
        return exists ? (item * F::OUT_Y + tile_y + y) * F::OUT_X + tile_x + x : -1;
    }

    SG_DEVICE void keep_filtered(int slab, int run, int pixel, const float (&values)[4],
                                 const typename Filtered::operands &fetched) const {
        float results[4];
        filtered.apply(values, fetched, results);
#pragma unroll
        for (int c = 0; c < 4; c++) {
            if (P::HIDDEN % P::SLAB != 0 && slab * P::SLAB + run * 4 >= P::HIDDEN) results[c] = 0;
            if constexpr (sg_same<element, float>)
                results[c] = __uint_as_float(sg_round_to_tf32(__float_as_uint(results[c])));
        }
        sg_run<element, 4> rounded;
        rounded.assign(results);
        shared<decltype(rounded)>(P::FILTERED_AT + pixel * FILTERED_PITCH)[run] = rounded;
    }

    /* One run of FILTERED_Y x FILTERED_X pixels. Each hidden pixel is read once, for all its windows. */
    SG_DEVICE void filter_part(int slab, int run, int first_y, int first_x) const {
        constexpr int HIGH = P::FILTERED_Y, WIDE = P::FILTERED_X;
        constexpr int SPAN_Y = (HIGH - 1) * F::STRIDE_Y + (F::TAPS_Y - 1) * F::DILATION_Y + 1;
        const hidden_run *corner = shared<hidden_run>(P::HIDDEN_AT) + run / 4 * GROUP_RUNS + run % 4 +
                                   (first_y * F::STRIDE_Y * P::HALO_X + first_x * F::STRIDE_X) * 4;
        const float_run *weights = shared<float_run>(P::TAPS_AT) + parity(slab) * TAPS * RUNS + run;
        const int channel = slab * P::SLAB + run * 4;
        if (!P::PROJECTS && P::HIDDEN % P::SLAB != 0 && channel >= P::HIDDEN) return;

        float sums[HIGH * WIDE][4];
#pragma unroll
        for (int y = 0; y < SPAN_Y; y++)
#pragma unroll
            for (int i = 0; i < HIGH * WIDE; i++) {
                const int reach = y - i / WIDE * F::STRIDE_Y, tap_y = reach / F::DILATION_Y;
                if (reach < 0 || reach % F::DILATION_Y != 0 || tap_y >= F::TAPS_Y) continue;
#pragma unroll
                for (int tap_x = 0; tap_x < F::TAPS_X; tap_x++) {
                    const int tap = tap_y * F::TAPS_X + tap_x;
                    const hidden_run pixel =
                        corner[(y * P::HALO_X + i % WIDE * F::STRIDE_X + tap_x * F::DILATION_X) * 4];
                    const float_run weight = P::POOLS ? float_run{} : weights[tap * RUNS];
#pragma unroll
                    for (int c = 0; c < 4; c++)
                        if constexpr (P::POOLS)
                            sums[i][c] = tap ? sg_larger(sums[i][c], pixel.get(c)) : pixel.get(c);
                        else
                            sums[i][c] = weight.get(c) * pixel.get(c) + (tap ? sums[i][c] : -0.0f);
                }
            }

        if constexpr (P::PROJECTS) {
            const typename Filtered::operands fetched = operands(slab, run).filtered;
#pragma unroll
            for (int i = 0; i < HIGH * WIDE; i++)
                keep_filtered(slab, run, (first_y + i / WIDE) * P::TILE_X + first_x + i % WIDE, sums[i],
                              fetched);
        } else {
            int rows[HIGH * WIDE];
            typename Tail::operands fetched[HIGH * WIDE];
#pragma unroll
            for (int i = 0; i < HIGH * WIDE; i++) {
                rows[i] = row_of(first_y + i / WIDE, first_x + i % WIDE);
                fetch_for_tail(rows[i], channel, fetched[i]);
            }
#pragma unroll
            for (int i = 0; i < HIGH * WIDE; i++)
                if (rows[i] >= 0) tail.store(rows[i], channel, sums[i], fetched[i]);
        }
    }

    SG_DEVICE void filter(int slab) const {
        constexpr int ACROSS = P::TILE_X / P::FILTERED_X, PARTS = RUNS * ACROSS * (P::TILE_Y / P::FILTERED_Y);
#pragma unroll 1
        for (unsigned part = threadIdx.x; part < PARTS; part += THREADS) {
            filter_part(slab, part % RUNS, part / (RUNS * ACROSS) * P::FILTERED_Y,
                        part / RUNS % ACROSS * P::FILTERED_X);
            if constexpr (PARTS <= THREADS) break;
        }
    }

    /* ---- The projection ---- */

    static constexpr int WARPS_ACROSS = (OUT_GROUPS + P::PROJECTED_GROUPS - 1) / P::PROJECTED_GROUPS;
    static constexpr int SUMMED_RUNS = P::PROJECTED_BANDS * 2 * P::PROJECTED_GROUPS;

    SG_DEVICE int projected_band(int i) const {
        return warp / WARPS_ACROSS * P::PROJECTED_BANDS + i;
    }
    SG_DEVICE int projected_group(int i) const {
        return warp % WARPS_ACROSS * P::PROJECTED_GROUPS + i;
    }

    SG_DEVICE void project(projection &sums) const {
        if (projected_band(0) * 16 >= TILE) return;
#pragma unroll
        for (int step = 0; step < SLAB_STEPS; step++) {
            unsigned a[P::PROJECTED_BANDS][4];
#pragma unroll
            for (int band = 0; band < P::PROJECTED_BANDS; band++)
                sg_load_matrices<false>(
                    a[band], sg_shared_base() + P::FILTERED_AT + step * 32 + lane() / 16 * 16 +
                                 min(projected_band(band) * 16 + lane() % 16, TILE - 1) * FILTERED_PITCH);
#pragma unroll
            for (int group = 0; group < P::PROJECTED_GROUPS; group++) {
                const fragment b = shared<fragment>(P::LAST_WEIGHTS_AT)
                    [(step * OUT_GROUPS + min(projected_group(group), OUT_GROUPS - 1)) * 32 + lane()];
#pragma unroll
                for (int band = 0; band < P::PROJECTED_BANDS; band++) multiply(sums[band][group], a[band], b);
            }
        }
    }

    /* A share is 8 pixels of a group: one run for each lane. This gives the share of a warp's ith run of
     * sums, which may lie past the last pixel, or -1. */
    SG_DEVICE int summed_share(int i) const {
        const int pixels = i % (2 * P::PROJECTED_BANDS),
                  group = projected_group(i / (2 * P::PROJECTED_BANDS));
        const int first_pixel = projected_band(0) * 16 + pixels * 8;
        return group < OUT_GROUPS && first_pixel < TILE ? first_pixel / 8 * OUT_GROUPS + group : -1;
    }

    static SG_DEVICE void pick_summed(const projection &sums, int i, float (&values)[4]) {
        pick_run(sums[i / 2 % P::PROJECTED_BANDS][i / (2 * P::PROJECTED_BANDS)], i % 2, values);
    }

    SG_DEVICE void fetch_for_tail(int row, int column, typename Tail::operands &fetched) const {
        tail.template fetch<true>(max(row, 0), column, fetched);
        tail.template fetch<false>(max(row, 0), column, fetched);
    }

    /* The runs that this thread stores. */
    static constexpr int STORED_RUNS = P::SPLIT > 1 ? (cluster_sum::SLOTS + P::WARPS - 1) / P::WARPS
                                                    : SUMMED_RUNS;
    struct stored_run {
        int row, column;
        typename Tail::operands fetched;
    };

    SG_DEVICE stored_run begin_run(int i) const {
        const int share = P::SPLIT > 1 ? cluster_sum::share_in(i * P::WARPS + warp) : summed_share(i);
        const unsigned pixel = (unsigned)share / OUT_GROUPS * 8 + lane() / 4;
        stored_run run = {-1, (int)((unsigned)share % OUT_GROUPS * 16 + lane() % 4 * 4)};
        if (share >= 0 && pixel < TILE && run.column < P::OUTPUTS)
            run.row = row_of(pixel / P::TILE_X, pixel % P::TILE_X);
        fetch_for_tail(run.row, run.row < 0 ? 0 : run.column, run.fetched);
        return run;
    }

    /* The first runs' operands are fetched long before, and the others' that many runs ahead. */
    static constexpr int RUNS_AHEAD = STORED_RUNS < 4 ? STORED_RUNS : 4;

    SG_DEVICE void store(const projection &sums, stored_run (&runs)[RUNS_AHEAD]) const {
        float values[4];
        if constexpr (P::SPLIT > 1) {
#pragma unroll
            for (int i = 0; i < SUMMED_RUNS; i++) {
                pick_summed(sums, i, values);
                if (summed_share(i) >= 0) cluster().send(summed_share(i), values);
            }
            cluster().await();
        }
#pragma unroll
        for (int i = 0; i < STORED_RUNS; i++) {
            const stored_run run = runs[i % RUNS_AHEAD];
            if (i + RUNS_AHEAD < STORED_RUNS) runs[i % RUNS_AHEAD] = begin_run(i + RUNS_AHEAD);
            if (run.row < 0) continue;
            if constexpr (P::SPLIT > 1)
                cluster().add_up(i * P::WARPS + warp, values);
            else
                pick_summed(sums, i, values);
            tail.store(run.row, run.column, values, run.fetched);
        }
    }

    template <class Stored> SG_DEVICE void run(const Stored *image) {
        constexpr bool IN_CLUSTER = P::PROJECTS && P::SPLIT > 1;
        const int begin = P::SPLIT > 1 ? blockIdx.y * P::SLABS : 0, end = min(begin + P::SLABS, ALL_SLABS);
        item = blockIdx.x / (TILES_Y * TILES_X);
        tile_y = blockIdx.x / TILES_X % TILES_Y * P::TILE_Y;
        tile_x = blockIdx.x % TILES_X * P::TILE_X;
        /* Through a shuffle, so that the compiler knows it to be uniform. */
        warp = __shfl_sync(~0U, threadIdx.x / 32, 0);

        run_operands fetched;
        load_first_weights(begin, fetched);
        load_last_weights(begin);
        if constexpr (P::EXPANDS) mark_padding();
        if constexpr (IN_CLUSTER) {
            if (threadIdx.x == 0) cluster().prepare(), sg_publish_barriers();
            sg_cluster_sync();
        }
        sg_await_inputs();
        sg_release_dependents();
        if constexpr (P::EXPANDS)
            load_patch(image);
        else
            load_hidden(image, begin);
        stored_run runs[RUNS_AHEAD];
#pragma unroll
        for (int i = 0; i < RUNS_AHEAD && P::PROJECTS; i++) runs[i] = begin_run(i);
        finish_loads(begin, fetched);

        /* The weights that the products need next arrive while the filter runs. */
        projection sums = {};
#pragma unroll 1
        for (int slab = begin;; slab++) {
            const bool is_last = P::SLABS == 1 || slab + 1 == end;
            if constexpr (P::EXPANDS) expand(slab);
            if (P::EXPANDS) __syncthreads();
            if (slab > begin) load_last_weights(slab);
            if (!is_last) load_first_weights(slab + 1, fetched);
            filter(slab);
            if (!P::PROJECTS && is_last) return;
            if constexpr (P::SLABS > 1)
                finish_loads(slab + 1, fetched);
            else
                __syncthreads();
            if constexpr (!P::EXPANDS)
                if (!is_last) load_hidden(image, slab + 1);
            if constexpr (P::PROJECTS) project(sums);
            if (is_last) break;
            if constexpr (!P::EXPANDS) finish_loads(slab + 1, fetched);
        }
        if constexpr (P::PROJECTS) store(sums, runs);
    }
};

#endif
