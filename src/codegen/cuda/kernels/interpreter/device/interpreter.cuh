/* One kernel that runs any step, whatever its primitive, dtypes, shapes and strides. It is slow, and stands
 * in where no other kernel has been compiled. A thread makes one item: mostly an element of the result, or a
 * row of one. */
#ifndef SG_INTERPRETER_CUH
#define SG_INTERPRETER_CUH

#include "interpreted_values.cuh"

#include "sampling.h"

template <class T> struct sg_interpreter : sg_numbers<T> {
    typedef sg_numbers<T> numbers;

    const sg_interpreted_step &step;

    SG_DEVICE sg_interpreter(const sg_interpreted_step &given) : step(given) {}

    SG_DEVICE sg_number get(int operand, const sg_index &index) const {
        return numbers::load(step, operand, index);
    }
    SG_DEVICE double real(int operand, int64_t a, int64_t b = 0, int64_t c = 0, int64_t d = 0) const {
        return get(operand, {{a, b, c, d}}).real;
    }
    /* Through the epilogue. */
    SG_DEVICE void put(const sg_index &index, sg_number value) const {
        numbers::store(step, step.output, index, numbers::evaluate(step, step.expr, index, value));
    }
    SG_DEVICE int dtype() const {
        return step.dtypes[0];
    }

    SG_DEVICE sg_number gather(sg_index index) const {
        int64_t place = get(1, index).integer, last = step.first.dim[step.axis] - 1;
        index.at[step.axis] = place < 0 ? 0 : place > last ? last : place;
        return last < 0 ? sg_integer(0) : get(0, index);
    }

    SG_DEVICE sg_number scatter(const sg_index &index) const {
        sg_index update = index;
        int64_t &at = update.at[step.axis];
        for (at = step.other.dim[step.axis] - 1; at >= 0; at--)
            if (get(1, update).integer == index.at[step.axis]) return get(2, update);
        return get(0, index);
    }

    /* ---- Rows: the elements that differ only along `axes` ---- */

    SG_DEVICE sg_number in_row(sg_index &index, int64_t position) const {
        sg_place_at(index, step.first, step.axes, position);
        return get(0, index);
    }

    /* counts[0] holds the result for an empty row. */
    SG_DEVICE sg_number reduce(sg_index index, int reduction) const {
        sg_number total = sg_integer(step.counts[0]);
        for (int64_t i = 0, length = sg_count(step.first, step.axes); i < length; i++)
            total = i ? numbers::merge(reduction, total, in_row(index, i), dtype()) : in_row(index, i);
        return total;
    }

    SG_DEVICE sg_number arg_reduce(sg_index index) const {
        sg_number best = {};
        int64_t place = 0;
        for (int64_t i = 0, length = sg_count(step.first, step.axes); i < length; i++) {
            sg_number x = in_row(index, i);
            if (i == 0 || numbers::beats(step.variant, x, best, dtype())) best = x, place = i;
        }
        return sg_integer(place);
    }

    SG_DEVICE void transform_row(sg_index index) const {
        const int64_t length = sg_count(step.first, step.axes);
        const bool is_softmax = step.kind == SG_STEP_SOFTMAX, is_scan = step.kind == SG_STEP_SCAN;
        double centre = 0, sum = 0;
        if (!is_scan && (is_softmax || !step.flags[0]))
            centre = reduce(index, is_softmax ? SG_STEP_MAX : SG_STEP_SUM).real / (is_softmax ? 1 : length);
        for (int64_t i = 0; i < length && !is_scan; i++) {
            double distance = in_row(index, i).real - centre;
            sum += is_softmax ? exp(distance) : distance * distance;
        }
        sg_number result = {};
        for (int64_t i = 0; i < length; i++) {
            sg_number x = in_row(index, i);
            if (is_scan)
                result = i ? numbers::merge(SG_STEP_SUM, result, x, dtype()) : x;
            else if (is_softmax)
                result.real = step.flags[0] ? x.real - centre - log(sum) : exp(x.real - centre) / sum;
            else
                result.real = (x.real - centre) / sqrt(sum / length + step.reals[0]);
            put(index, result);
        }
    }

    /* An element goes to the place after all those that come before it. */
    SG_DEVICE void sort(sg_index index) const {
        const sg_number own = get(0, index);
        const int64_t position = index.at[step.axis], kept = step.result.dim[step.axis];
        int64_t place = 0;
        for (int64_t i = 0; i < step.first.dim[step.axis] && place < kept; i++) {
            index.at[step.axis] = i;
            sg_number other = get(0, index), low = step.flags[0] ? own : other,
                      high = step.flags[0] ? other : own;
            place +=
                i < position ? !numbers::precedes(high, low, dtype()) : numbers::precedes(low, high, dtype());
        }
        if (place == kept) return;
        index.at[step.axis] = place;
        numbers::store(step, step.output, index, own);
        numbers::store(step, step.output + 1, index, sg_integer(position));
    }

    /* ---- Products and windows ---- */

    enum { WEIGHT_ZERO = 2, IMAGE_ZERO = 3, WEIGHT_SCALE = 3 };

    /* A factor's element less its zero point. A double holds the sums of integers exactly. */
    SG_CALLED double centred(int factor, const sg_index &index, const sg_index &parameter) const {
        auto as_real = [&](int operand, const sg_index &at) {
            return numbers::cast(get(operand, at), step.dtypes[operand], T::FLOAT64).real;
        };
        return as_real(factor, index) - as_real(factor ? WEIGHT_ZERO : IMAGE_ZERO, parameter);
    }

    /* counts[0] holds the rows in a block of narrow weights. */
    SG_DEVICE sg_number narrow_matmul(int64_t row, int64_t column) const {
        const bool is_integer = step.variant == SG_STEP_INTEGER_FACTORS;
        double sum = 0;
        for (int64_t k = 0; k < step.first.dim[1]; k++) {
            const sg_index block = {{is_integer ? 0 : k / step.counts[0], column}};
            const double weight = centred(1, {{k, column}}, block);
            sum += is_integer ? centred(0, {{row, k}}, {{row}}) * weight
                              : real(0, row, k) * (float)(weight * get(WEIGHT_SCALE, block).real);
        }
        return is_integer ? sg_integer((int64_t)sum) : sg_number{sum};
    }

    SG_DEVICE sg_number matmul(const sg_index &index) const {
        if (step.variant != SG_STEP_PLAIN_FACTORS) return narrow_matmul(index.at[0], index.at[1]);
        const int last = (int)step.result.rank - 1;
        sg_index left = index, right = index;
        sg_number sum = {};
        for (int64_t k = 0; k < step.first.dim[last]; k++) {
            left.at[last] = right.at[last - 1] = k;
            sg_number product = numbers::merge(SG_STEP_PRODUCT, get(0, left), get(1, right), dtype());
            sum = numbers::merge(SG_STEP_SUM, sum, product, dtype());
        }
        return sum;
    }

    SG_DEVICE int64_t tap_count() const {
        return step.window[0].size * step.window[1].size * step.window[2].size;
    }

    /* Sets the spatial axes of `tap` and of `source` for one tap of a result. False if that is no pixel. */
    SG_CALLED bool locate(const sg_index &result, int64_t number, sg_index &tap, sg_index &source) const {
#pragma unroll 1
        for (int axis = (int)step.result.rank - 1; axis >= 2; axis--) {
            const sg_step_window &window = step.window[axis - 2];
            int64_t shift = (tap.at[axis] = number % window.size) * window.dilation - window.pad;
            int64_t at = result.at[axis] * window.stride + shift;
            number /= window.size;
            if (step.kind == SG_STEP_DECONV)
                at = (result.at[axis] - shift) % window.stride ? -1
                                                               : (result.at[axis] - shift) / window.stride;
            if (at < 0 || at >= step.first.dim[axis]) return false;
            source.at[axis] = at;
        }
        return true;
    }

    SG_DEVICE sg_number convolve(const sg_index &index) const {
        const int64_t channels = step.first.dim[1] / step.counts[0],
                      filters = step.result.dim[1] / step.counts[0];
        const bool transposed = step.kind == SG_STEP_DECONV,
                   is_integer = step.variant == SG_STEP_INTEGER_FACTORS;
        sg_index tap = {}, source = index;
        double sum = 0;
        for (int64_t number = 0; number < tap_count(); number++) {
            if (!locate(index, number, tap, source)) continue;
            for (int64_t channel = 0; channel < channels; channel++) {
                source.at[1] = index.at[1] / filters * channels + channel;
                tap.at[0] = transposed ? source.at[1] : index.at[1];
                tap.at[1] = transposed ? index.at[1] % filters : channel;
                sum += is_integer ? centred(0, source, {}) * centred(1, tap, {{tap.at[0]}})
                                  : get(0, source).real * get(1, tap).real;
            }
        }
        return is_integer ? sg_integer((int64_t)sum) : sg_number{sum};
    }

    /* counts[0] holds the result for a window of padding alone. */
    SG_DEVICE sg_number pool(const sg_index &index) const {
        sg_index tap = {}, source = index;
        sg_number total = sg_integer(step.counts[0]);
        int64_t count = 0;
        int reduction = step.variant == SG_STEP_POOL_MAX ? SG_STEP_MAX : SG_STEP_SUM;
        for (int64_t number = 0; number < tap_count(); number++)
            if (locate(index, number, tap, source))
                total = count++ ? numbers::merge(reduction, total, get(0, source), dtype()) : get(0, source);
        if (step.variant < SG_STEP_POOL_MEAN || count == 0) return total;
        if (step.variant == SG_STEP_POOL_MEAN_PADDED) count = tap_count();
        if (T::is_real(dtype())) return {total.real / count};
        return sg_integer(sg_divide_bits(total.integer, count, dtype() == T::UINT64));
    }

    SG_DEVICE double score(sg_index &index, int64_t key) const {
        const int last = (int)step.result.rank - 1;
        sg_index query = index, row = index;
        row.at[last - 1] = index.at[last] = key;
        double sum = 0;
        for (int64_t k = 0; k < step.first.dim[last]; k++) {
            query.at[last] = row.at[last] = k;
            sum += get(0, query).real * get(1, row).real;
        }
        return numbers::evaluate(step, step.expr, index, {sum}).real;
    }

    SG_DEVICE sg_number attend(const sg_index &index) const {
        const int last = (int)step.result.rank - 1;
        sg_index pair = index, value = index;
        sg_number peak = {};
        double sum = 0, result = 0;
#pragma unroll 1
        for (int pass = 0; pass < 3; pass++)
            for (int64_t key = 0; key < step.other.dim[last - 1]; key++) {
                sg_number own = {score(pair, key)};
                value.at[last - 1] = key;
                if (pass == 0) peak = key ? numbers::merge(SG_STEP_MAX, peak, own, T::FLOAT64) : own;
                if (pass == 1) sum += exp(own.real - peak.real);
                if (pass == 2)
                    result +=
                        numbers::evaluate(step, step.weight, pair, {exp(own.real - peak.real) / sum}).real *
                        get(2, value).real;
            }
        return {result};
    }

    /* ---- Regions ---- */

    SG_CALLED double interpolate(int64_t image, int64_t channel, sg_tap down, sg_tap across) const {
        auto blend = [](double low, double high, double weight) {
            return weight == 0 ? low : (1 - weight) * low + weight * high;
        };
        auto row = [&](int64_t h) {
            return blend(real(0, image, channel, h, across.low), real(0, image, channel, h, across.high),
                         across.weight);
        };
        return blend(row(down.low), row(down.high), down.weight);
    }

    SG_DEVICE sg_number resample(const sg_index &index) const {
        return {interpolate(index.at[0], index.at[1],
                            sg_resample_tap(index.at[2], step.reals[0], step.reals[2], step.first.dim[2]),
                            sg_resample_tap(index.at[3], step.reals[1], step.reals[3], step.first.dim[3]))};
    }

    SG_DEVICE double pool_samples(const sg_index &bin, int64_t image, int64_t channel,
                                  const float *box) const {
        sg_roi_grid grids[2];
        for (int k = 0; k < 2; k++)
            grids[k] = sg_roi_align_grid(box[1 - k], box[3 - k], step.reals[0], step.reals[1], step.counts[0],
                                         step.result.dim[2 + k]);
        double sum = 0;
        sg_tap down, across;
        for (int64_t i = 0; i < grids[0].samples; i++)
            for (int64_t j = 0; j < grids[1].samples; j++)
                if (sg_roi_align_tap(grids[0], bin.at[2], i, step.first.dim[2], &down) &&
                    sg_roi_align_tap(grids[1], bin.at[3], j, step.first.dim[3], &across))
                    sum += interpolate(image, channel, down, across);
        return sum / grids[0].samples / grids[1].samples;
    }

    SG_DEVICE double pool_pixels(const sg_index &bin, int64_t image, int64_t channel,
                                 const float *box) const {
        const bool largest = step.variant == SG_STEP_ROI_MAX;
        sg_bin edges[2];
        for (int k = 0; k < 2; k++) {
            int64_t at = bin.at[2 + k], bins = step.result.dim[2 + k], size = step.first.dim[2 + k];
            edges[k] = largest ? sg_roi_max_bin(box[1 - k], box[3 - k], step.reals[0], at, bins, size)
                               : sg_roi_mean_bin(box[1 - k], box[3 - k], step.reals[0], at, bins, size);
        }
        sg_number total = {};
        int64_t count = 0;
        for (int64_t h = edges[0].begin; h < edges[0].end; h++)
            for (int64_t w = edges[1].begin; w < edges[1].end; w++) {
                sg_number x = {real(0, image, channel, h, w)};
                total =
                    count++ ? numbers::merge(largest ? SG_STEP_MAX : SG_STEP_SUM, total, x, T::FLOAT64) : x;
            }
        return largest || count == 0 ? total.real : total.real / count;
    }

    SG_DEVICE sg_number pool_region(const sg_index &bin) const {
        float box[4];
        for (int k = 0; k < 4; k++) box[k] = real(1, bin.at[0], 1 + k);
        int64_t image = sg_roi_image(real(1, bin.at[0]), step.first.dim[0]), channel = bin.at[1];
        for (int k = 0; k < 2 && step.counts[1] > 0; k++)
            channel =
                channel * step.counts[1 + k] + bin.at[2 + k] * step.counts[1 + k] / step.result.dim[2 + k];
        if (image < 0) return {};
        return {step.variant == SG_STEP_ROI_ALIGN ? pool_samples(bin, image, channel, box)
                                                  : pool_pixels(bin, image, channel, box)};
    }

    /* ---- By a whole block ---- */

    SG_DEVICE bool suppresses(int64_t item, int64_t earlier, int64_t later) const {
        sg_number kind = get(2, {{item, earlier}}), other = get(2, {{item, later}});
        if (T::is_real(step.dtypes[2]) ? kind.real != other.real : kind.integer != other.integer)
            return false;
        float boxes[2][4];
        for (int i = 0; i < 8; i++) boxes[i / 4][i % 4] = real(0, item, i < 4 ? earlier : later, i % 4);
        float overlap = sg_box_overlap(boxes[0], boxes[1], step.reals[1]);
        return step.flags[0] ? overlap >= (float)step.reals[0] : overlap > (float)step.reals[0];
    }

    /* The scratch buffer lists the kept boxes. Each entry is written and read by one thread. */
    SG_DEVICE void suppress(int64_t item) const {
        const int64_t boxes = step.first.dim[1];
        int64_t *kept = (int64_t *)step.scratch + item * boxes, count = 0;
        for (int64_t box = 0; box < boxes; box++) {
            bool keeps = (step.counts[0] <= 0 || count < step.counts[0]) && get(1, {{item, box}}).integer;
            bool hit = false;
            for (int64_t i = threadIdx.x; keeps && !hit && i < count; i += blockDim.x)
                hit = suppresses(item, kept[i], box);
            if (keeps) keeps = !__syncthreads_or(hit);
            if (threadIdx.x == count % blockDim.x) {
                if (keeps) kept[count] = box;
                numbers::store(step, step.output, {{item, box}}, sg_integer(keeps));
            }
            count += keeps;
        }
    }

    enum { X, INPUT_WEIGHT, INPUT_BIAS, HIDDEN_WEIGHT, HIDDEN_BIAS, FIRST_H, FIRST_C, PROJECTION, LENGTHS };

    SG_DEVICE double run_cell(int64_t time, int64_t item, int64_t unit, const double *h, double &c) const {
        const int64_t units = step.counts[0];
        double input[4], hidden[4];
        for (int gate = 0; gate < step.other.dim[0] / units; gate++) {
            const int64_t term = gate * units + unit;
            input[gate] = step.dtypes[INPUT_WEIGHT] ? real(INPUT_BIAS, term) : real(X, time, item, term);
            for (int64_t k = 0; step.dtypes[INPUT_WEIGHT] && k < step.first.dim[2]; k++)
                input[gate] += real(INPUT_WEIGHT, term, k) * real(X, time, item, k);
            hidden[gate] = real(HIDDEN_BIAS, term);
            for (int64_t k = 0; k < step.other.dim[1]; k++)
                hidden[gate] += real(HIDDEN_WEIGHT, term, k) * h[k];
        }
        auto sum = [&](int gate) { return input[gate] + hidden[gate]; };
        auto sigmoid = [&](int gate) { return 1 / (1 + exp(-sum(gate))); };
        if (step.variant == SG_STEP_RELU) return sum(0) < 0 ? 0 : sum(0);
        if (step.variant == SG_STEP_TANH) return tanh(sum(0));
        if (step.variant == SG_STEP_GRU)
            return (1 - sigmoid(1)) * tanh(input[2] + sigmoid(0) * hidden[2]) + sigmoid(1) * h[unit];
        c = sigmoid(1) * c + sigmoid(0) * tanh(sum(2));
        if (step.flags[1] && (step.flags[2] || c == c)) c = fmin(fmax(c, step.reals[0]), step.reals[1]);
        return sigmoid(3) * tanh(c);
    }

    /* The scratch buffer has h, c and the cells' outputs. counts[0] is the number of units. */
    SG_DEVICE void recur(int64_t item) const {
        const int64_t units = step.counts[0], width = step.other.dim[1], steps = step.first.dim[0];
        const int64_t length = step.dtypes[LENGTHS] ? get(LENGTHS, {{item}}).integer : steps;
        double *h = (double *)step.scratch + item * (width + 2 * units), *c = h + width, *cells = c + units;
        for (int64_t i = threadIdx.x; i < width; i += blockDim.x) h[i] = real(FIRST_H, item, i);
        for (int64_t i = threadIdx.x; i < units && step.dtypes[FIRST_C]; i += blockDim.x)
            c[i] = real(FIRST_C, item, i);
        for (int64_t done = 0; done < steps; done++) {
            const int64_t time = step.flags[0] ? steps - 1 - done : done;
            __syncthreads();
            for (int64_t i = threadIdx.x; i < units && time < length; i += blockDim.x)
                cells[i] = run_cell(time, item, i, h, c[i]);
            __syncthreads();
            for (int64_t i = threadIdx.x; i < width; i += blockDim.x) {
                if (time < length) h[i] = step.dtypes[PROJECTION] ? 0 : cells[i];
                for (int64_t k = 0; time < length && step.dtypes[PROJECTION] && k < units; k++)
                    h[i] += real(PROJECTION, i, k) * cells[k];
                numbers::store(step, step.output, {{time, item, i}}, {time < length ? h[i] : 0});
            }
        }
        for (int64_t i = threadIdx.x; i < width; i += blockDim.x)
            numbers::store(step, step.output + 1, {{item, i}}, {h[i]});
        for (int64_t i = threadIdx.x; i < units && step.dtypes[FIRST_C]; i += blockDim.x)
            numbers::store(step, step.output + 2, {{item, i}}, {c[i]});
    }

    SG_DEVICE void make(const sg_index &index) const {
        sg_number value = {};
        switch (step.kind) {
        case SG_STEP_CHECK:
            if (!get(0, index).integer) sg_report_failure((uint32_t *)step.status, step.number);
            return;
        case SG_STEP_SCAN:
        case SG_STEP_SOFTMAX:
        case SG_STEP_NORMALIZE: return transform_row(index);
        case SG_STEP_SORT: return sort(index);
        case SG_STEP_ATTENTION: return numbers::store(step, step.output, index, attend(index));
        case SG_STEP_RNN: return recur(index.at[0]);
        case SG_STEP_NMS: return suppress(index.at[0]);
        case SG_STEP_GATHER: value = gather(index); break;
        case SG_STEP_SCATTER: value = scatter(index); break;
        case SG_STEP_REDUCE: value = reduce(index, step.variant); break;
        case SG_STEP_ARG_REDUCE: value = arg_reduce(index); break;
        case SG_STEP_MATMUL: value = matmul(index); break;
        case SG_STEP_CONV:
        case SG_STEP_DECONV: value = convolve(index); break;
        case SG_STEP_POOL: value = pool(index); break;
        case SG_STEP_RESAMPLE: value = resample(index); break;
        case SG_STEP_ROI_POOL: value = pool_region(index); break;
        }
        put(index, value);
    }

    SG_DEVICE void run() const {
        sg_release_dependents();
        sg_await_inputs();
        const int64_t width = step.kind >= SG_STEP_RNN ? 1 : blockDim.x, count = sg_count(step.items);
        for (int64_t item = blockIdx.x * width + threadIdx.x % width; item < count;
             item += gridDim.x * width) {
            sg_index index = {};
            sg_place_at(index, step.items, ~0U, item);
            make(index);
        }
    }
};

#endif
