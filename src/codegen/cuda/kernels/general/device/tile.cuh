/* The product of two matrices over one tile of the result, by a block of 16 x 16 threads. Slices of the
 * operands go through two stages of shared memory, and each thread keeps Rows x Columns sums in registers. */
#ifndef SG_TILE_CUH
#define SG_TILE_CUH

#include "tensor.cuh"

constexpr int sg_tile_side = 16, sg_tile_depth = 16;

/* One operand, as lines (the left one's rows, the right one's columns) along the depth that is summed over.
 * It is read in vectors along the depth or along the lines. */
template <class T, int PerThread, bool AlongDepth, int Vector> struct sg_tile_operand {
    static constexpr int per_thread = PerThread, lines = sg_tile_side * PerThread, pitch = lines + 4;
    static constexpr int stage_size = sg_tile_depth * pitch, chunk = PerThread < 4 ? PerThread : 4;
    static constexpr int threads = sg_tile_side * sg_tile_side, vectors = lines * sg_tile_depth / Vector;
    static constexpr int loads = (vectors + threads - 1) / threads;

    sg_values<T, Vector> fetched[loads];

    /* A thread's lines come in chunks that interleave with the other threads', which spreads them over the
     * banks. */
    static SG_DEVICE int line_of(int thread, int i) {
        return i / chunk * sg_tile_side * chunk + thread * chunk + i % chunk;
    }

    static SG_DEVICE bool locate(int load, int &depth, int &line) {
        unsigned first = (threadIdx.x + load * threads) * Vector;
        depth = AlongDepth ? first % sg_tile_depth : first / lines;
        line = AlongDepth ? first / sg_tile_depth : first % lines;
        return vectors % threads == 0 || threadIdx.x < vectors;
    }

    template <class Read, class I> SG_DEVICE void fetch(Read read, I first_depth) {
#pragma unroll
        for (int i = 0; i < loads; i++) {
            int depth, line;
            if (locate(i, depth, line)) fetched[i] = read(first_depth + depth, line);
        }
    }

    SG_DEVICE void stage(T *shared) const {
#pragma unroll
        for (int i = 0; i < loads; i++) {
            int depth, line;
            if (!locate(i, depth, line)) continue;
#pragma unroll
            for (int v = 0; v < Vector; v++)
                shared[depth * pitch + line + v * (AlongDepth ? pitch : 1)] = fetched[i].at[v];
        }
    }

    static SG_DEVICE void take(const T *shared, int thread, T (&values)[PerThread]) {
#pragma unroll
        for (int i = 0; i < PerThread; i += chunk) {
            sg_vector<T, chunk> part = *(const sg_vector<T, chunk> *)(shared + line_of(thread, i));
#pragma unroll
            for (int v = 0; v < chunk; v++) values[i + v] = part.at[v];
        }
    }
};

template <class Left, class Right>
constexpr int sg_tile_stages_size = 2 * (Left::stage_size + Right::stage_size);

/* Adds to `sums`. A reader takes (depth, line in the tile) and gives zeros outside its matrix. The block's
 * earlier writes to shared memory are visible to the readers only after a barrier; this ends with one. */
template <class Left, class Right, class T, class I, class ReadLeft, class ReadRight>
SG_DEVICE void sg_tile_product(T (&sums)[Left::per_thread][Right::per_thread], T *stages, I begin, I end,
                               ReadLeft read_left, ReadRight read_right) {
    Left left;
    Right right;
    int stage = 0;
    /* The first round only fetches, so that the readers, which may be long, are compiled once. */
#pragma unroll 1
    for (I next = begin; next < end + sg_tile_depth; next += sg_tile_depth, stage ^= 1) {
        if (next < end) {
            left.fetch(read_left, next);
            right.fetch(read_right, next);
        }
        const T *current = stages + (stage ^ 1) * (Left::stage_size + Right::stage_size);
        if (next > begin) {
#pragma unroll
            for (int depth = 0; depth < sg_tile_depth; depth++) {
                T a[Left::per_thread], b[Right::per_thread];
                Left::take(current + depth * Left::pitch, threadIdx.x / sg_tile_side, a);
                Right::take(current + Left::stage_size + depth * Right::pitch, threadIdx.x % sg_tile_side, b);
#pragma unroll
                for (int i = 0; i < Left::per_thread; i++)
#pragma unroll
                    for (int j = 0; j < Right::per_thread; j++)
                        sums[i][j] = sg_multiply_add(a[i], b[j], sums[i][j]);
            }
        }
        if (next < end) {
            T *coming = stages + stage * (Left::stage_size + Right::stage_size);
            left.stage(coming);
            right.stage(coming + Left::stage_size);
        }
        __syncthreads();
    }
}

/* Coordinates: (depth, line, batch), or (line, depth, batch) for vectors along the lines. */
template <bool AlongDepth, int Vector, class Matrix, class I>
SG_DEVICE sg_values<typename Matrix::value, Vector> sg_read_matrix(const Matrix &matrix, I depth, I depths,
                                                                   I line, I lines, I batch) {
    sg_values<typename Matrix::value, Vector> values = {};
    if (depth < depths && line < lines)
        values = matrix.template load<Vector>(AlongDepth ? depth : line, AlongDepth ? line : depth, batch);
    return values;
}

#endif
