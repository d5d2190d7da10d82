/* An array may lack the batch axis. Adding one is a guess, so it is made only where the shapes as given fail,
 * and is taken back unless it mends that. */
#include <stdlib.h>

#include "cli/inputs/fit/fitter.h"

static bool is_array(const source *s) {
    return s && (s->kind == FROM_TENSOR || s->kind == FROM_JSON);
}

static sg_error *find_conflict(const fitter *f, source *const *feeds) {
    feed_facts facts = facts_of_feeds(f->model, feeds, 0);
    for (size_t i = 0; i < facts.count; i++) facts.at[i].dtype = SG_DTYPE_UNKNOWN; /* not settled yet */
    sg_error *conflict = conflict_in(f, facts.at, facts.count);
    release_feed_facts(&facts);
    return conflict;
}

static shape with_axis_at(const shape *s, int axis, int64_t length) {
    shape longer = {s->rank + 1};
    for (int i = 0; i < longer.rank; i++) longer.dims[i] = i == axis ? length : s->dims[i - (i > axis)];
    return longer;
}

/* NULL for a conflict. */
static sg_inference *infer_with_axis(const fitter *f, const source *s, int axis, int64_t length) {
    shape longer = with_axis_at(&s->shape, axis, length);
    sg_fact fact = shape_fact(s->name, &longer);
    sg_inference *inference;
    sg_error_free(sg_model_infer(f->model, &fact, 1, &inference));
    return inference;
}

/* Whether every dimension either stays the same or doubles. `*grows` is set if one doubles, or may double. */
static bool keeps_or_doubles(sg_fact one, sg_fact two, bool *grows) {
    *grows |= one.rank == SG_UNKNOWN;
    for (int i = 0; i < one.rank && i < two.rank; i++) {
        if (two.dims[i] != one.dims[i] && (two.dims[i] % 2 || two.dims[i] / 2 != one.dims[i])) return false;
        *grows |= two.dims[i] != one.dims[i] || one.dims[i] == SG_UNKNOWN;
    }
    return one.rank == two.rank;
}

/* An axis of length 1 fits in many places by chance, for example through broadcasting. So length 2 is tried
 * as well, and the outputs must grow with it. Only a first axis may be fixed at 1. */
static bool acts_as_batch(const fitter *f, const source *s, int axis, const sg_inference *one) {
    sg_inference *two = infer_with_axis(f, s, axis, 2);
    if (!two) return axis == 0;
    bool follow = true, grows = false;
    for (size_t i = 0; follow && i < sg_model_count(f->model, SG_LIST_OUTPUTS); i++)
        follow = keeps_or_doubles(sg_inference_get(one, SG_LIST_OUTPUTS, i),
                                  sg_inference_get(two, SG_LIST_OUTPUTS, i), &grows);
    sg_inference_free(two);
    return follow && grows;
}

/* 0 if the axis cannot stand there. */
static int rate_axis(const fitter *f, const source *s, int axis, const sg_fact *expected) {
    shape longer = with_axis_at(&s->shape, axis, 1);
    sg_inference *one = infer_with_axis(f, s, axis, 1);
    bool fits = one && (expected->rank == longer.rank || acts_as_batch(f, s, axis, one));
    sg_inference_free(one);
    return fits ? 1 + agrees(expected, &longer, axis) + agrees(expected, &longer, -1) : 0;
}

/* `cause` says why the shapes as given will not do. */
static bool guess_axis(const fitter *f, source *s, const sg_fact *expected, const char *cause) {
    if (s->shape.rank >= JSON_MOST_AXES) return true;
    shape best[2] = {0};
    int count = 0, best_rating = 1;
    for (int axis = 0; axis <= s->shape.rank; axis++) {
        if (axis && s->shape.dims[axis - 1] == 1) continue; /* the same shape again */
        int rating = rate_axis(f, s, axis, expected);
        if (rating < best_rating) continue;
        if (rating > best_rating) count = 0;
        best_rating = rating;
        if (count < 2) best[count++] = with_axis_at(&s->shape, axis, 1);
    }
    if (count > 1)
        return fail("%s. If input '%s', of shape %s, lacks an axis, choose between %s and %s with --shape",
                    cause, s->name, describe_shape(s->shape.rank, s->shape.dims).chars,
                    describe_shape(best[0].rank, best[0].dims).chars,
                    describe_shape(best[1].rank, best[1].dims).chars);
    if (count) s->shape = best[0];
    return true;
}

static bool guess_axes(const fitter *f, source *const *feeds, const char *cause) {
    shape *given = allocate(f->input_count, sizeof *given);
    bool ok = true;
    for (size_t i = 0; i < f->input_count; i++) {
        source *s = feeds[i];
        if (!is_array(s)) continue;
        given[i] = s->shape;
        sg_fact expected = expected_of(f, i);
        if (ok && (expected.rank == s->shape.rank + 1 || !accepts(f, shape_fact(s->name, &s->shape))))
            ok = guess_axis(f, s, &expected, cause);
    }
    bool mended = ok && succeeds(find_conflict(f, feeds));
    for (size_t i = 0; i < f->input_count; i++) {
        source *s = feeds[i];
        if (!is_array(s) || s->shape.rank == given[i].rank) continue;
        if (mended)
            note("input '%s' is taken to lack the batch axis, so its shape %s becomes %s. Without that: %s",
                 s->name, describe_shape(given[i].rank, given[i].dims).chars,
                 describe_shape(s->shape.rank, s->shape.dims).chars, cause);
        else
            s->shape = given[i];
    }
    free(given);
    return ok;
}

/* A shape from --shape is followed as it is. */
static bool follow_stated_shape(const fitter *f, source *s, size_t input) {
    const sg_fact *stated = f->stated_shapes[input];
    return !stated || stated->rank != s->shape.rank + 1 ||
           guess_axis(f, s, stated, "--shape has an axis more than the array");
}

static void note_if_short(const fitter *f, const source *s, size_t input) {
    sg_fact expected = expected_of(f, input);
    if (expected.rank == s->shape.rank + 1 && !f->stated_shapes[input])
        note("input '%s' fits as %s, although the model states %s; --shape would add the axis", s->name,
             describe_shape(s->shape.rank, s->shape.dims).chars,
             describe_shape(expected.rank, expected.dims).chars);
}

bool add_batch_axes(const fitter *f, source *const *feeds) {
    bool any = false;
    for (size_t i = 0; i < f->input_count; i++) {
        if (!is_array(feeds[i])) continue;
        if (!follow_stated_shape(f, feeds[i], i)) return false;
        any = true;
    }
    sg_error *conflict = any ? find_conflict(f, feeds) : NULL;
    for (size_t i = 0; !conflict && i < f->input_count; i++)
        if (is_array(feeds[i])) note_if_short(f, feeds[i], i);
    bool ok = !conflict || guess_axes(f, feeds, sg_error_message(conflict));
    sg_error_free(conflict);
    return ok;
}
