/* Recognises the forms of a TensorFlow model that symgraph does not read, and says how to convert them. Each
 * call gives NULL for anything else. Pure functions. */
#ifndef SG_DIALECTS_TENSORFLOW_READER_ADVICE_H
#define SG_DIALECTS_TENSORFLOW_READER_ADVICE_H

#include <cJSON.h>

#include "base/error.h"

/* Binary and text protobufs, and Keras's HDF5. */
sg_error *sg_tf_advise_on_bytes(const char *bytes, size_t length);
/* Keras layers models, and a MetaGraphDef or SavedModel as JSON. */
sg_error *sg_tf_advise_on_json(const cJSON *json);
/* For a folder that holds no graph: by the name of one of its files. */
sg_error *sg_tf_advise_on_name(const char *name);

#endif
