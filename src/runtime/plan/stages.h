/* Cuts a graph into stages after each node whose shape depends on data; most graphs have one stage. A stage
 * is planned once the row counts of the earlier ones are known.
 *
 * Tensors are handed from stage to stage through numbered ports: first the model's inputs, then each stage's
 * results. Made at load, and immutable after that. */
#ifndef SG_RUNTIME_PLAN_STAGES_H
#define SG_RUNTIME_PLAN_STAGES_H

#include "model/model.h"

#define SG_NO_PORT (-1)
#define SG_NO_STAGE (-1)

typedef struct sg_stage {
    int32_t *nodes;                /* all that belong to it */
    int32_t *inputs, *input_ports; /* entries, and where each comes from */
    int32_t *outputs;              /* entries */
    int32_t *counted;              /* the data-shaped nodes */
    int32_t *kept;                 /* nodes that run here though no output may need their data */
    int32_t node_count, input_count, output_count, counted_count, kept_count;
    int32_t first_port; /* of the outputs, which are followed by a row count for each counted node */
} sg_stage;

typedef struct sg_stages {
    sg_stage *at;
    int32_t count, port_count;
    int32_t *stage_of;    /* by node; SG_NO_STAGE if each stage that needs it computes it */
    int32_t *earliest;    /* by node: its stage, or else the stage that its readers must wait for */
    int32_t *head_ports;  /* each head has a port of its own */
    int32_t *count_ports; /* by port: where its number of real rows is, or SG_NO_PORT if all are real */
} sg_stages;

/* `input_of` is as in sg_model. The result lives in `arena`. */
sg_error *sg_stages_make(const sg_graph *graph, const int32_t *input_of, int32_t input_count, sg_arena *arena,
                         sg_stages *stages);

#endif
