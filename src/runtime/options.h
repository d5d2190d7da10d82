/* Reads the public option structs, which begin with their size. A pure function. */
#ifndef SG_RUNTIME_OPTIONS_H
#define SG_RUNTIME_OPTIONS_H

#include "base/error.h"

/* Copies `given`, which may be NULL, into the `size` bytes of `options`. Fields that a caller with an older
 * header lacks become zero. Fields from a newer header are refused unless they are zero. A field added later
 * must start past the old struct's sizeof, since an old caller's tail padding may hold anything. */
sg_error *sg_options_read(const void *given, void *options, size_t size);

#endif
