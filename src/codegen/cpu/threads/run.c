#include "codegen/cpu/threads/run.h"

#include "base/shape.h"

/* Less work than this stays on one thread. It is several times the cost of handing work out and waiting. */
static const double parallel_cycles = 30000;
/* A loop with less work than this counts as brief. It is a few times the cost of waking a thread. */
static const double brief_cycles = 5e5;

/* How many runs in the process share the cores now. A fork waits for runs to end, so it is 0 in a child. */
static atomic_int sharing_runs;

sg_cpu_run sg_begin_run(bool shares_cores, const sg_deadline *deadline) {
    if (shares_cores) atomic_fetch_add_explicit(&sharing_runs, 1, memory_order_relaxed);
    return (sg_cpu_run){
        .deadline = deadline, .shares_cores = shares_cores, .callers_mode = sg_set_float_mode(SG_MODE_IEEE)};
}

void sg_end_run(sg_cpu_run *run) {
    sg_team_release(&run->team);
    if (run->shares_cores) atomic_fetch_sub_explicit(&sharing_runs, 1, memory_order_relaxed);
    sg_set_float_mode(run->callers_mode);
}

int sg_threads_for(int available, double cycles) {
    return cycles >= parallel_cycles ? available : 1;
}

int sg_loop_threads(sg_cpu_run *run, sg_workload work) {
    if (work.threads == 1 || work.count <= 1) return 1;
    int sharers = run->shares_cores ? atomic_load_explicit(&sharing_runs, memory_order_relaxed) : 1;
    return (int)sg_min(
        sg_team_resize(&run->team, work.threads / sharers, work.cycles > 0 && work.cycles < brief_cycles),
        work.count);
}

typedef struct job {
    sg_pool_body *body;
    const void *context;
    sg_float_mode mode;
} job;

static void run_in_mode(const void *context, int64_t part, int thread) {
    const job *j = context;
    sg_float_mode own = sg_set_float_mode(j->mode);
    j->body(j->context, part, thread);
    sg_set_float_mode(own);
}

void sg_run_parts(sg_cpu_run *run, int parts, sg_pool_body *body, const void *context) {
    if (parts == 1)
        body(context, 0, 0);
    else
        sg_team_run(&run->team, parts, run_in_mode, &(job){body, context, sg_get_float_mode()});
}

int64_t sg_items_within(sg_workload work, double cycles) {
    return sg_max(work.cycles > cycles ? (int64_t)((double)work.count * (cycles / work.cycles)) : work.count,
                  1);
}
