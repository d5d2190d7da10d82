/* The compiled file behind a model; docs/sgm.md specifies its sections. It is set up while the model loads,
 * and safe on any thread after that. It outlives all else in the model, which uses its bytes in place. */
#ifndef SG_RUNTIME_COMPILED_COMPILED_H
#define SG_RUNTIME_COMPILED_COMPILED_H

#include "formats/folder.h"
#include "formats/sgm.h"
#include "formats/tensors/tensor_file.h"
#include "runtime/device.h"

typedef struct sg_compiled sg_compiled;

/* ---- open.c: the portable part. The caller frees `*compiled` also after an error. ---- */

/* `name` is for messages. `opened` is not needed after the call. */
sg_error *sg_compiled_open(const sg_opened *opened, const char *name, sg_sgm_access access,
                           sg_compiled **compiled);
void sg_compiled_free(sg_compiled *compiled);

/* A new folder of the graph, whose name this gives, and its side files. */
sg_error *sg_compiled_folder(const sg_compiled *compiled, sg_folder **folder, const char **graph);
/* Adds the stored options to the caller's; what they then point to lives as long as `compiled`. */
sg_error *sg_compiled_complete_options(sg_compiled *compiled, sg_load_options *options);
/* The stored shapes and dtypes, which a caller's replace. */
const sg_fact *sg_compiled_facts(const sg_compiled *compiled, size_t *count);
bool sg_compiled_has_weights(const sg_compiled *compiled);
/* A new list of the stored weights, which borrows their bytes. Target parts are used only after this call,
 * since they were made from these weights. */
sg_error *sg_compiled_weights(sg_compiled *compiled, sg_tensor_file **weights, const char **name);

/* Large weights are checked when they are first read; these do it now. `compiled` may be NULL. */
sg_error *sg_compiled_check_parameter(const sg_compiled *compiled, const void *data);
sg_error *sg_compiled_check_parameters(const sg_compiled *compiled);

/* ---- parts.c: the target parts ---- */

/* Gives a newly opened target its store. One thread at a time. */
sg_error *sg_compiled_attach(sg_compiled *compiled, const sg_target *target);
/* Calls `work` on this thread, and gives its result. If the file was compiled for the plan with this key,
 * other threads meanwhile read and check the parts, all of which it will need. `store` may be NULL. */
sg_error *sg_compiled_read_ahead(const sg_store *store, sg_hash plan_key, int threads,
                                 sg_error *(*work)(void *context), void *context);
/* Says which parts had to be rebuilt. Notes are only ever added. NULL past the end, or without `compiled`. */
const char *sg_compiled_note(const sg_compiled *compiled, size_t index);

/* ---- For save.c, from model/load.c ---- */

/* Takes `compiled`, also when it fails. */
sg_error *sg_model_load_compiled(sg_compiled *compiled, sg_model **model);

#endif
