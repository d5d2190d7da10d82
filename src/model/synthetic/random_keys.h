/* Seeded keys that are the same on every machine. Safe on any thread. */
#ifndef SG_MODEL_SYNTHETIC_RANDOM_KEYS_H
#define SG_MODEL_SYNTHETIC_RANDOM_KEYS_H

#include "runtime/host/table.h"

/* A new host tensor of keys that a static table holds. Without such keys of that dtype, strings are made-up
 * words, and for numbers the result is NULL. `table` may be NULL. */
sg_error *sg_random_keys(sg_table *table, const sg_type *type, uint64_t seed, const char *name,
                         sg_tensor **tensor);

#endif
