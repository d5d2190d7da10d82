/* The matrix that transforms a short float32 frame of an STFT. Keeps no state. */
#pragma once

#include "ir/builder.h"

bool sg_onnx_is_short_frame(int64_t length);
/* For such a length: float64 [length, bins * 2], with each bin's real and imaginary part side by side. */
sg_value sg_onnx_frame_matrix(sg_builder *b, int length, int bins);
