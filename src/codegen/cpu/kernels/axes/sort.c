/* Stable sorting by integer keys. For the first few of a long line, only the elements that beat the current
 * last of them are ever sorted. */
#include <math.h>
#include <string.h>

#include "codegen/cpu/kernels/axes/lines.h"

enum { INSERTION_LIMIT = 48, SPARE_ENTRIES = 128, DIGITS = 256, POLLED_ENTRIES = 1 << 16 };

typedef struct entry {
    uint64_t key;
    int64_t position;
} entry;

typedef struct sort_plan {
    sg_lines lines;
    sg_tile_reader reader;
    int64_t capacity;
    sg_cpu_space entries; /* twice the capacity */
} sort_plan;

/* Keys rise with the values; NaN is the largest, and the two zeros are equal. */
static uint64_t real_key(uint64_t bits, uint64_t sign, uint64_t infinity) {
    uint64_t magnitude = bits & (sign - 1);
    uint64_t negative = -(uint64_t)((bits & sign) != 0); /* a branch on the sign would be unpredictable */
    return sign + (magnitude > infinity ? infinity + 1 : (magnitude ^ negative) - negative);
}

static uint64_t key_of(sg_lane lane, const char *values, int64_t i) {
    if (lane == SG_LANE_FLOAT) {
        uint32_t bits;
        memcpy(&bits, values + i * 4, sizeof bits);
        return real_key(bits, 1U << 31, 0xFFU << 23);
    }
    const uint64_t sign = 1ULL << 63;
    uint64_t bits;
    memcpy(&bits, values + i * 8, sizeof bits);
    if (lane == SG_LANE_DOUBLE) return real_key(bits, sign, 0x7FFULL << 52);
    return lane == SG_LANE_SIGNED ? bits ^ sign : bits;
}

static void insertion_sort(entry *entries, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        entry moved = entries[i];
        int64_t at = i;
        for (; at > 0 && entries[at - 1].key > moved.key; at--) entries[at] = entries[at - 1];
        entries[at] = moved;
    }
}

/* How far a pass goes before it looks at the deadline again: no further if the run is stopped. */
static int64_t stretch_end(const sg_cpu_call *call, int64_t at, int64_t count) {
    return at == count || (at > 0 && sg_run_is_stopped(call->run)) ? at : sg_min(at + POLLED_ENTRIES, count);
}

/* False if the run is stopped. */
static bool sort_by_digit(const sg_cpu_call *call, const entry *from, entry *to, int64_t count, int shift) {
    int64_t starts[DIGITS + 1] = {0}, at = 0;
    for (int64_t end; (end = stretch_end(call, at, count)) > at;)
        for (; at < end; at++) starts[(from[at].key >> shift) % DIGITS + 1]++;
    if (at < count) return false;
    for (int digit = 1; digit < DIGITS; digit++) starts[digit] += starts[digit - 1];
    at = 0;
    for (int64_t end; (end = stretch_end(call, at, count)) > at;)
        for (; at < end; at++) to[starts[(from[at].key >> shift) % DIGITS]++] = from[at];
    return at == count;
}

/* A byte at a time from the lowest, skipping those that all keys share. */
static void radix_sort(const sg_cpu_call *call, entry *entries, entry *spare, int64_t count) {
    uint64_t differing = 0;
    for (int64_t at = 0, end; (end = stretch_end(call, at, count)) > at;)
        for (; at < end; at++) differing |= entries[at].key ^ entries[0].key;
    entry *from = entries, *to = spare;
    for (int shift = 0; shift < 64; shift += 8) {
        if ((differing >> shift) % DIGITS == 0) continue;
        if (!sort_by_digit(call, from, to, count, shift)) return;
        entry *sorted = to;
        to = from;
        from = sorted;
    }
    for (int64_t at = 0, end; from != entries && (end = stretch_end(call, at, count)) > at; at = end)
        memcpy(entries + at, from + at, (size_t)(end - at) * sizeof *entries);
}

/* If the run is stopped, the entries are in any order, and some may repeat. */
static void sort_entries(const sg_cpu_call *call, entry *entries, entry *spare, int64_t count) {
    if (count <= INSERTION_LIMIT)
        insertion_sort(entries, count);
    else
        radix_sort(call, entries, spare, count);
}

/* The first position from `at` whose value may come before the bar's, or `count`. Comparing the floats
 * themselves is several times as fast as making their keys. */
static int64_t next_contender(const float *values, int64_t at, int64_t count, float bar, bool descending) {
    if (descending)
        while (at < count && values[at] <= bar) at++;
    else
        while (at < count && values[at] >= bar) at++;
    return at;
}

/* False if it has left some entries unwritten, because the run is stopped. */
static bool select_first(const sg_cpu_call *call, char *line, entry *entries) {
    const sg_cpu_task *task = call->task;
    const sort_plan *plan = task->plan;
    const sg_view *x = task->in;
    int axis = task->node->attrs.sort.axis;
    sg_lane lane = sg_lane_of(sg_cpu_working_dtype(task));
    uint64_t flip = task->node->attrs.sort.descending ? UINT64_MAX : 0;
    int64_t wanted = task->out->shape.dim[axis], held = 0;
    bool pruned = false, has_bar = false;
    float bar = 0;
    sg_number buffer[SG_TILE_ELEMENTS];
    for (int64_t first = 0; first < x->shape.dim[axis]; first += SG_TILE_ELEMENTS) {
        if (sg_cpu_stops_at(call, first / SG_TILE_ELEMENTS, SG_POLLED_TILES)) return false;
        int64_t count = sg_min(SG_TILE_ELEMENTS, x->shape.dim[axis] - first);
        sg_block tile = sg_block_at((sg_block){line, 0, x->stride[axis]}, sg_dtype_size(x->dtype), 0, first);
        const char *values = sg_tile_read(&plan->reader, tile, 1, count, buffer).data;
        for (int64_t i = 0; i < count; i++) {
            if (has_bar && (i = next_contender((const float *)values, i, count, bar, flip)) == count) break;
            uint64_t key = key_of(lane, values, i) ^ flip;
            if (pruned && key >= entries[wanted - 1].key) continue;
            if (held == plan->capacity) {
                sort_entries(call, entries, entries + plan->capacity, held);
                held = wanted;
                pruned = true;
                has_bar = x->dtype == SG_FLOAT32;
                if (has_bar) bar = ((const float *)line)[entries[wanted - 1].position * x->stride[axis]];
            }
            entries[held++] = (entry){key, first + i};
        }
    }
    sort_entries(call, entries, entries + plan->capacity, held);
    return true;
}

static void sort_lines(const void *context, int64_t begin, int64_t end, int thread) {
    const sg_cpu_call *call = context;
    const sg_cpu_task *task = call->task;
    const sort_plan *plan = task->plan;
    int axis = task->node->attrs.sort.axis;
    int64_t size = sg_view_element_size(task->in);
    entry *entries = (entry *)sg_cpu_space_at(call, plan->entries, thread);
    for (int64_t i = begin; i < end; i++) {
        sg_bundle line =
            sg_lines_bundle(&plan->lines, i, (char *[]){call->in[0], call->out[0], call->out[1]}, 3);
        if (!select_first(call, line.first[0], entries)) return;
        for (int64_t j = 0; j < task->out->shape.dim[axis] && !sg_cpu_stops_at(call, j, POLLED_ENTRIES);
             j++) {
            int64_t position = entries[j].position;
            memcpy(line.first[1] + j * task->out[0].stride[axis] * size,
                   line.first[0] + position * task->in->stride[axis] * size, (size_t)size);
            ((int64_t *)line.first[2])[j * task->out[1].stride[axis]] = position;
        }
    }
}

static sg_error *build_sort(const sg_cpu_planner *planner, sg_cpu_task *task) {
    SG_CPU_PLAN(sort_plan, plan);
    const sg_view *x = task->in;
    int axis = task->node->attrs.sort.axis;
    int64_t length = x->shape.dim[axis], wanted = task->out->shape.dim[axis];
    if (!sg_tile_reader_create(&planner->target, x->dtype, &plan->reader)) return sg_out_of_memory();
    sg_lines_create((const sg_view *[]){x, &task->out[0], &task->out[1]}, 3, SG_AXIS(axis), &plan->lines);
    int64_t spare = wanted <= INSERTION_LIMIT / 4 ? wanted : sg_max(wanted, SPARE_ENTRIES);
    plan->capacity = wanted + sg_min(length - wanted, spare);
    sg_cpu_share(planner, task, sort_lines, plan->lines.bundle_count);
    plan->entries = sg_cpu_reserve(task, task->threads, plan->capacity, 2 * sizeof(entry));
    task->implementation = plan->capacity < length ? "top-k" : "sort";
    return NULL;
}

const sg_cpu_kernel sg_cpu_sort = {"sort", sg_cpu_offer_by_size, build_sort};
