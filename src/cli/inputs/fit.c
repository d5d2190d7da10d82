#include "cli/inputs/fit.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/inputs/fitter.h"
#include "cli/inputs/text/text.h"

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

static bool open_csv(source *s, const csv_request *request) {
    s->csv = allocate(1, sizeof *s->csv);
    return open_csv_table(s->csv, open_text_file(s->path), s->path, request);
}

/* The header of a CSV file without a name says which inputs it feeds, one column each. */
static bool split_by_column(const fitter *f, source_list *sources, size_t whole) {
    const char **names = allocate(f->input_count, sizeof *names);
    for (size_t i = 0; i < f->input_count; i++) names[i] = input_name(f, i);
    bool ok = open_csv(&sources->at[whole], &(csv_request){f->args->csv, names, f->input_count});
    csv_table *table = sources->at[whole].csv;
    for (size_t i = 0; ok && i < table->field_count && table->fields[i].name != SIZE_MAX; i++) {
        source *s = add_source(sources, FROM_CSV, names[table->fields[i].name], sources->at[whole].path);
        s->csv = table;
        s->part = i;
        s->borrows_reader = sources->at[whole].used = true;
    }
    if (ok && !sources->at[whole].used)
        note("no header in %s has the very name of an input", sources->at[whole].path);
    free(names);
    return ok;
}

static bool refuse_nameless(const fitter *f) {
    sg_inference *none;
    return check(sg_model_infer(f->model, &(sg_fact){.rank = SG_UNKNOWN}, 1, &none));
}

/* Zeros yield to a file. */
static void assign_zeros(const fitter *f, source *s, source **feeds) {
    size_t named = input_named(f, s->name);
    for (size_t i = 0; i < f->input_count; i++) {
        if (i != named && fnmatch(s->name, input_name(f, i), 0) != 0) continue;
        s->used = true;
        if (!is_from_file(feeds[i])) feeds[i] = s;
    }
}

static bool assign_file(const fitter *f, source *s, source **feeds) {
    size_t input = input_named(f, s->name);
    if (input == SIZE_MAX) return true;
    if (is_from_file(feeds[input]))
        return fail("input '%s' is given by both %s and %s", input_name(f, input), feeds[input]->path,
                    s->path);
    feeds[input] = s;
    s->used = true;
    free(s->name);
    s->name = format_text("%s", input_name(f, input));
    return true;
}

static bool assign_feeds(const fitter *f, source_list *sources, source **feeds) {
    for (size_t i = 0, given = sources->count; i < given && f->input_count != 1; i++) {
        if (sources->at[i].name) continue;
        if (sources->at[i].kind == FROM_CSV && !split_by_column(f, sources, i)) return false;
        if (!sources->at[i].used) return refuse_nameless(f);
    }
    for (source *s = sources->at; s < sources->at + sources->count; s++) {
        if (s->used) continue;
        if (s->kind == FROM_ZEROS)
            assign_zeros(f, s, feeds);
        else if (!assign_file(f, s, feeds))
            return false;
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
    if (!peek_image(s, f->args->skip_bad)) return false;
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
        note("%s has %dx%d pixels, which fit the model in no layout; --resize changes their number",
             s->images[s->next_image_at], own.height, own.width);
    else if (size.height && !f->args->preprocessing.resize.height &&
             (s->image_count > 1 || size.height != own.height || size.width != own.width))
        note("images are resized to the model's %dx%d", size.height, size.width);
    return true;
}

/* Its rows take the input's shape if the model knows that, and are flat otherwise. */
static bool fit_csv(const fitter *f, source *s, const sg_fact *expected) {
    const char *name = s->name;
    bool text = expected->dtype == SG_STRING;
    if (!s->csv && !open_csv(s, &(csv_request){f->args->csv, &name, text, text})) return false;
    int64_t width = (int64_t)s->csv->fields[s->part].width, expected_width = 1;
    s->shape = (shape){2, {SG_UNKNOWN, width}};
    for (int i = 1; i < expected->rank && expected_width > 0; i++)
        if (expected->dims[i] < 0 ||
            __builtin_mul_overflow(expected_width, expected->dims[i], &expected_width))
            expected_width = SG_UNKNOWN;
    s->shape_is_guessed = expected->rank <= 0 || expected_width != width;
    if (s->shape_is_guessed) return true;
    s->shape.rank = expected->rank;
    memcpy(s->shape.dims + 1, expected->dims + 1, (size_t)(expected->rank - 1) * sizeof *expected->dims);
    return true;
}

/* With `drop_axis`, a single column is a vector. */
static bool flat_rows_fit(const fitter *f, source *const *tables, size_t count, bool drop_axis) {
    static const int64_t tried_rows[] = {1, SG_UNKNOWN};
    sg_fact *facts = allocate(count, sizeof *facts);
    int64_t(*dims)[2] = allocate(count, sizeof *dims);
    bool fit = false;
    for (size_t t = 0; t < COUNT_OF(tried_rows) && !fit; t++) {
        for (size_t i = 0; i < count; i++) {
            dims[i][0] = tried_rows[t];
            dims[i][1] = tables[i]->shape.dims[1];
            facts[i] =
                (sg_fact){tables[i]->name, SG_DTYPE_UNKNOWN, drop_axis && dims[i][1] == 1 ? 1 : 2, dims[i]};
        }
        sg_inference *inference;
        fit = succeeds(sg_model_infer(f->model, facts, count, &inference));
        sg_inference_free(inference);
    }
    free(facts);
    free(dims);
    return fit;
}

/* Inputs are mostly alike, so inference is asked about them all at once, and then about halves. */
static void fit_flat_rows(const fitter *f, source *const *tables, size_t count) {
    if (flat_rows_fit(f, tables, count, false)) return;
    if (!flat_rows_fit(f, tables, 1, false) && flat_rows_fit(f, tables, count, true)) {
        for (size_t i = 0; i < count; i++)
            if (tables[i]->shape.dims[1] == 1) tables[i]->shape.rank = 1;
    } else if (count == 1) {
        note("%s has rows of %" PRId64 " values, which do not fit the model; --columns chooses among them",
             tables[0]->path, tables[0]->shape.dims[1]);
    } else {
        fit_flat_rows(f, tables, count / 2);
        fit_flat_rows(f, tables + count / 2, count - count / 2);
    }
}

static void fit_guessed_tables(const fitter *f, source *const *feeds) {
    source **tables = allocate(f->input_count, sizeof *tables);
    size_t count = 0;
    for (size_t i = 0; i < f->input_count; i++)
        if (feeds[i] && feeds[i]->shape_is_guessed) tables[count++] = feeds[i];
    if (count) fit_flat_rows(f, tables, count);
    free(tables);
}

/* ---- Dtypes ---- */

/* An MXNet graph is mostly untyped. A placeholder has one dtype. */
static bool could_keep_dtype(const fitter *f, const source *s) {
    return strcmp(sg_model_dialect(f->model), "mxnet") == 0 &&
           accepts(f, (sg_fact){s->name, s->dtype, SG_UNKNOWN});
}

static void convert_to(const fitter *f, source *s, sg_dtype dtype) {
    if (dtype == s->dtype || dtype == SG_DTYPE_UNKNOWN || dtype == SG_STRING || s->dtype == SG_STRING) return;
    enum { MOST_INPUTS_FOR_HINTS = 16 }; /* each takes an inference */
    note("input '%s' is converted from %s to %s%s", s->name, sg_dtype_name(s->dtype), sg_dtype_name(dtype),
         f->input_count <= MOST_INPUTS_FOR_HINTS && could_keep_dtype(f, s) ? "; --dtype would keep it" : "");
    s->dtype = dtype;
}

/* Text has no dtype, and float64 and int64 are what NumPy gives when nobody chooses. */
static bool has_chosen_dtype(const fitter *f, const source *s, size_t input) {
    return f->stated_dtypes[input] ||
           (s->dtype != SG_DTYPE_UNKNOWN && s->dtype != SG_FLOAT64 && s->dtype != SG_INT64);
}

static void fit_chosen_dtype(const fitter *f, source *s, size_t input, sg_dtype expected) {
    const sg_fact *stated = f->stated_dtypes[input];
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
    if (s->kind == FROM_CSV) return fit_csv(f, s, &expected);
    return !f->by_rows || s->shape.rank > 0 || fail("%s holds a scalar, which has no rows", s->path);
}

static bool settle_source(const fitter *f, source *s, size_t input) {
    /* Beside several images, JSON has been opened whole before it was known to be taken by rows. */
    if ((s->kind == FROM_JSON || !f->by_rows) && !load_source(s)) return false;
    const sg_fact *stated = f->stated_shapes[input];
    /* A stated shape says how images and CSV are laid out, however many there are. */
    bool any_rows = f->by_rows || s->image_count || s->csv;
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
    fitter f = make_fitter(model, args, by_rows);
    bool ok = assign_feeds(&f, sources, feeds) && for_each_feed(&f, feeds, fit_source);
    if (ok) fit_guessed_tables(&f, feeds);
    ok = ok && (by_rows || add_batch_axes(&f, feeds));
    if (ok) fit_other_dtypes(&f, feeds);
    for (size_t i = 0; ok && i < f.input_count; i++)
        if (feeds[i] && feeds[i]->csv) feeds[i]->csv->fields[feeds[i]->part].elements.dtype = feeds[i]->dtype;
    ok = ok && for_each_feed(&f, feeds, settle_source);
    release_fitter(&f);
    return ok;
}
