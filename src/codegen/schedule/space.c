#include "codegen/schedule/space.h"

enum { MOST_RECENT = 48, TRIES_PER_CLASS = 4 };

typedef enum preference { TIGHTEST, LATEST_FREED, EARLIEST_FREED } preference;

static const int64_t most_bytes = (int64_t)1 << 60;

static int size_class(int64_t bytes) {
    return 63 - __builtin_clzll((unsigned long long)bytes);
}

static sg_segment **list_of(sg_space *space, const sg_segment *segment) {
    return segment->state == SG_SEGMENT_RECENT ? &space->recent : &space->settled[size_class(segment->bytes)];
}

static void enlist(sg_space *space, sg_segment *segment) {
    sg_segment **list = list_of(space, segment);
    segment->newer = NULL;
    segment->older = *list;
    if (*list) (*list)->newer = segment;
    *list = segment;
    space->recent_count += segment->state == SG_SEGMENT_RECENT;
}

static void delist(sg_space *space, const sg_segment *segment) {
    *(segment->newer ? &segment->newer->older : list_of(space, segment)) = segment->older;
    if (segment->older) segment->older->newer = segment->newer;
    space->recent_count -= segment->state == SG_SEGMENT_RECENT;
}

static void unlink_address(sg_space *space, const sg_segment *segment) {
    if (segment->below) segment->below->above = segment->above;
    *(segment->above ? &segment->above->below : &space->top) = segment->below;
}

static sg_error *add_event(sg_space *space, sg_event *event, sg_event other) {
    const sg_event both[] = {other, *event};
    return sg_order_group(space->order, both, *event == SG_NO_EVENT || *event == other ? 1 : 2, event);
}

static sg_segment *oldest_recent(const sg_space *space) {
    sg_segment *segment = space->recent;
    while (segment && segment->older) segment = segment->older;
    return segment;
}

static sg_error *settle(sg_space *space, sg_segment *segment) {
    delist(space, segment);
    sg_segment *neighbours[] = {segment->below, segment->above};
    for (int i = 0; i < 2; i++) {
        if (!neighbours[i] || neighbours[i]->state != SG_SEGMENT_SETTLED) continue;
        SG_TRY(add_event(space, &segment->vacated, neighbours[i]->vacated));
        segment->offset = sg_min(segment->offset, neighbours[i]->offset);
        segment->bytes += neighbours[i]->bytes;
        delist(space, neighbours[i]);
        unlink_address(space, neighbours[i]);
    }
    segment->state = SG_SEGMENT_SETTLED;
    enlist(space, segment);
    return NULL;
}

sg_error *sg_space_give_back(sg_space *space, sg_segment *segment, int32_t buffer, sg_event vacated) {
    segment->state = SG_SEGMENT_RECENT;
    segment->last_buffer = buffer;
    segment->vacated = vacated;
    enlist(space, segment);
    return space->recent_count > MOST_RECENT ? settle(space, oldest_recent(space)) : NULL;
}

static bool is_usable(const sg_space *space, const sg_space_request *request, sg_segment *segment) {
    if (!segment || segment->state == SG_SEGMENT_TAKEN) return false;
    if (segment->state == SG_SEGMENT_SETTLED || !request->suits) return true;
    if (segment->judged_in != space->request_count) {
        segment->judged_in = space->request_count;
        segment->usable = request->suits(request->context, segment->last_buffer);
    }
    return segment->usable;
}

/* The lowest segment of the usable run around `segment`, and the address at which that run ends. */
static sg_segment *run_around(const sg_space *space, const sg_space_request *request, sg_segment *segment,
                              int64_t *end) {
    while (is_usable(space, request, segment->below)) segment = segment->below;
    for (sg_segment *member = segment; is_usable(space, request, member); member = member->above) {
        member->searched_in = space->request_count;
        *end = member->offset + member->bytes;
    }
    return segment;
}

/* Where the request fits without growth, or NULL. */
static sg_segment *find_fit(sg_space *space, const sg_space_request *request, preference preferred) {
    space->request_count++;
    sg_segment *best = NULL;
    int64_t tightest = INT64_MAX, end = 0;
    for (sg_segment *segment = preferred == EARLIEST_FREED ? oldest_recent(space) : space->recent; segment;
         segment = preferred == EARLIEST_FREED ? segment->newer : segment->older) {
        if (segment->searched_in == space->request_count || !is_usable(space, request, segment)) continue;
        sg_segment *first = run_around(space, request, segment, &end);
        if (end - first->offset < request->bytes) continue;
        if (preferred != TIGHTEST) {
            while (end - segment->offset < request->bytes) segment = segment->below;
            return segment;
        }
        if (end - first->offset >= tightest) continue;
        tightest = end - first->offset;
        best = first;
    }
    for (int list = size_class(request->bytes); list < SG_SIZE_CLASSES; list++) {
        sg_segment *segment = space->settled[list];
        for (int tries = 0; segment && tries < TRIES_PER_CLASS; tries++, segment = segment->older)
            if (segment->bytes >= request->bytes) return segment->bytes < tightest ? segment : best;
    }
    return best;
}

/* The usable run at the top, which growth extends, or NULL. */
static sg_segment *top_run(const sg_space *space, const sg_space_request *request) {
    int64_t end = 0;
    return is_usable(space, request, space->top) ? run_around(space, request, space->top, &end) : NULL;
}

/* Takes the bytes from `first` upwards, or from the space's end. */
static sg_error *carve(sg_space *space, sg_segment *first, int64_t bytes, sg_segment **taken) {
    sg_segment *segment = SG_NEW(&space->arena, sg_segment, 1), *next = first;
    if (!segment) return sg_out_of_memory();
    *segment = (sg_segment){.offset = first ? first->offset : space->bytes,
                            .bytes = bytes,
                            .vacated = SG_NO_EVENT,
                            .below = first ? first->below : space->top};
    if (bytes > most_bytes - segment->offset)
        return sg_fail(SG_ERR_MEMORY, "no memory can hold the plan's tensors");
    int64_t end = segment->offset + bytes;
    while (next && next->offset < end) {
        SG_TRY(add_event(space, &segment->vacated, next->vacated));
        delist(space, next);
        if (next->offset + next->bytes <= end) {
            next = next->above;
            continue;
        }
        next->bytes -= end - next->offset;
        next->offset = end;
        enlist(space, next);
    }
    segment->above = next;
    if (segment->below) segment->below->above = segment;
    *(next ? &next->below : &space->top) = segment;
    space->bytes = sg_max(space->bytes, end);
    *taken = segment;
    return NULL;
}

sg_error *sg_space_take(sg_space *space, sg_space_request request, sg_segment **segment) {
    for (preference preferred = request.suits ? LATEST_FREED : TIGHTEST;; preferred = EARLIEST_FREED) {
        sg_segment *first = find_fit(space, &request, preferred);
        if (first) return carve(space, first, request.bytes, segment);
        first = top_run(space, &request);
        if (!request.suits || (first ? first->offset : space->bytes) + request.bytes <= request.growth_limit)
            return carve(space, first, request.bytes, segment);
        request.suits = NULL;
    }
}

void sg_space_release(sg_space *space) {
    sg_arena_release(&space->arena);
}
