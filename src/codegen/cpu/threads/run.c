#include "codegen/cpu/threads/run.h"

#include "base/shape.h"

/* Several times what handing out work and waiting for it costs. */
static const double parallel_cycles = 30000;
/* A few times what waking a thread takes. */
static const double brief_cycles = 5e5;
/* Between two looks at the deadline. Cache misses can make an estimate a hundred times too low. */
static const double polling_cycles = 1e6;

/* A fork waits for runs to end, so a child finds none. */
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
    int rivals = run->shares_cores ? atomic_load_explicit(&sharing_runs, memory_order_relaxed) : 1;
    return (int)sg_min(
        sg_team_resize(&run->team, work.threads / rivals, work.cycles > 0 && work.cycles < brief_cycles),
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

typedef struct even_split {
    const sg_cpu_run *run;
    int64_t count, most_items;
    int parts;
    sg_parallel_body *body;
    const void *context;
} even_split;

static int64_t start_of_part(const even_split *s, int64_t part) {
    return s->count / s->parts * part + sg_min(part, s->count % s->parts);
}

static void run_range(const void *context, int64_t part, int thread) {
    const even_split *s = context;
    int64_t begin = start_of_part(s, part), end = start_of_part(s, part + 1);
    for (; end - begin > s->most_items; begin += s->most_items) {
        if (sg_run_is_stopped(s->run)) return;
        s->body(s->context, begin, begin + s->most_items, thread);
    }
    s->body(s->context, begin, end, thread);
}

void sg_parallel(sg_cpu_run *run, sg_workload work, sg_parallel_body *body, const void *context) {
    int parts = sg_loop_threads(run, work);
    if (parts == 1 && work.cycles <= polling_cycles)
        body(context, 0, work.count, 0);
    else
        sg_run_parts(
            run, parts, run_range,
            &(even_split){run, work.count, sg_items_within(work, polling_cycles), parts, body, context});
}
