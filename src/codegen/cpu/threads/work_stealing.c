#include "codegen/cpu/threads/work_stealing.h"

#include "base/shape.h"

enum { MOST_QUEUES = 128, OWNERS_DIVISOR = 4 };
/* Between two looks at the deadline. These loops are products, whose estimates are good. */
static const double polling_cycles = 16e6;

/* The items that a thread has left. Both ends are one word, so that the owner and a thief agree on them. */
typedef struct queue {
    _Alignas(64) _Atomic uint64_t ends;
} queue;

typedef struct job {
    const sg_cpu_run *run;
    const void *context;
    sg_range_body *body;
    int64_t count, unit; /* queues count in units of items, so that their ends fit 32 bits */
    int64_t grain, most_units;
    bool polls;
    int queue_count;
    queue *queues;
} job;

static uint64_t ends_of(int64_t begin, int64_t end) {
    return (uint64_t)begin << 32 | (uint64_t)end;
}

static int64_t owners_share(const job *j, int64_t left) {
    if (j->queue_count == 1) return sg_min(left, sg_max(j->most_units, j->grain));
    if (j->grain == SG_ONE_BY_ONE) return 1;
    return left < 2 * j->grain ? left : sg_max(sg_min(left / OWNERS_DIVISOR, j->most_units), j->grain);
}

/* The owner takes from the front, and a thief from the back. */
static bool take(const job *j, queue *q, bool owns, int64_t *begin, int64_t *end) {
    uint64_t seen = atomic_load_explicit(&q->ends, memory_order_relaxed), rest;
    do {
        *begin = (int64_t)(seen >> 32);
        *end = (int64_t)(seen & UINT32_MAX);
        int64_t left = *end - *begin;
        if (left == 0) return false;
        if (owns) {
            int64_t cut = *begin + owners_share(j, left);
            rest = ends_of(cut, *end);
            *end = cut;
        } else {
            rest = ends_of(*begin, *begin + left / 2);
            *begin += left / 2;
        }
    } while (!atomic_compare_exchange_weak_explicit(&q->ends, &seen, rest, memory_order_relaxed,
                                                    memory_order_relaxed));
    return true;
}

static bool steal(const job *j, int64_t own) {
    for (int i = 1; i < j->queue_count; i++) {
        int64_t begin, end;
        if (!take(j, &j->queues[(own + i) % j->queue_count], false, &begin, &end)) continue;
        atomic_store_explicit(&j->queues[own].ends, ends_of(begin, end), memory_order_relaxed);
        return true;
    }
    return false;
}

static void run_queue(const void *context, int64_t own, int thread) {
    const job *j = context;
    int64_t latest = -1, begin, end;
    do {
        for (; take(j, &j->queues[own], true, &begin, &end); latest = end) {
            if (j->polls && sg_run_is_stopped(j->run)) return;
            j->body(j->context, (sg_item_range){begin * j->unit, sg_min(end * j->unit, j->count), thread,
                                                begin == latest});
        }
    } while (steal(j, own));
}

void sg_parallel_stealing(sg_cpu_run *run, sg_workload work, int64_t grain, sg_range_body *body,
                          const void *context) {
    int threads = (int)sg_min(sg_loop_threads(run, work), MOST_QUEUES);
    bool polls = work.cycles > polling_cycles;
    if (work.count <= 1 || (threads == 1 && !polls)) {
        body(context, (sg_item_range){0, work.count});
        return;
    }
    queue queues[MOST_QUEUES];
    int64_t unit = sg_ceil_div(work.count, INT32_MAX), units = sg_ceil_div(work.count, unit);
    int64_t most_units = sg_ceil_div(sg_items_within(work, polling_cycles), unit);
    /* The caller starts first, so it gets any extra item. */
    for (int i = 0; i < threads; i++)
        atomic_init(&queues[i].ends,
                    ends_of(sg_ceil_div(units * i, threads), sg_ceil_div(units * (i + 1), threads)));
    sg_run_parts(run, threads, run_queue,
                 &(job){run, context, body, work.count, unit, grain, most_units, polls, threads, queues},
                 context, queues);
}
