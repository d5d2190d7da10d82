/* How the weights of a DEQUANT_MATMUL lie on the device, for all its kernels: as [column][depth], with two
 * codes of 4 bits in a byte. Pure functions. */
#pragma once

#include "codegen/cuda/kernels/kernel.h"

/* What the names of a step's implementations start with: nothing, unless it is a narrow product. Static. */
const char *sg_narrow_prefix(const sg_step *step);
/* The rows of the weights that share a scale and a zero point. */
int64_t sg_weight_block(const sg_step *step);
bool sg_packs_nibbles(const sg_step *step);
/* For weights that are constant. */
sg_cuda_packing sg_narrow_weight_packing(const sg_step *step);
