#include "cli/inputs/fit/fit.h"

#include "cli/inputs/fit/fitter.h"

static bool fit_source(const fitter *f, source *s, size_t input) {
    sg_fact expected = expected_of(f, input);
    fit_chosen_dtype(f, s, input, expected.dtype);
    if (s->kind == FROM_IMAGES) return fit_images(f, s, &expected);
    if (s->kind == FROM_CSV) return fit_csv(f, s, &expected);
    return !f->by_rows || s->shape.rank > 0 || fail("%s holds a scalar, which has no rows", s->path);
}

static bool settle_source(const fitter *f, source *s, size_t input) {
    /* If several images made the job run by rows, a JSON input was opened whole before that was known. */
    if ((s->kind == FROM_JSON || !f->by_rows) && !load_source(s)) return false;
    const sg_fact *stated = f->stated_shapes[input];
    /* A stated shape says how images and CSV are laid out, however many there are. */
    bool any_rows = f->by_rows || s->image_count || s->csv;
    return !stated || agrees(stated, &s->shape, any_rows ? 0 : -1) ||
           fail("input '%s' has the shape %s, but --shape says %s", s->name,
                describe_shape(s->shape.rank, s->shape.dims).chars,
                describe_shape(stated->rank, stated->dims).chars);
}

static void prepare_tables(const fitter *f, source *const *feeds) {
    size_t from_files = 0;
    for (size_t i = 0; i < f->input_count; i++) from_files += is_from_file(feeds[i]);
    for (size_t i = 0; i < f->input_count; i++) {
        csv_table *table = feeds[i] ? feeds[i]->csv : NULL;
        if (!table) continue;
        table->fields[feeds[i]->part].elements.dtype = feeds[i]->dtype;
        table->has_partner = from_files > table->field_count;
    }
}

static bool for_each_feed(const fitter *f, source *const *feeds,
                          bool (*step)(const fitter *, source *, size_t)) {
    for (size_t i = 0; i < f->input_count; i++)
        if (is_from_file(feeds[i]) && !step(f, feeds[i], i)) return false;
    return true;
}

bool fit_sources(const sg_model *model, const job_options *options, bool by_rows, source_list *sources,
                 source **feeds) {
    if (!sources->count) return true;
    fitter f = make_fitter(model, options, by_rows);
    bool ok = assign_feeds(&f, sources, feeds) && for_each_feed(&f, feeds, fit_source);
    if (ok) fit_guessed_tables(&f, feeds);
    ok = ok && (by_rows || add_batch_axes(&f, feeds));
    if (ok) fit_other_dtypes(&f, feeds);
    if (ok) prepare_tables(&f, feeds);
    ok = ok && for_each_feed(&f, feeds, settle_source);
    release_fitter(&f);
    return ok;
}
