#include "codegen/cpu/program/branches.h"

#include <math.h>
#include <stdlib.h>

/* In cycles: the threads' meeting after a step, with the data that they exchange. */
static const double meeting_cycles = 9000;
/* A step with more for each thread loses little to that. */
static const double most_step_cycles = 250000;
/* A branch's inputs lie in the caches of other cores, and estimates are rough. */
static const double branch_handicap = 1.25;

typedef struct branch {
    uint32_t steps;
    double cycles;
} branch;

/* The longest comes first. */
typedef struct branches {
    int count;
    branch at[SG_LONGEST_STRETCH];
    double cycles;
} branches;

static double cycles_in_turn(const sg_cpu_task *task) {
    return task->threads > 1 ? task->cycles / task->threads + meeting_cycles : task->cycles;
}

/* The step joins all the branches that it waits for. */
static void add_step(branches *all, const sg_step *step, int32_t first, int32_t index, double cycles) {
    uint32_t awaited = 0;
    for (int32_t i = 0; i < step->after_count && step->after[i] >= first; i++)
        awaited |= 1U << (step->after[i] - first);
    branch joined = {1U << (index - first), cycles};
    int kept = 0;
    for (int i = 0; i < all->count; i++) {
        if (all->at[i].steps & awaited)
            joined = (branch){joined.steps | all->at[i].steps, joined.cycles + all->at[i].cycles};
        else
            all->at[kept++] = all->at[i];
    }
    all->count = kept + 1;
    all->cycles += cycles;
    for (; kept > 0 && all->at[kept - 1].cycles < joined.cycles; kept--) all->at[kept] = all->at[kept - 1];
    all->at[kept] = joined;
}

static double cycles_side_by_side(double longest) {
    return longest * branch_handicap + 2 * meeting_cycles;
}

/* Each branch goes to the share that has least so far. Returns the cycles of the longest. */
static double share_branches(const branches *all, int threads, sg_stretch *stretch) {
    int count = (int)sg_min(threads, all->count);
    double loads[SG_LONGEST_STRETCH] = {0}, longest = 0;
    *stretch = (sg_stretch){.work = {count, count, all->cycles}};
    for (int i = 0; i < all->count; i++) {
        int least = 0;
        for (int share = 1; share < count; share++)
            if (loads[share] < loads[least]) least = share;
        stretch->shares[least] |= all->at[i].steps;
        longest = fmax(longest, loads[least] += all->at[i].cycles);
    }
    return longest;
}

/* The fastest way to run the steps from one on. */
typedef struct way {
    double cycles;
    sg_stretch first; /* without steps if that step runs by itself */
} way;

static void find_way(int threads, const sg_schedule *schedule, const sg_cpu_task *tasks, int32_t first,
                     way *ways) {
    way *best = &ways[first];
    *best = (way){cycles_in_turn(&tasks[first]) + ways[first + 1].cycles};
    branches all;
    all.count = 0;
    all.cycles = 0;
    for (int32_t i = first; i < sg_min(first + SG_LONGEST_STRETCH, schedule->step_count) &&
                            tasks[i].cycles < most_step_cycles * threads;
         i++) {
        add_step(&all, &schedule->steps[i], first, i, tasks[i].cycles);
        double rest = ways[i + 1].cycles;
        if (all.count < 2 ||
            cycles_side_by_side(fmax(all.at->cycles, all.cycles / threads)) + rest >= best->cycles)
            continue;
        way other;
        other.cycles = cycles_side_by_side(share_branches(&all, threads, &other.first)) + rest;
        other.first.step_count = i + 1 - first;
        if (other.cycles < best->cycles) *best = other;
    }
}

sg_error *sg_find_stretches(const sg_cpu_target *target, const sg_schedule *schedule,
                            const sg_cpu_task *tasks, const sg_stretch *const **stretches) {
    *stretches = NULL;
    int32_t count = schedule->step_count;
    if (target->threads == 1 || count < 2) return NULL;
    way *ways = calloc((size_t)count + 1, sizeof *ways);
    const sg_stretch **found = SG_NEW(target->arena, const sg_stretch *, count);
    bool has_memory = ways && found;
    for (int32_t i = count - 1; has_memory && i >= 0; i--)
        find_way(target->threads, schedule, tasks, i, ways);
    for (int32_t i = 0; has_memory && i < count; i += (int32_t)sg_max(ways[i].first.step_count, 1)) {
        if (ways[i].first.step_count == 0) continue;
        has_memory = (found[i] = sg_arena_copy(target->arena, &ways[i].first, 1, sizeof(sg_stretch))) != NULL;
        *stretches = found;
    }
    free(ways);
    return has_memory ? NULL : sg_out_of_memory();
}
