/* Vocoders feed the phases of short frames to a network, also of bins that are real or empty. The standard
 * leaves those phases to rounding: pi or -pi in a real bin, and anything in an empty one. In ONNX Runtime
 * they follow from the angles in Bluestein's method and its radix-2 FFTs, which are rounded to float32. That
 * is a linear effect of about 1e-6, so one matrix has it. */
#include "dialects/onnx/ops/short_frames.h"

#include <complex.h>
#include <math.h>

enum { LONGEST_FRAME = 32, LONGEST_FFT = 2 * LONGEST_FRAME };

typedef struct fft {
    int size;
    double complex at[LONGEST_FFT][LONGEST_FFT]; /* by bin and sample */
} fft;

static double complex phasor(float angle) {
    return (float)cos((double)angle) + (double)(float)sin((double)angle) * I;
}

/* On its way to a bin, a sample meets one twiddle factor for each bit that is set in its number. */
static void fill_fft(fft *f, int size) {
    double complex twiddles[LONGEST_FFT];
    for (int i = 0; i < size; i++) twiddles[i] = phasor((float)i * (-2 * (float)M_PI / (float)size));
    f->size = size;
    for (int k = 0; k < size; k++) {
        f->at[k][0] = 1;
        for (int n = 1; n < size; n++) f->at[k][n] = f->at[k][n & (n - 1)] * twiddles[k * (n & -n) % size];
    }
}

/* The convolution's inverse FFT is the forward one, read backwards. */
static void fill_by_chirps(const fft *f, int length, int bins, double complex *matrix) {
    double complex chirp[LONGEST_FRAME], filter[LONGEST_FFT] = {0};
    for (int n = 0; n < length; n++) chirp[n] = phasor(-(float)M_PI * (float)n * (float)n / (float)length);
    for (int j = 0; j < f->size; j++)
        for (int n = 0; n < length; n++)
            filter[j] += conj(chirp[n]) * (f->at[j][n] + (n ? f->at[j][f->size - n] : 0));
    for (int n = 0; n < length; n++)
        for (int k = 0; k < bins; k++) {
            double complex sum = 0;
            for (int j = 0; j < f->size; j++) sum += f->at[k ? f->size - k : 0][j] * filter[j] * f->at[j][n];
            matrix[n * bins + k] = sum * chirp[n] * chirp[k] / f->size;
        }
}

/* At a power of two ONNX Runtime's first bin is exact, and the standard's own tests want the last one so too.
 */
bool sg_onnx_is_short_frame(int64_t length) {
    return length > 0 && length < LONGEST_FRAME && (length & (length - 1)) != 0;
}

sg_value sg_onnx_frame_matrix(sg_builder *b, int length, int bins) {
    fft *f = sg_builder_scratch(b, 1, sizeof *f);
    double complex *matrix = sg_builder_scratch(b, (size_t)length * (size_t)bins, sizeof *matrix);
    if (!f || !matrix) return SG_NO_VALUE;
    int size = 1;
    while (size < 2 * length) size *= 2;
    fill_fft(f, size);
    fill_by_chirps(f, length, bins, matrix);
    return sg_constant(b, SG_FLOAT64, SG_SHAPE(length, 2 * (int64_t)bins), matrix);
}
