/* A model and its inputs, as the options describe them. */
#ifndef SG_CLI_JOB_H
#define SG_CLI_JOB_H

#include "cli/inputs/source.h"

typedef struct job {
    const arguments *args;
    source_list sources;
    sg_model *model;
    bool ignores_weights;
    size_t notes_shown;
    sg_inference *inference; /* of the whole inputs, or of one batch */
    /* The most rows of a run if the inputs are taken by rows, and otherwise 0. */
    int64_t batch;
    bool batch_is_fixed;
    bool batch_is_reduced;  /* to one row, for the outputs' shapes */
    bool outputs_lack_rows; /* in batches of one, each output as a whole is a row */
    /* By input of the model. A feed is NULL if none was given, and a tensor until it is gathered. */
    source **feeds;
    const sg_tensor **inputs;
    size_t input_count;
} job;

/* Opens the input files, loads the model and infers. Close the job, also after a failure. */
bool open_job(job *j, const arguments *args, bool will_run);
sg_session_options session_options_of(const arguments *args);
bool open_session(const job *j, sg_session **session);
bool gather_inputs(job *j, bool make_up_missing);
bool check_all_given(const job *j);
/* A new tensor for an input that comes from no file: zeros or made-up values, at its inferred shape. */
sg_error *make_other_input(const job *j, const sg_inference *inference, size_t input, sg_tensor **made);
void close_job(job *j);

#endif
