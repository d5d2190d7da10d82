/* The matrix that transforms a short float32 frame of an STFT. Keeps no state. */
#pragma once

#include "ir/builder.h"

enum { SG_ONNX_SHORT_FRAME = 32 };

/* float64 [length, bins * 2], with each bin's real and imaginary part side by side. The length is from 1 to
 * SG_ONNX_SHORT_FRAME. */
sg_value sg_onnx_frame_matrix(sg_builder *b, int length, int bins);
