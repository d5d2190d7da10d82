/* Gives a stage the plan for its present sizes: one that the session holds, or one from the model's cache. */
#include <stdlib.h>
#include <string.h>

#include "runtime/session/session.h"

void sg_session_unbind(const sg_session *session, sg_binding *binding) {
    if (!sg_target_is_lost(session->settings.target)) sg_executor_free(binding->executor);
    if (binding->pinned) sg_plan_cache_unpin(session->runtime->plans, binding->pinned);
    sg_arena_release(&binding->arena);
    *binding = (sg_binding){0};
}

static sg_error *fill_binding(const sg_plan_request *request, sg_shape_kind kind, sg_binding *binding) {
    SG_TRY(sg_plan_pin(request, kind, &binding->pinned));
    const sg_plan *plan = binding->plan = sg_pinned_plan_get(binding->pinned);
    if (!plan->ir) return NULL;
    const sg_program_report *report = &plan->routine->report;
    binding->inputs = SG_NEW(&binding->arena, const void *, plan->ir->input_count);
    binding->outputs = SG_NEW(&binding->arena, void *, plan->ir->output_count);
    binding->lengths = SG_NEW(&binding->arena, int64_t, plan->length_count);
    binding->step_ms = SG_NEW(&binding->arena, double, report->step_count);
    binding->steps = SG_NEW(&binding->arena, sg_step_info, report->step_count);
    return binding->inputs && binding->outputs && binding->lengths && binding->step_ms && binding->steps
               ? NULL
               : sg_out_of_memory();
}

static bool has_key(const sg_binding *binding, sg_hash key) {
    return binding->pinned && sg_hash_equal(binding->key, key);
}

/* Swaps it for the spare one with that key. Without such a one, it comes back free. */
static void make_spare(sg_session *session, sg_binding *binding, sg_hash key) {
    sg_binding *spares = session->bindings + session->runtime->stages.count, *chosen = spares;
    for (sg_binding *b = spares; b < spares + SG_SPARE_BINDINGS && !has_key(chosen, key); b++)
        if (has_key(b, key) || b->last_use < chosen->last_use) chosen = b;
    if (!has_key(chosen, key) && !binding->pinned) return;
    if (!has_key(chosen, key)) sg_session_unbind(session, chosen);
    sg_binding taken = *chosen;
    *chosen = *binding;
    *binding = taken;
}

static bool has_stated_shapes(const sg_session *session) {
    const sg_model *model = session->model;
    const sg_listing *inputs = &model->lists[SG_LIST_INPUTS];
    for (size_t i = 0; i < inputs->count; i++) {
        const sg_statement *stated = model->stated[inputs->at[i].entry];
        const sg_type *type =
            stated ? &stated->type : sg_entry_node(model->graph, inputs->at[i].entry)->declared;
        if (!type || !sg_shape_equal(&type->shape, &session->request_types[i].shape)) return false;
    }
    return true;
}

/* A range will be used many times, so it gets the fastest plan unless that would wait for a compiler. */
static sg_shape_kind kind_of_shape(const sg_session *session, const sg_plan_request *request) {
    const sg_target *target = session->settings.target;
    const sg_backend *backend = target->backend;
    if (backend->specialises_new_shapes && backend->specialises_new_shapes(target->device))
        return SG_SHAPE_EXPECTED;
    if (request->space) return backend->specialise ? SG_SHAPE_NEW : SG_SHAPE_EXPECTED;
    int32_t stage = request->stage;
    bool is_first = !session->bindings[stage].pinned;
    return is_first || session->prepares || (stage == 0 && has_stated_shapes(session)) ? SG_SHAPE_EXPECTED
                                                                                       : SG_SHAPE_NEW;
}

static bool serves(const sg_plan *plan, const sg_plan_request *request) {
    return plan->ir && (!request->space || sg_box_holds(&plan->box, request->space));
}

/* Replaces a hasty plan by the fastest one when that is due. If that cannot be made, the hasty one stays. */
static void improve_binding(const sg_session *session, const sg_plan_request *request, sg_binding *binding) {
    if (!binding->plan->any_size || binding->is_final) return;
    if (!session->prepares && !sg_plan_is_outgrown(request, binding->pinned)) return;
    sg_binding better = {0};
    sg_error *error =
        fill_binding(request, session->prepares ? SG_SHAPE_EXPECTED : SG_SHAPE_FREQUENT, &better);
    binding->is_final = error && sg_error_code(error) != SG_ERR_DEADLINE;
    bool replaces = !error && better.plan != binding->plan && serves(better.plan, request);
    binding->is_final |= !error && !serves(better.plan, request);
    sg_session_unbind(session, replaces ? binding : &better);
    if (replaces) *binding = better;
    sg_error_free(error);
}

static void note_use(sg_session *session, int32_t stage) {
    sg_binding *binding = &session->bindings[stage];
    binding->last_use = ++session->clock;
    if (binding->last_call != session->call_count && session->profiles)
        memset(binding->step_ms, 0, (size_t)binding->plan->routine->report.step_count * sizeof(double));
    if (session->stages[stage].last_call != session->call_count) session->used[session->used_count++] = stage;
    binding->last_call = session->stages[stage].last_call = session->call_count;
}

static sg_error *bind(sg_session *session, const sg_plan_request *request) {
    sg_hash key = sg_plan_shape_key(request);
    sg_binding *binding = &session->bindings[request->stage];
    if (!has_key(binding, key)) {
        sg_shape_kind kind = kind_of_shape(session, request);
        /* A binding that makes way may still have work queued. */
        if (request->stage > 0) SG_TRY(sg_queue_wait(&session->queue));
        make_spare(session, binding, key);
        if (!binding->pinned) SG_TRY(fill_binding(request, kind, binding));
    }
    binding->key = key;
    /* Another thread may have made a faster plan of this piece, for another box. */
    if (!serves(binding->plan, request)) return NULL;
    improve_binding(session, request, binding);
    binding->key = key;
    note_use(session, request->stage);
    return sg_session_fit(session, request->stage);
}

/* Leaves `*pinned` NULL unless the piece that holds the request's place has a padded plan. */
static sg_error *find_piece(const sg_session *session, const sg_plan_request *request, sg_size_space *space,
                            sg_pinned_plan **pinned) {
    /* Short tensors have known values, which may differ from size to size and use up the first pieces. */
    int32_t most_pieces = space->at[0] > SG_MAX_VALUES ? 8 : 4;
    bool is_found = false;
    for (space->piece = 0; !is_found && space->piece < most_pieces; space->piece++) {
        SG_TRY(sg_plan_pin(request, kind_of_shape(session, request), pinned));
        const sg_plan *plan = sg_pinned_plan_get(*pinned);
        if (serves(plan, request)) break;
        is_found = sg_box_holds(&plan->box, space);
        sg_plan_cache_unpin(session->runtime->plans, *pinned);
        *pinned = NULL;
    }
    return NULL;
}

static sg_error *bind_range(sg_session *session, sg_plan_request request, sg_size_space *space,
                            bool *is_bound) {
    sg_stage_state *state = &session->stages[request.stage];
    sg_binding *binding = &session->bindings[request.stage];
    sg_pinned_plan *pinned = NULL;
    request.space = space;
    space->piece = state->piece;
    if (!has_key(binding, sg_plan_shape_key(&request)) || !serves(binding->plan, &request)) {
        SG_TRY(find_piece(session, &request, space, &pinned));
        if (!pinned) return NULL;
        state->piece = space->piece;
    }
    sg_error *error = bind(session, &request);
    if (pinned) sg_plan_cache_unpin(session->runtime->plans, pinned);
    *is_bound = !error && serves(binding->plan, &request);
    for (int k = 0; *is_bound && k < SG_MAX_SLACKS; k++)
        state->slack[k] = k < space->count ? llabs(binding->plan->full[k] - space->at[k]) : 0;
    return error;
}

/* Sizes keep changing between the trips of a loop, and between the runs that extend a state. */
static sg_error *follow_trend(sg_session *session, const sg_plan_request *request, bool *is_bound) {
    sg_stage_state *state = &session->stages[request->stage];
    bool is_in_loop = session->runtime->stages.at[request->stage].region->is_in_loop;
    if (!is_in_loop && !session->settings.carries_state) return NULL;
    sg_change change = SG_CHANGE_UNRELATED;
    if (session->continues_state)
        change = request->first && request->first->is_ranged ? SG_CHANGE_ONGOING : SG_CHANGE_OF_STATE;
    if (is_in_loop && state->last_call == session->call_count) change = SG_CHANGE_ONGOING;
    sg_size_space space;
    SG_TRY(sg_trend_follow(&state->trend, request, change, request->first ? NULL : session->is_tied, &space));
    if (!space.count || sg_hash_equal(space.key, state->over_cap)) return NULL;
    sg_error *error = bind_range(session, *request, &space, is_bound);
    if (sg_error_code(error) != SG_ERR_LIMIT) return error;
    sg_error_free(error);
    sg_session_unbind(session, &session->bindings[request->stage]);
    state->over_cap = space.key;
    return NULL;
}

sg_error *sg_session_bind(sg_session *session, int32_t stage) {
    sg_plan_request request = {
        session->runtime,       &session->settings,      stage,
        session->request_types, session->request_values, stage > 0 ? session->bindings[0].plan : NULL,
        &session->plans_made};
    bool is_bound = false;
    sg_error *error = follow_trend(session, &request, &is_bound);
    if (!error && !is_bound) error = bind(session, &request);
    if (error) sg_session_unbind(session, &session->bindings[stage]);
    return error;
}
