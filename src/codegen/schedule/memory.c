/* The memory plan. A buffer lives from its first step to its last, and whoever writes it waits for the users
 * of what lay there before. For concurrent steps, a place is chosen whose users those writers follow anyway.
 */
#include "codegen/schedule/scheduler.h"
#include "codegen/schedule/slots.h"
#include "codegen/schedule/space.h"

enum {
    MOST_COMPARED = 16, /* of a buffer's users and writers, to judge whether reuse would hold a step back */
    /* Concurrency may double the arena, and slots may add half, plus this much. */
    SPARE_BYTES = 4 << 20,
    MOST_CACHED_BYTES = 32 << 20, /* a larger arena does not stay in the caches */
    /* Where threads divide the buffers, only small steps that lie close together run concurrently. */
    MOST_BRANCH_BYTES = 400 << 10,
    MOST_BRANCH_STEPS = 16,
};

typedef struct step_list {
    int32_t count;
    int32_t *at; /* ascending */
} step_list;

typedef struct lifetime {
    step_list users, writers;
    sg_event done;    /* all its users have finished */
    sg_event vacated; /* its place is free to be written */
    sg_segment *segment;
    sg_slot *slot;
} lifetime;

typedef struct planner {
    sg_scheduler *scheduler;
    sg_schedule *schedule;
    lifetime *lives; /* by buffer; empty outside the arena */
    int32_t placing;
} planner;

static int32_t view_count(const sg_step *step) {
    return step->input_count + step->output_count;
}

/* The arena buffer behind each view of a step, inputs first, and then its scratch; else SG_NO_BUFFER. */
static int32_t buffer_at(const sg_schedule *schedule, const sg_step *step, int32_t position) {
    int32_t buffer = position < view_count(step) ? step->inputs[position].buffer : step->scratch;
    bool takes_room = buffer != SG_NO_BUFFER && schedule->buffers[buffer].kind == SG_BUFFER_ARENA &&
                      schedule->buffers[buffer].bytes > 0;
    return takes_room ? buffer : SG_NO_BUFFER;
}

static int32_t last_of(const step_list *list) {
    return list->at[list->count - 1];
}

/* Only counts while the list has no memory. */
static void note(step_list *list, int32_t step) {
    if (!list->at)
        list->count++;
    else if (list->count == 0 || last_of(list) != step)
        list->at[list->count++] = step;
}

static void note_uses(planner *p) {
    for (int32_t s = 0; s < p->schedule->step_count; s++) {
        const sg_step *step = &p->schedule->steps[s];
        for (int32_t i = 0; i <= view_count(step); i++) {
            int32_t buffer = buffer_at(p->schedule, step, i);
            if (buffer == SG_NO_BUFFER) continue;
            note(&p->lives[buffer].users, s);
            if (i >= step->input_count) note(&p->lives[buffer].writers, s);
        }
    }
}

static sg_error *find_lifetimes(planner *p) {
    sg_arena *arena = &p->scheduler->arena;
    p->lives = SG_NEW(arena, lifetime, p->schedule->buffer_count);
    if (!p->lives) return sg_out_of_memory();
    lifetime *end = p->lives + p->schedule->buffer_count;
    note_uses(p);
    for (lifetime *life = p->lives; life < end; life++) {
        life->users = (step_list){.at = SG_NEW(arena, int32_t, life->users.count)};
        life->writers = (step_list){.at = SG_NEW(arena, int32_t, life->writers.count)};
        if (!life->users.at || !life->writers.at) return sg_out_of_memory();
    }
    note_uses(p);
    for (lifetime *life = p->lives; life < end; life++) {
        int implied = life->writers.count == 1 && life->users.count > 1; /* readers follow the only writer */
        SG_TRY(sg_order_group(&p->scheduler->order, life->users.at + implied, life->users.count - implied,
                              &life->done));
    }
    return NULL;
}

/* Whether the buffer being placed could follow `previous` with no step held back. */
static bool follows_anyway(void *context, int32_t previous) {
    const planner *p = context;
    const step_list *users = &p->lives[previous].users, *writers = &p->lives[p->placing].writers;
    if (p->scheduler->policy->divides_buffers &&
        (p->schedule->buffers[p->placing].bytes > MOST_BRANCH_BYTES ||
         writers->at[0] - last_of(users) > MOST_BRANCH_STEPS))
        return true;
    for (int64_t u = sg_max(0, users->count - MOST_COMPARED); u < users->count; u++)
        for (int32_t w = 0; w < sg_min(writers->count, MOST_COMPARED); w++)
            if (sg_order_side_by_side(&p->scheduler->order, users->at[u], writers->at[w])) return false;
    return true;
}

static bool may_overwrite(planner *p, int32_t s, int32_t input) {
    const sg_step *step = &p->schedule->steps[s];
    int32_t old = buffer_at(p->schedule, step, input), new = buffer_at(p->schedule, step, step->input_count);
    if (old == SG_NO_BUFFER || new == SG_NO_BUFFER || last_of(&p->lives[old].users) != s ||
        p->lives[new].writers.count != 1 ||
        p->schedule->buffers[old].bytes != p->schedule->buffers[new].bytes)
        return false;
    for (int32_t i = 0; i < step->input_count; i++) {
        if (step->inputs[i].buffer != old) continue;
        bool allowed = step->node->prim == SG_PRIM_MAP ||
                       p->scheduler->needs[step->node - p->scheduler->ir->nodes][i].overwritable;
        if (!allowed || !sg_views_congruent(&step->inputs[i], &step->outputs[0])) return false;
    }
    p->placing = new;
    return !p->scheduler->policy->concurrent || follows_anyway(p, old);
}

static void choose_overwrites(planner *p) {
    for (int32_t s = 0; s < p->schedule->step_count; s++) {
        sg_step *step = &p->schedule->steps[s];
        for (int32_t i = 0; step->output_count == 1 && i < step->input_count && step->overwritten_input < 0;
             i++)
            if (may_overwrite(p, s, i)) step->overwritten_input = i;
    }
}

static sg_error *add_scratch(sg_scheduler *scheduler) {
    const sg_policy *policy = scheduler->policy;
    for (int32_t s = 0; policy->scratch_bytes && s < scheduler->schedule->step_count; s++) {
        sg_step *step = &scheduler->schedule->steps[s];
        sg_buffer scratch = {.kind = SG_BUFFER_ARENA};
        SG_TRY(sg_deadline_check(policy->deadline));
        SG_TRY(policy->scratch_bytes(policy->context, scheduler->ir, step, &scratch.bytes));
        if (scratch.bytes > INT64_MAX / 4) return sg_out_of_memory();
        if (scratch.bytes > 0) SG_TRY(sg_add_buffer(scheduler, scratch, &step->scratch));
    }
    return NULL;
}

static int64_t alignment_of(const planner *p) {
    return sg_max((int64_t)p->scheduler->policy->buffer_alignment, (int64_t)sizeof(max_align_t));
}

static int64_t room_for(const planner *p, int32_t buffer) {
    return sg_round_up((int64_t)p->schedule->buffers[buffer].bytes, alignment_of(p));
}

static sg_error *place_step(planner *p, sg_space *space, int32_t s, int64_t growth_limit) {
    const sg_step *step = &p->schedule->steps[s];
    SG_TRY(sg_deadline_check(p->scheduler->policy->deadline));
    for (int32_t i = step->input_count; i <= view_count(step); i++) {
        p->placing = buffer_at(p->schedule, step, i);
        if (p->placing == SG_NO_BUFFER || p->lives[p->placing].segment) continue;
        lifetime *life = &p->lives[p->placing];
        sg_buffer *buffer = &p->schedule->buffers[p->placing];
        if (i == step->input_count && step->overwritten_input >= 0) {
            lifetime *old = &p->lives[step->inputs[step->overwritten_input].buffer];
            life->segment = old->segment;
            life->vacated = old->done;
            old->segment = NULL;
        } else {
            sg_space_request request = {room_for(p, p->placing), growth_limit ? follows_anyway : NULL, p,
                                        growth_limit};
            SG_TRY(sg_space_take(space, request, &life->segment));
            life->vacated = life->segment->vacated;
        }
        buffer->offset = (size_t)life->segment->offset;
    }
    for (int32_t i = 0; i <= view_count(step); i++) {
        int32_t buffer = buffer_at(p->schedule, step, i);
        if (buffer == SG_NO_BUFFER) continue;
        lifetime *life = &p->lives[buffer];
        if (!life->segment || last_of(&life->users) != s) continue;
        SG_TRY(sg_space_give_back(space, life->segment, buffer, life->done));
        life->segment = NULL;
    }
    return NULL;
}

/* Up to `growth_limit`, the arena grows rather than reuse a place that does not suit. */
static sg_error *place_buffers(planner *p, int64_t growth_limit) {
    sg_space space = {.order = &p->scheduler->order};
    sg_error *error = NULL;
    for (int32_t s = 0; !error && s < p->schedule->step_count; s++)
        error = place_step(p, &space, s, growth_limit);
    p->schedule->arena_bytes = (size_t)space.bytes;
    sg_space_release(&space);
    return error;
}

static sg_error *place_loosely(planner *p) {
    int64_t tight = (int64_t)p->schedule->arena_bytes, most = 2 * tight + SPARE_BYTES;
    /* Growth that cannot be avoided may come on top of the limit, so lower ones are tried in turn. */
    for (int64_t limit = most; limit >= tight; limit -= (most - tight) / 2) {
        SG_TRY(place_buffers(p, limit));
        if ((int64_t)p->schedule->arena_bytes <= most) return NULL;
    }
    return place_buffers(p, 0);
}

static sg_error *give_slots(planner *p, sg_slots *slots, int32_t s) {
    const sg_step *step = &p->schedule->steps[s];
    int32_t overwritten =
        step->overwritten_input < 0 ? SG_NO_BUFFER : step->inputs[step->overwritten_input].buffer;
    for (int32_t i = step->input_count; i <= view_count(step); i++) {
        int32_t buffer = buffer_at(p->schedule, step, i);
        if (buffer == SG_NO_BUFFER || p->lives[buffer].slot) continue;
        lifetime *life = &p->lives[p->placing = buffer];
        if (i == step->input_count && overwritten != SG_NO_BUFFER)
            life->slot = p->lives[overwritten].slot;
        else if (!(life->slot = sg_slots_take(slots, room_for(p, buffer),
                                              p->scheduler->policy->concurrent ? follows_anyway : NULL, p)))
            return sg_out_of_memory();
        life->vacated = life->slot->buffer == SG_NO_BUFFER ? SG_NO_EVENT : p->lives[life->slot->buffer].done;
        life->slot->buffer = buffer;
    }
    for (int32_t i = 0; i <= view_count(step); i++) {
        int32_t buffer = buffer_at(p->schedule, step, i);
        if (buffer != SG_NO_BUFFER && last_of(&p->lives[buffer].users) == s &&
            p->lives[buffer].slot->buffer == buffer)
            sg_slots_give_back(slots, p->lives[buffer].slot);
    }
    return NULL;
}

static sg_error *place_in_slots(planner *p) {
    sg_schedule *schedule = p->schedule;
    sg_slots slots = {&p->scheduler->arena};
    for (int32_t s = 0; s < schedule->step_count; s++) SG_TRY(give_slots(p, &slots, s));
    int64_t bytes = sg_slots_lay_out(&slots), tight = (int64_t)schedule->arena_bytes;
    if (bytes > tight + tight / 2 + SPARE_BYTES) return place_buffers(p, 0);
    int64_t alignment = alignment_of(p);
    for (int32_t buffer = 0; buffer < schedule->buffer_count; buffer++) {
        const sg_slot *slot = p->lives[buffer].slot;
        if (slot)
            schedule->buffers[buffer].offset =
                (size_t)(slot->offset + (slot->bytes - room_for(p, buffer)) / 2 / alignment * alignment);
    }
    schedule->arena_bytes = (size_t)bytes;
    return NULL;
}

sg_error *sg_plan_memory(sg_scheduler *scheduler) {
    sg_schedule *schedule = scheduler->schedule;
    planner p = {.scheduler = scheduler, .schedule = schedule};
    bool concurrent = scheduler->policy->concurrent;
    if (concurrent)
        SG_TRY(sg_order_resolve(&scheduler->order, schedule->steps, schedule->step_count, &schedule->arena));
    SG_TRY(find_lifetimes(&p));
    choose_overwrites(&p);
    SG_TRY(add_scratch(scheduler));
    SG_TRY(find_lifetimes(&p));
    SG_TRY(place_buffers(&p, 0));
    bool divides = scheduler->policy->divides_buffers;
    if (divides && schedule->arena_bytes <= MOST_CACHED_BYTES) SG_TRY(place_in_slots(&p));
    if (concurrent && !divides) SG_TRY(place_loosely(&p));
    for (const lifetime *life = p.lives; life < p.lives + schedule->buffer_count; life++)
        for (int32_t i = 0; i < life->writers.count; i++)
            SG_TRY(sg_order_wait(&scheduler->order, life->writers.at[i], life->vacated));
    return sg_order_resolve(&scheduler->order, schedule->steps, schedule->step_count, &schedule->arena);
}
