#include "codegen/cpu/runs.h"

#include <stdatomic.h>

#include "base/shape.h"

enum { MOST_QUEUES = 128, OWNERS_DIVISOR = 4 };

/* The items that a thread has left. Both ends are one word, so that the owner and a helper agree on them. */
typedef struct queue {
    _Alignas(64) _Atomic uint64_t ends;
} queue;

typedef struct sharing {
    const void *context;
    sg_run_body *body;
    int64_t count, grain, unit; /* queues count in units of items, so that their ends fit 32 bits */
    int queue_count;
    queue *queues;
} sharing;

static uint64_t ends_of(int64_t begin, int64_t end) {
    return (uint64_t)begin << 32 | (uint64_t)end;
}

static int64_t owners_share(const sharing *s, int64_t left) {
    if (s->grain == SG_ONE_BY_ONE) return 1;
    return left < 2 * s->grain ? left : sg_max(left / OWNERS_DIVISOR, s->grain);
}

/* The owner takes from the front, and a helper from the back. */
static bool take(const sharing *s, queue *q, bool owns, int64_t *begin, int64_t *end) {
    uint64_t seen = atomic_load_explicit(&q->ends, memory_order_relaxed), rest;
    do {
        *begin = (int64_t)(seen >> 32);
        *end = (int64_t)(seen & UINT32_MAX);
        int64_t left = *end - *begin;
        if (left == 0) return false;
        if (owns) {
            int64_t cut = *begin + owners_share(s, left);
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

static bool refill(const sharing *s, int own) {
    for (int i = 1; i < s->queue_count; i++) {
        int64_t begin, end;
        if (!take(s, &s->queues[(own + i) % s->queue_count], false, &begin, &end)) continue;
        atomic_store_explicit(&s->queues[own].ends, ends_of(begin, end), memory_order_relaxed);
        return true;
    }
    return false;
}

/* In a team smaller than planned, the queues without an owner are emptied by helpers. */
static void work(const void *context, int64_t own, int64_t unused, int thread) {
    (void)unused;
    const sharing *s = context;
    int64_t latest = -1, begin, end;
    do {
        for (; take(s, &s->queues[own], true, &begin, &end); latest = end)
            s->body(s->context,
                    (sg_item_run){begin * s->unit, sg_min(end * s->unit, s->count), thread, begin == latest});
    } while (refill(s, (int)own));
}

void sg_parallel_runs(int threads, int64_t count, int64_t grain, sg_run_body *body, const void *context) {
    if (threads == 1 || count <= 1) {
        body(context, (sg_item_run){0, count});
        return;
    }
    queue queues[MOST_QUEUES];
    sharing s = {
        context, body, count, grain, sg_ceil_div(count, INT32_MAX), (int)sg_min(threads, MOST_QUEUES),
        queues};
    int64_t units = sg_ceil_div(count, s.unit);
    for (int i = 0; i < s.queue_count; i++)
        atomic_init(&queues[i].ends, ends_of(units * i / s.queue_count, units * (i + 1) / s.queue_count));
    sg_parallel(threads, s.queue_count, work, &s);
}
