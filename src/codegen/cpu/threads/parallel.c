#include "codegen/cpu/threads/parallel.h"

#include "base/shape.h"

/* The work between two checks of the deadline. Cache misses can make an estimate a hundred times too low. */
static const double polling_cycles = 1e6;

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
            &(even_split){run, work.count, sg_items_within(work, polling_cycles), parts, body, context},
            context, NULL);
}
