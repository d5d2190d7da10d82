/* Host tensors as text, spelled as TensorFlow's StringFormat spells them. Safe on any thread. */
#ifndef SG_RUNTIME_HOST_SUMMARY_H
#define SG_RUNTIME_HOST_SUMMARY_H

#include "base/tensor.h"
#include "base/text/text.h"

/* A string is quoted and escaped. */
void sg_summarise_element(sg_text *text, const sg_tensor *tensor, int64_t index);
/* In nested brackets, with `edge` items at each end of an axis, or all if it is negative. */
void sg_summarise(sg_text *text, const sg_tensor *tensor, int64_t edge);

#endif
