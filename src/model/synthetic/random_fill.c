#include "model/synthetic/random_fill.h"

#include <math.h>

#include "base/hash.h"

/* SplitMix64: the nth number of a stream, with no state in between. */
static uint64_t draw(uint64_t stream, uint64_t n) {
    uint64_t z = stream + (n + 1) * 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}

enum { BITS = 21, PER_DRAW = 3 };

/* Weights are nearly all float32, and there may be hundreds of millions: one draw serves three. The
 * arithmetic is a sum and then a product, which no compiler can contract into a differently rounded one. */
static int64_t fill_floats(float *values, int64_t count, uint64_t stream, sg_spread spread) {
    double step = (spread.high - spread.low) / (1 << BITS);
    float scale = (float)step, shift = (float)(spread.low / step + 0.5);
    for (int64_t n = 0; n < count / PER_DRAW; n++) {
        uint64_t bits = draw(stream, (uint64_t)n);
        for (int i = 0; i < PER_DRAW; i++, bits >>= BITS)
            values[n * PER_DRAW + i] = ((float)(int32_t)(bits & ((1 << BITS) - 1)) + shift) * scale;
    }
    return count - count % PER_DRAW;
}

sg_error *sg_random_tensor(const sg_type *type, uint64_t seed, const char *name, sg_spread spread,
                           sg_tensor **tensor) {
    SG_TRY(sg_tensor_allocate(type, tensor));
    uint64_t stream = sg_hash_string((sg_hash){seed}, name).low;
    int64_t count = sg_tensor_count(*tensor), done = 0;
    if (type->dtype == SG_FLOAT32 && !spread.whole && spread.high > spread.low)
        done = fill_floats((*tensor)->data, count, stream, spread);
    for (int64_t i = done; i < count; i++) {
        double unit = (double)(draw(stream, (uint64_t)i) >> 11) * 0x1p-53;
        double value = fma(unit, spread.high - spread.low, spread.low);
        sg_tensor_set(*tensor, i, spread.whole ? floor(value) : value);
    }
    return NULL;
}
