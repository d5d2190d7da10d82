/* The inside of sg_session: session.c keeps its plans and reports on them, run.c moves tensors through
 * them, and session_memory.c keeps it within its cap. Ownership and threading are as in the public header. */
#ifndef SG_RUNTIME_SESSION_H
#define SG_RUNTIME_SESSION_H

#include "runtime/executor.h"
#include "runtime/plan.h"

/* A pinned plan with what one session needs to run it. */
typedef struct sg_binding {
    sg_hash key;
    uint64_t last_use;
    sg_pinned_plan *pinned; /* NULL in a free binding */
    const sg_plan *plan;
    sg_executor *executor;
    sg_arena arena;
    const void **inputs;
    void **outputs;
    double *step_ms;
    sg_step_info *steps;
} sg_binding;

/* Where one port's tensor lies during a run. */
typedef struct sg_port_state {
    void *data;             /* in the device's memory */
    sg_tensor *buffer;      /* the session's own bytes there, kept between runs */
    sg_tensor *destination; /* the caller's tensor, if the port is a head's */
    int64_t number;         /* on the host: a row count, or the random key */
    size_t needed_bytes;    /* of `buffer` in this run; kept up to date under a cap */
    bool fed_back;          /* its latest result is an input that has not been copied yet */
} sg_port_state;

typedef struct sg_result {
    sg_tensor tensor;       /* borrows its bytes */
    sg_tensor *host_buffer; /* kept between runs */
    sg_tensor *strings;     /* likewise: a string result with its bytes */
    bool taken;
} sg_result;

struct sg_session {
    sg_arena arena;
    const sg_model *model;
    sg_plan_settings settings;
    sg_queue queue;
    size_t arena_bytes; /* the most that the stream's arena may have grown to */
    uint64_t seed, run_count, clock;
    sg_binding *bindings;
    int32_t binding_count;
    sg_binding **current; /* by stage, as far as the latest run came */
    int32_t current_count;
    /* By port; one more holds the random key. */
    sg_type *port_types;
    sg_port_state *ports;
    sg_result *results; /* by head */
    bool has_results, profiled;
    sg_run_report report;
};

/* Makes the binding for `port_types` the stage's current one, and the last of them. The queue must be idle.
 */
sg_error *sg_session_bind(sg_session *session, int32_t stage);
void sg_session_unbind(const sg_session *session, sg_binding *binding);
/* Makes room for the last current binding, and gives it an executor if it has none. */
sg_error *sg_session_fit(sg_session *session);
/* Lets go of all bindings, buffers and results. */
void sg_session_release(sg_session *session);

#endif
