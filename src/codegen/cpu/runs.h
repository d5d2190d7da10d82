/* Sharing in which a slow core holds nobody up: a thread that has finished its items takes the far half of
 * what another has left. Safe on any thread. */
#ifndef SG_CODEGEN_CPU_RUNS_H
#define SG_CODEGEN_CPU_RUNS_H

#include "codegen/cpu/threads.h"

typedef struct sg_item_run {
    int64_t begin, end;
    int thread;
    bool continues; /* this thread's latest run ended at `begin`, so its scratch memory may still serve */
} sg_item_run;

typedef void sg_run_body(const void *context, sg_item_run run);

/* As a grain, for items of a microsecond or more that gain nothing from being run together. */
enum { SG_ONE_BY_ONE = 0 };

/* As sg_parallel. A run has at least `grain` items where that many are left. */
void sg_parallel_runs(int threads, int64_t count, int64_t grain, sg_run_body *body, const void *context);

#endif
