/* Recurrent layers. The usual cells are one primitive, and their variants become a loop. The functions keep
 * no state and work on a hook's builder. */
#pragma once

#include "ir/builder.h"

/* A gate's activation. `apply` is called for the loop's body, and gets the struct back. */
typedef struct sg_activation {
    sg_value (*apply)(sg_builder *b, sg_value x,
                      const struct sg_activation *self); /* NULL for the usual one */
    int kind;
    double alpha, beta;
} sg_activation;

/* Zeroed, apart from `cell`, it is the usual cell. */
typedef struct sg_recurrence {
    sg_rnn_attrs cell;
    sg_activation gates, candidate, output; /* a plain RNN has only `candidate` */
    double clip;        /* if positive, it bounds what the gates' and the candidate's activations are given */
    bool resets_first;  /* a GRU's reset gate applies to the state, before the recurrent product */
    bool couples_gates; /* an LSTM's forget gate is 1 less its input gate */
    bool quantizes;     /* an LSTM's input, and each step's state, enter their products rounded to 8 bits */
    const sg_value *peepholes; /* optional: an LSTM's three vectors [H], for i, f and o */
} sg_recurrence;

/* One layer in one direction. `inputs` and `results` are as for sg_rnn, but a bias or a first state that is
 * SG_NO_VALUE is zero, and the lengths are checked. The variants have no projection, and do not clip c. */
void sg_recurrent(sg_builder *b, const sg_value inputs[SG_RNN_INPUT_COUNT], const sg_recurrence *how,
                  sg_value results[3]);

/* Cuts the first axis into `count` equal gates, and joins them so that gate i is the former gate order[i]. */
sg_value sg_reorder_gates(sg_builder *b, sg_value x, const int *order, int count);

/* A loop over the rows of some tensors. `step` is given the states, one row of each scanned tensor and the
 * fixed values, in the order of `inputs`. It stores the new states, and then a row of each stacked result. */
enum { SG_MOST_STEP_VALUES = 12 };
typedef struct sg_steps {
    void (*step)(sg_builder *body, const void *context, const sg_value *x, sg_value *y);
    const void *context;
    int states, scanned, fixed, stacked; /* at least one is scanned */
} sg_steps;
void sg_loop_over_rows(sg_builder *b, const sg_steps *steps, const sg_value *inputs, sg_value *results);
