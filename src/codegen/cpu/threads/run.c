#include "codegen/cpu/threads/run.h"

#include "base/shape.h"

/* A thread's share must repay the wait for it, and the caller's time to hand out every share. A step that
 * stayed on one thread would also have to fetch the others' part of its input, so the bound is low. */
static const double waiting_cycles = 2000, handing_cycles = 1000;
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

sg_cpu_run sg_run_alone(const sg_cpu_run *run, int thread) {
    return (sg_cpu_run){.deadline = run->deadline,
                        .is_alone = true,
                        .private_memory = run->private_memory + thread * run->private_bytes};
}

/* Halving keeps a thread's part of a tensor within the parts of a few threads at the step before. */
int sg_threads_for(int available, double cycles) {
    int threads = available;
    while (threads > 1 && !(cycles / threads >= waiting_cycles + threads * handing_cycles)) threads /= 2;
    return threads;
}

int sg_loop_threads(sg_cpu_run *run, sg_workload work) {
    if (work.threads == 1 || work.count <= 1 || run->is_alone) return 1;
    int sharers = run->shares_cores ? atomic_load_explicit(&sharing_runs, memory_order_relaxed) : 1;
    /* Unless other runs want them, the workers that this loop leaves idle stay for the next. */
    int wanted = (int)sg_max(work.threads / sharers, 1);
    int kept = sharers > 1 ? wanted : (int)sg_max(wanted, run->team.worker_count + 1);
    int ready = sg_team_resize(&run->team, kept, work.cycles > 0 && work.cycles < brief_cycles);
    return (int)sg_min(sg_min(ready, wanted), work.count);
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

void sg_run_parts(sg_cpu_run *run, int parts, sg_pool_body *body, const void *context, const void *inner,
                  const void *own) {
    if (parts == 1) {
        body(context, 0, 0);
        return;
    }
    job j = {body, context, sg_get_float_mode()};
    run->team.fresh = (sg_fresh_lines){{&j, context, inner}, own};
    sg_team_run(&run->team, parts, run_in_mode, &j);
}

int64_t sg_items_within(sg_workload work, double cycles) {
    return sg_max(work.cycles > cycles ? (int64_t)((double)work.count * (cycles / work.cycles)) : work.count,
                  1);
}
