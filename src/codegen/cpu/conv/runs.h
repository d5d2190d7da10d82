/* Shares items among threads in runs of adjacent ones, for kernels in which an item can use what the one
 * before it left in the thread's scratch memory. A thread that has finished takes the far half of what
 * another has left, so a slow core holds nobody up. Safe on any thread. */
#ifndef SG_CODEGEN_CPU_CONV_RUNS_H
#define SG_CODEGEN_CPU_CONV_RUNS_H

#include "codegen/cpu/task.h"

typedef struct sg_item_run {
    int64_t begin, end;
    int thread;
    bool continues; /* this thread's latest run ended at `begin` */
} sg_item_run;

typedef void sg_run_body(const sg_cpu_call *call, sg_item_run run);

/* Over `count` items, with the task's threads. A run has at least `grain` items where that many are left. */
void sg_share_runs(const sg_cpu_call *call, int64_t count, int64_t grain, sg_run_body *body);

#endif
