/* A model and its inputs, as the options describe them. */
#ifndef SG_CLI_JOB_H
#define SG_CLI_JOB_H

#include "arguments.h"
#include "json_tensor.h"

/* One tensor from --input, or a pattern of inputs to fill with zeros. */
typedef struct given_input {
    char *name;              /* NULL for the only input */
    const sg_tensor *tensor; /* NULL for zeros and for JSON */
    json_file *json;
    bool used;
} given_input;

typedef struct job {
    const arguments *args;
    given_input *given;
    size_t given_count;
    sg_tensor_file **files; /* by --input */
    sg_model *model;
    size_t notes_shown;
    sg_inference *inference;
    /* By input of the model, once they are gathered. */
    const sg_tensor **inputs;
    sg_tensor **made_inputs;
    size_t input_count;
} job;

/* Reads the input files, loads the model and infers. Close the job, also after a failure. */
bool open_job(job *j, const arguments *args, bool will_run);
sg_session_options session_options_of(const arguments *args);
bool open_session(const job *j, sg_session **session);
bool gather_inputs(job *j, bool make_up_missing);
void close_job(job *j);

#endif
