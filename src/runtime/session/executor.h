/* A routine bound to a session's queue: it runs the programs, and the loops, branches and host steps between
 * them. It borrows both, and is used by one thread at a time. */
#ifndef SG_RUNTIME_SESSION_EXECUTOR_H
#define SG_RUNTIME_SESSION_EXECUTOR_H

#include "runtime/plan/routine.h"

typedef struct sg_executor sg_executor;

sg_error *sg_executor_create(sg_queue *queue, const sg_routine *routine, sg_executor **executor);
void sg_executor_free(sg_executor *executor);
/* The memory that it holds beside the stream's arena. */
size_t sg_executor_bytes(const sg_executor *executor);

/* Buffers are as for a backend's `run`, and the caller waits for the queue. Each step's time is added to
 * `step_ms`, which may be NULL. It allocates only for tables that change or are exported, and for more
 * strings than an earlier run has made. */
sg_error *sg_executor_run(sg_executor *executor, const void *const *inputs, void *const *outputs,
                          double *step_ms);

#endif
