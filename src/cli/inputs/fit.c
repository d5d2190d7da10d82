#include "fit.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "text.h"

typedef struct fitter {
    const sg_model *model;
    const arguments *args;
    bool by_rows;
    size_t input_count;
    sg_inference *unfed; /* what the model says of its inputs by itself; NULL if that is a conflict */
} fitter;

static const char *input_name(const fitter *f, size_t input) {
    return sg_model_name(f->model, SG_LIST_INPUTS, input);
}

/* SIZE_MAX if there is none. A name that is left out is that of the only input. */
static size_t input_named(const fitter *f, const char *name) {
    size_t found = 0;
    return (name ? succeeds(sg_model_find(f->model, SG_LIST_INPUTS, name, &found)) : f->input_count == 1)
               ? found
               : SIZE_MAX;
}

static sg_fact expected_of(const fitter *f, size_t input) {
    return f->unfed ? sg_inference_get(f->unfed, SG_LIST_INPUTS, input)
                    : (sg_fact){input_name(f, input), SG_DTYPE_UNKNOWN, SG_UNKNOWN};
}

/* The last --shape or --dtype about the input. */
static const sg_fact *stated_of(const fitter *f, const fact_list *facts, size_t input) {
    for (size_t i = facts->count; i--;)
        if (input_named(f, facts->at[i].name) == input) return &facts->at[i];
    return NULL;
}

/* On all axes but one, which may be none. */
static bool agrees(const sg_fact *known, const shape *s, int but_axis) {
    for (int i = 0; i < known->rank && i < s->rank; i++)
        if (i != but_axis && known->dims[i] != SG_UNKNOWN && known->dims[i] != s->dims[i]) return false;
    return known->rank == s->rank;
}

static bool accepts(const fitter *f, sg_fact fact) {
    sg_inference *inference;
    bool ok = succeeds(sg_model_infer(f->model, &fact, 1, &inference));
    sg_inference_free(inference);
    return ok;
}

static sg_fact shape_fact(const char *name, const shape *s) {
    return (sg_fact){name, SG_DTYPE_UNKNOWN, s->rank, s->dims};
}

feed_facts facts_of_feeds(const sg_model *model, source *const *feeds, int64_t rows) {
    size_t inputs = sg_model_count(model, SG_LIST_INPUTS);
    feed_facts facts = {allocate(inputs, sizeof(sg_fact)), allocate(inputs, sizeof(shape))};
    for (size_t i = 0; i < inputs; i++) {
        if (!is_from_file(feeds[i])) continue;
        shape *s = &facts.shapes[facts.count];
        *s = feeds[i]->shape;
        if (rows) s->dims[0] = rows;
        facts.at[facts.count++] = (sg_fact){feeds[i]->name, feeds[i]->dtype, s->rank, s->dims};
    }
    return facts;
}

void release_feed_facts(feed_facts *facts) {
    free(facts->at);
    free(facts->shapes);
}

sg_error *infer_from_feeds(const sg_model *model, source *const *feeds, int64_t rows,
                           sg_inference **inference) {
    feed_facts facts = facts_of_feeds(model, feeds, rows);
    sg_error *error = sg_model_infer(model, facts.at, facts.count, inference);
    release_feed_facts(&facts);
    return error;
}

/* ---- Which source feeds which input ---- */

static bool open_csv(const fitter *f, source *s, size_t input, bool by_column) {
    bool text = expected_of(f, input).dtype == SG_STRING;
    csv_request request = {f->args->csv, by_column || text ? input_name(f, input) : NULL, text || by_column};
    bool ok = open_csv_table(&s->csv, decode_text(open_file(s->path)), s->path, &request);
    s->csv.text = text;
    return ok;
}

/* The header of a CSV file without a name says which inputs it feeds, one column each. */
static bool split_by_column(const fitter *f, source_list *sources, size_t whole) {
    bool any = false;
    for (size_t i = 0; i < f->input_count && strcmp(sources->at[whole].path, "-") != 0; i++) {
        source *s = add_source(sources, FROM_CSV, input_name(f, i), sources->at[whole].path);
        if (!open_csv(f, s, i, true)) return false;
        any |= s->csv.found_column;
        s->used = !s->csv.found_column;
    }
    sources->at[whole].used = any;
    return true;
}

static bool refuse_nameless(const fitter *f) {
    sg_inference *none;
    return check(sg_model_infer(f->model, &(sg_fact){.rank = SG_UNKNOWN}, 1, &none));
}

/* Zeros yield to a file. */
static bool assign_feeds(const fitter *f, source_list *sources, source **feeds) {
    for (size_t i = 0, given = sources->count; i < given && f->input_count != 1; i++) {
        if (sources->at[i].name) continue;
        if (sources->at[i].kind == FROM_CSV && !split_by_column(f, sources, i)) return false;
        if (!sources->at[i].used) return refuse_nameless(f);
    }
    for (source *s = sources->at; s < sources->at + sources->count; s++) {
        if (s->used) continue;
        size_t named = input_named(f, s->name);
        for (size_t i = 0; i < f->input_count; i++) {
            bool zeros = s->kind == FROM_ZEROS, fed = is_from_file(feeds[i]);
            if (i != named && !(zeros && fnmatch(s->name, input_name(f, i), 0) == 0)) continue;
            s->used = true;
            if (fed && !zeros)
                return fail("input '%s' is given by both %s and %s", input_name(f, i), feeds[i]->path,
                            s->path);
            if (!fed) feeds[i] = s;
            if (zeros) continue;
            free(s->name);
            s->name = format_text("%s", input_name(f, i));
            break;
        }
        if (!s->used) note("the outputs do not need the input '%s'", s->name);
    }
    return true;
}

/* ---- Images and CSV, which can take several shapes ---- */

enum { MISFIT, FITS_SOME_BATCH, FITS_ONE_ROW, GIVES_ONE_ROW };

/* A reshape may take three channels for three grey images, which only the outputs show. */
static int rate_rows(const fitter *f, const char *name, shape s) {
    sg_fact fact = shape_fact(name, &s);
    sg_inference *inference;
    s.dims[0] = 1;
    if (!succeeds(sg_model_infer(f->model, &fact, 1, &inference))) {
        s.dims[0] = SG_UNKNOWN;
        return accepts(f, fact) ? FITS_SOME_BATCH : MISFIT;
    }
    sg_fact output = sg_inference_get(inference, SG_LIST_OUTPUTS, 0);
    int rating = output.rank > 0 && output.dims[0] > 1 ? FITS_ONE_ROW : GIVES_ONE_ROW;
    sg_inference_free(inference);
    return rating;
}

static int64_t expected_size(const sg_fact *expected, const char *layout, char axis) {
    const char *at = strchr(layout, axis);
    return at && expected->rank == (int)strlen(layout) ? expected->dims[at - layout] : SG_UNKNOWN;
}

/* Sets the source's layout, and resizes to the model's own size unless the options give one. */
static void adopt_layout(const fitter *f, source *s, const sg_fact *expected, const char *layout,
                         int channels) {
    int64_t height = expected_size(expected, layout, 'H'), width = expected_size(expected, layout, 'W');
    preprocessing *steps = &s->steps;
    s->layout = layout;
    s->channels = channels;
    *steps = f->args->preprocessing;
    if (!steps->resize.height && !steps->shorter_side && !steps->crop.height && height > 0 && width > 0 &&
        height <= INT_MAX && width <= INT_MAX)
        steps->resize = (extent){(int)height, (int)width};
    s->shape = shape_of_images(s, (int64_t)s->image_count, preprocessed_extent(&s->next_image, steps));
}

/* What the model says of the rank and the channels counts for more than what inference merely allows. */
static int rate_layout(const fitter *f, const source *s, const sg_fact *expected) {
    enum { RIGHT_RANK = GIVES_ONE_ROW + 1, RIGHT_CHANNELS = 2 * RIGHT_RANK };
    bool batched = *s->layout == 'N';
    if (!batched && (f->by_rows || s->image_count > 1)) return MISFIT;
    int64_t channels = expected_size(expected, s->layout, 'C');
    int rating = batched ? rate_rows(f, s->name, s->shape) : accepts(f, shape_fact(s->name, &s->shape));
    if (rating == MISFIT || expected->rank != s->shape.rank) return rating;
    return rating + (channels == s->channels ? RIGHT_CHANNELS : channels == SG_UNKNOWN ? RIGHT_RANK : 0);
}

static bool fit_images(const fitter *f, source *s, const sg_fact *expected) {
    bool last = strcmp(sg_model_dialect(f->model), "tensorflow") == 0;
    const char *usual = last ? "NHWC" : "NCHW", *other = last ? "NCHW" : "NHWC";
    const struct {
        const char *layout;
        int channels;
    } ways[] = {{usual, 3}, {usual, 1}, {other, 3},     {other, 1},    {"NHW", 1},
                {"NF", 3},  {"NF", 1},  {usual + 1, 3}, {other + 1, 3}};
    if (!peek_image(s)) return false;
    size_t best = 0;
    int best_rating = MISFIT;
    for (size_t i = 0; i < COUNT_OF(ways) && (best_rating < GIVES_ONE_ROW || expected->rank > 0); i++) {
        adopt_layout(f, s, expected, ways[i].layout, ways[i].channels);
        int rating = rate_layout(f, s, expected);
        if (rating > best_rating) best = i;
        if (rating > best_rating) best_rating = rating;
    }
    adopt_layout(f, s, expected, ways[best].layout, ways[best].channels);
    extent own = preprocessed_extent(&s->next_image, &f->args->preprocessing), size = s->steps.resize;
    if (best_rating == MISFIT)
        note("%s has %dx%d pixels, which fit the model in no layout; --resize changes their number", s->path,
             own.height, own.width);
    else if (size.height && !f->args->preprocessing.resize.height &&
             (s->image_count > 1 || size.height != own.height || size.width != own.width))
        note("images are resized to the model's %dx%d", size.height, size.width);
    return true;
}

static bool fit_csv(const fitter *f, source *s, size_t input, const sg_fact *expected) {
    if (!s->csv.width && !open_csv(f, s, input, false)) return false;
    int64_t width = (int64_t)s->csv.width, expected_width = 1;
    s->shape = (shape){2, {SG_UNKNOWN, width}};
    for (int i = 1; i < expected->rank && expected_width > 0; i++)
        if (expected->dims[i] < 0 ||
            __builtin_mul_overflow(expected_width, expected->dims[i], &expected_width))
            expected_width = SG_UNKNOWN;
    if (expected->rank > 0 && expected_width == width) {
        s->shape.rank = expected->rank;
        memcpy(s->shape.dims + 1, expected->dims + 1, (size_t)(expected->rank - 1) * sizeof *expected->dims);
    } else if (rate_rows(f, s->name, s->shape) == MISFIT) {
        if (width == 1 && rate_rows(f, s->name, (shape){1}) != MISFIT)
            s->shape.rank = 1;
        else
            note("%s has rows of %" PRId64
                 " values, which do not fit the model; --columns chooses among them",
                 s->path, width);
    }
    return true;
}

/* ---- Tensors, which may lack the batch axis ---- */

static shape with_axis_at(const shape *s, int axis) {
    shape longer = {s->rank + 1};
    for (int i = 0; i < longer.rank; i++) longer.dims[i] = i == axis ? 1 : s->dims[i - (i > axis)];
    return longer;
}

static bool add_batch_axis(const fitter *f, source *s, const sg_fact *expected) {
    if (s->shape.rank >= JSON_MOST_AXES) return true;
    bool one_short = expected->rank == s->shape.rank + 1, fits = accepts(f, shape_fact(s->name, &s->shape));
    if (fits && !one_short) return true;
    shape best[2] = {0};
    int count = 0, best_rating = 1;
    for (int axis = 0; axis <= s->shape.rank; axis++) {
        if (axis && s->shape.dims[axis - 1] == 1) continue; /* the same shape again */
        shape longer = with_axis_at(&s->shape, axis);
        int rating = accepts(f, shape_fact(s->name, &longer));
        if (rating) rating += agrees(expected, &longer, axis) + agrees(expected, &longer, -1);
        if (rating < best_rating || (fits && rating == 1)) continue;
        if (rating > best_rating) count = 0;
        best_rating = rating;
        if (count < 2) best[count++] = longer;
    }
    shape_text own = describe_shape(s->shape.rank, s->shape.dims);
    shape_text first = describe_shape(best[0].rank, best[0].dims);
    if (count > 1)
        return fail(
            "input '%s' has the shape %s and lacks an axis, but both %s and %s fit: choose with --shape",
            s->name, own.chars, first.chars, describe_shape(best[1].rank, best[1].dims).chars);
    if (count)
        note("input '%s' has no batch axis, so its shape %s becomes %s", s->name, own.chars, first.chars);
    if (count) s->shape = best[0];
    return true;
}

/* ---- Dtypes ---- */

/* An MXNet graph is mostly untyped. A placeholder has one dtype. */
static bool could_keep_dtype(const fitter *f, const source *s) {
    return strcmp(sg_model_dialect(f->model), "mxnet") == 0 &&
           accepts(f, (sg_fact){s->name, s->dtype, SG_UNKNOWN});
}

static void convert_to(const fitter *f, source *s, sg_dtype dtype) {
    if (dtype == s->dtype || dtype == SG_DTYPE_UNKNOWN || dtype == SG_STRING || s->dtype == SG_STRING) return;
    note("input '%s' is converted from %s to %s%s", s->name, sg_dtype_name(s->dtype), sg_dtype_name(dtype),
         could_keep_dtype(f, s) ? "; --dtype would keep it" : "");
    s->dtype = dtype;
}

/* Text has no dtype, and float64 and int64 are what NumPy gives when nobody chooses. */
static bool has_chosen_dtype(const fitter *f, const source *s, size_t input) {
    return stated_of(f, &f->args->dtypes, input) ||
           (s->dtype != SG_DTYPE_UNKNOWN && s->dtype != SG_FLOAT64 && s->dtype != SG_INT64);
}

static void fit_chosen_dtype(const fitter *f, source *s, size_t input, sg_dtype expected) {
    const sg_fact *stated = stated_of(f, &f->args->dtypes, input);
    if (stated)
        s->dtype = stated->dtype;
    else if (has_chosen_dtype(f, s, input) && s->dtype != expected && !could_keep_dtype(f, s))
        convert_to(f, s, expected);
}

/* They take what the model and the chosen ones imply. */
static void fit_other_dtypes(const fitter *f, source *const *feeds) {
    sg_fact *chosen = allocate(f->input_count, sizeof *chosen);
    size_t count = 0;
    for (size_t i = 0; i < f->input_count; i++)
        if (is_from_file(feeds[i]) && has_chosen_dtype(f, feeds[i], i))
            chosen[count++] = (sg_fact){feeds[i]->name, feeds[i]->dtype, SG_UNKNOWN};
    sg_inference *together = NULL;
    if (count > 0 && count < f->input_count)
        sg_error_free(sg_model_infer(f->model, chosen, count, &together));
    for (size_t i = 0; i < f->input_count; i++) {
        source *s = feeds[i];
        if (!is_from_file(s) || has_chosen_dtype(f, s, i)) continue;
        sg_dtype implied =
            (together ? sg_inference_get(together, SG_LIST_INPUTS, i) : expected_of(f, i)).dtype;
        if (s->dtype == SG_DTYPE_UNKNOWN)
            s->dtype = implied == SG_DTYPE_UNKNOWN ? SG_FLOAT32 : implied;
        else
            convert_to(f, s, implied);
    }
    sg_inference_free(together);
    free(chosen);
}

/* ---- All of it ---- */

static bool fit_source(const fitter *f, source *s, size_t input) {
    sg_fact expected = expected_of(f, input);
    fit_chosen_dtype(f, s, input, expected.dtype);
    if (s->kind == FROM_IMAGES) return fit_images(f, s, &expected);
    if (s->kind == FROM_CSV) return fit_csv(f, s, input, &expected);
    if (!f->by_rows) return add_batch_axis(f, s, &expected);
    return s->shape.rank > 0 || fail("%s holds a scalar, which has no rows", s->path);
}

static bool settle_source(const fitter *f, source *s, size_t input) {
    if ((s->kind == FROM_JSON || !f->by_rows) && !load_source(s)) return false;
    const sg_fact *stated = stated_of(f, &f->args->shapes, input);
    /* A stated shape says how images and CSV are laid out, however many there are. */
    bool any_rows = f->by_rows || s->image_count || s->csv.width;
    return !stated || agrees(stated, &s->shape, any_rows ? 0 : -1) ||
           fail("input '%s' has the shape %s, but --shape says %s", s->name,
                describe_shape(s->shape.rank, s->shape.dims).chars,
                describe_shape(stated->rank, stated->dims).chars);
}

static bool for_each_feed(const fitter *f, source *const *feeds,
                          bool (*step)(const fitter *, source *, size_t)) {
    for (size_t i = 0; i < f->input_count; i++)
        if (is_from_file(feeds[i]) && !step(f, feeds[i], i)) return false;
    return true;
}

bool fit_sources(const sg_model *model, const arguments *args, bool by_rows, source_list *sources,
                 source **feeds) {
    if (!sources->count) return true;
    fitter f = {model, args, by_rows, sg_model_count(model, SG_LIST_INPUTS)};
    sg_error_free(sg_model_infer(model, NULL, 0, &f.unfed));
    bool ok = assign_feeds(&f, sources, feeds) && for_each_feed(&f, feeds, fit_source);
    if (ok) fit_other_dtypes(&f, feeds);
    ok = ok && for_each_feed(&f, feeds, settle_source);
    sg_inference_free(f.unfed);
    return ok;
}
