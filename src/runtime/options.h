/* Reads the public option structs, which begin with their size. A pure function. */
#ifndef SG_RUNTIME_OPTIONS_H
#define SG_RUNTIME_OPTIONS_H

#include "base/error.h"

/* Fills all `size` bytes of `options`, with zeros where `given` is NULL or from an older header. A newer
 * header's fields must be zero. A field added later must start past the old struct's sizeof, since an old
 * caller's tail padding may hold anything. */
sg_error *sg_options_read(const void *given, void *options, size_t size);

#endif
