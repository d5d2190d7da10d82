/* A model and its inputs, as the options describe them. */
#ifndef SG_CLI_JOB_H
#define SG_CLI_JOB_H

#include "inputs/source.h"

typedef struct job {
    const arguments *args;
    source_list sources;
    sg_model *model;
    bool ignores_weights;
    size_t notes_shown;
    sg_inference *inference; /* of the whole inputs, or of one batch */
    /* Rows per run if the inputs are taken by rows, and otherwise 0. */
    int64_t batch;
    bool batch_is_fixed;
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
/* The next batch takes the place of the inputs. `*rows` counts its real rows, and is 0 after the last. */
bool gather_batch(job *j, bool make_up_missing, int64_t *rows);
void close_job(job *j);

#endif
