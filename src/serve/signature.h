/* A model's inputs and outputs, as clients see them. Immutable once it is made. */
#ifndef SG_SERVE_SIGNATURE_H
#define SG_SERVE_SIGNATURE_H

#include "serve.h"
#include "json/tensor.h"

typedef struct port {
    char *name; /* a repeated one gets a suffix */
    sg_dtype dtype;
    json_shape shape;    /* SG_UNKNOWN where it is free */
    json_shape required; /* of an input, by the user; the rest is for the model to judge */
} port;

typedef struct port_list {
    port *at;
    size_t count;
} port_list;

typedef struct signature {
    port_list inputs, outputs;
} signature;

/* Logs a failure. Release the signature, also after one. */
bool signature_make(const serve_model *model, signature *made);
void signature_release(signature *made);

/* The protocol's name, such as "FP32"; NULL if it has none. */
const char *datatype_name(sg_dtype dtype);

json_shape shape_from(int rank, const int64_t *dims);
json_shape shape_of(const sg_tensor *tensor);
/* Whether all from that axis on is known. */
bool shape_is_known(const json_shape *shape, int first_axis);
/* `pattern` may have unknown parts. */
bool shape_fits(const json_shape *shape, const json_shape *pattern);
/* "[-1, 3]" */
typedef struct shape_spelling {
    char chars[JSON_MOST_AXES * 22 + 3];
} shape_spelling;
shape_spelling shape_spell(const json_shape *shape);

/* Shapes of all inputs, to infer with in place of those that the model was loaded with. */
typedef struct shape_guess {
    const sg_model *model;
    size_t count;
    json_shape *shapes; /* for the caller to fill */
    sg_fact *facts;
} shape_guess;

/* Logs a failure. Release the guess, also after one. */
bool guess_make(const sg_model *model, shape_guess *guess);
sg_error *guess_infer(const shape_guess *guess, sg_inference **inference);
void guess_release(shape_guess *guess);

#endif
