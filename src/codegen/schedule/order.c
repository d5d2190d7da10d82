/* Each step keeps its ancestors among the thousand steps before it as a bit set. That finds nearly every
 * implied wait in linear time; a wait on an older step simply stays. */
#include "codegen/schedule/order.h"

#include <stdlib.h>

enum {
    WINDOW_WORDS = 16,
    /* Later waits for a larger group become waits for the first step that waited for it. */
    LARGE_GROUP = 64,
};

typedef struct sg_event_group {
    const sg_event *events;
    int32_t count;
    int32_t stand_in, last_visitor; /* steps, or SG_NO_EVENT */
} event_group;

typedef struct sg_wait {
    int32_t step;
    sg_event event;
} step_wait;

/* Step s is bit s % 64 of word s / 64 % WINDOW_WORDS. */
typedef struct sg_ancestors {
    uint64_t word[WINDOW_WORDS];
} ancestor_set;

typedef struct event_list {
    sg_event *at;
    size_t count, capacity;
} event_list;

void sg_order_release(sg_order *order) {
    sg_arena_release(&order->arena);
    free(order->groups);
    free(order->waits);
    free(order->ancestors);
    *order = (sg_order){0};
}

sg_error *sg_order_group(sg_order *order, const sg_event *events, int32_t count, sg_event *group) {
    if (count <= 1) {
        *group = count == 1 ? events[0] : SG_NO_EVENT;
        return NULL;
    }
    const sg_event *copy = sg_arena_copy(&order->arena, events, (size_t)count, sizeof *events);
    if (!copy || !SG_RESERVE(order->groups, order->group_capacity, order->group_count + 1))
        return sg_out_of_memory();
    order->groups[order->group_count++] = (event_group){.events = copy, .count = count};
    *group = SG_NO_EVENT - (sg_event)order->group_count;
    return NULL;
}

static event_group *group_of(const sg_order *order, sg_event event) {
    return &order->groups[SG_NO_EVENT - 1 - event];
}

sg_error *sg_order_wait(sg_order *order, int32_t step, sg_event event) {
    if (event == SG_NO_EVENT) return NULL;
    if (!SG_RESERVE(order->waits, order->wait_capacity, order->wait_count + 1)) return sg_out_of_memory();
    order->waits[order->wait_count++] = (step_wait){step, event};
    return NULL;
}

static bool in_window(int32_t earlier, int32_t later) {
    return later / 64 - earlier / 64 < WINDOW_WORDS;
}

static bool contains(const ancestor_set *set, int32_t step) {
    return set->word[step / 64 % WINDOW_WORDS] >> (step % 64) & 1;
}

bool sg_order_side_by_side(const sg_order *order, int32_t earlier, int32_t later) {
    return earlier != later && in_window(earlier, later) && !contains(&order->ancestors[later], earlier);
}

static bool push(event_list *list, sg_event event) {
    if (!SG_RESERVE(list->at, list->capacity, list->count + 1)) return false;
    list->at[list->count++] = event;
    return true;
}

/* Appends the steps that make up the event. */
static bool expand(sg_order *order, step_wait wait, event_list *pending, event_list *steps) {
    int64_t opened = 0;
    if (!push(pending, wait.event)) return false;
    while (pending->count > 0) {
        sg_event event = pending->at[--pending->count];
        if (event < SG_NO_EVENT && group_of(order, event)->stand_in != SG_NO_EVENT)
            event = group_of(order, event)->stand_in;
        if (event >= SG_NO_EVENT) {
            if (event != SG_NO_EVENT && event != wait.step && !push(steps, event)) return false;
            continue;
        }
        event_group *group = group_of(order, event);
        if (group->last_visitor == wait.step) continue;
        group->last_visitor = wait.step;
        if (group->count > LARGE_GROUP) group->stand_in = wait.step;
        opened += group->count;
        for (int32_t i = 0; i < group->count; i++)
            if (!push(pending, group->events[i])) return false;
    }
    if (opened > LARGE_GROUP) group_of(order, wait.event)->stand_in = wait.step;
    return true;
}

static int latest_first(const void *a, const void *b) {
    return *(const sg_event *)b - *(const sg_event *)a;
}

static int by_step(const void *a, const void *b) {
    const step_wait *first = a, *second = b;
    return first->step != second->step ? first->step - second->step : first->event - second->event;
}

/* Drops the steps that a later one in the list implies, and records the step's ancestors. */
static void reduce(sg_order *order, int32_t step, event_list *earlier) {
    if (earlier->count > 1) qsort(earlier->at, earlier->count, sizeof *earlier->at, latest_first);
    ancestor_set *known = &order->ancestors[step];
    *known = (ancestor_set){0};
    size_t kept = 0;
    for (size_t i = 0; i < earlier->count; i++) {
        int32_t other = earlier->at[i];
        if (kept > 0 && earlier->at[kept - 1] == other) continue;
        if (in_window(other, step)) {
            if (contains(known, other)) continue;
            for (int64_t word = sg_max(0, step / 64 - WINDOW_WORDS + 1); word <= other / 64; word++)
                known->word[word % WINDOW_WORDS] |= order->ancestors[other].word[word % WINDOW_WORDS];
            known->word[other / 64 % WINDOW_WORDS] |= (uint64_t)1 << (other % 64);
        }
        earlier->at[kept++] = other;
    }
    earlier->count = kept;
}

sg_error *sg_order_resolve(sg_order *order, sg_step *steps, int32_t step_count, sg_arena *arena) {
    if (!order->ancestors) order->ancestors = calloc((size_t)step_count + 1, sizeof *order->ancestors);
    if (!order->ancestors) return sg_out_of_memory();
    for (size_t i = 0; i < order->group_count; i++)
        order->groups[i].stand_in = order->groups[i].last_visitor = SG_NO_EVENT;
    if (order->wait_count > 1) qsort(order->waits, order->wait_count, sizeof *order->waits, by_step);

    event_list pending = {0}, earlier = {0};
    bool ok = true;
    size_t next_wait = 0;
    for (int32_t step = 0; ok && step < step_count; step++) {
        earlier.count = 0;
        for (; ok && next_wait < order->wait_count && order->waits[next_wait].step == step; next_wait++)
            ok = expand(order, order->waits[next_wait], &pending, &earlier);
        reduce(order, step, &earlier);
        if (earlier.count == 0) continue;
        steps[step].after_count = (int32_t)earlier.count;
        steps[step].after = sg_arena_copy(arena, earlier.at, earlier.count, sizeof *earlier.at);
        ok = ok && steps[step].after;
    }
    free(pending.at);
    free(earlier.at);
    return ok ? NULL : sg_out_of_memory();
}
