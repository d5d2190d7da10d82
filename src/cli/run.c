#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "job.h"
#include "outputs/csv_writer.h"
#include "outputs/progress.h"
#include "outputs/spool.h"

enum { DEFAULT_TOP = 5 };

typedef struct running {
    job job;
    sg_session *session;
    results results;
    sg_tensor_file *expected;
    const char *csv_path, *tensor_path; /* where the outputs go; each may be NULL */
    csv_writer csv;
    spool *spools; /* by output, if those of all batches are needed at once */
} running;

static bool run_once(running *r) {
    if (!check(sg_session_run(r->session, r->job.inputs, r->job.input_count, NULL, 0, NULL))) return false;
    for (size_t i = 0; i < r->results.count; i++) r->results.tensors[i] = sg_session_output(r->session, i);
    return true;
}

/* The first dimension if all outputs share it; otherwise they make one row together. */
static int64_t rows_of(const results *r) {
    int64_t rows = r->count && sg_tensor_rank(r->tensors[0]) ? sg_tensor_dims(r->tensors[0])[0] : 1;
    for (size_t i = 0; i < r->count; i++)
        if (!sg_tensor_rank(r->tensors[i]) || sg_tensor_dims(r->tensors[i])[0] != rows) return 1;
    return r->ranking.file_count ? 1 : rows;
}

static bool run_whole(running *r) {
    if (!gather_inputs(&r->job, r->job.args->random_inputs) || !run_once(r)) return false;
    int64_t rows = rows_of(&r->results);
    return !r->csv_path || write_csv_rows(&r->csv, &r->results, rows, rows);
}

/* ---- By batches ---- */

static double share_done(const job *j) {
    for (size_t i = 0; i < j->input_count; i++) {
        const source *s = j->feeds[i];
        struct stat status;
        if (!is_from_file(s)) continue;
        if (s->kind != FROM_CSV)
            return (double)s->rows_taken /
                   (s->image_count ? (double)s->image_count : (double)s->shape.dims[0]);
        if (stat(s->path, &status) != 0 || !S_ISREG(status.st_mode)) continue;
        double share = (double)csv_bytes_read(&s->csv.reader) / (double)status.st_size;
        return share < 1 ? share : 1;
    }
    return -1;
}

static bool run_batch(running *r, int64_t rows) {
    const job *j = &r->job;
    if (!run_once(r)) return false;
    for (size_t i = 0; r->spools && i < r->results.count; i++)
        if (!spool_rows(&r->spools[i], r->results.names[i], r->results.tensors[i], rows,
                        j->outputs_lack_rows))
            return false;
    return !r->csv_path || write_csv_rows(&r->csv, &r->results, j->batch_is_fixed ? j->batch : rows, rows);
}

static bool run_batches(running *r) {
    const arguments *args = r->job.args;
    if (!args->batch || args->json || r->tensor_path || r->expected)
        r->spools = allocate(r->results.count, sizeof *r->spools);
    progress bar = begin_progress(!r->csv.on_terminal);
    int64_t done = 0;
    for (int64_t rows;; done += rows) {
        if (!gather_batch(&r->job, args->random_inputs, &rows)) return false;
        if (!rows) break;
        if (!run_batch(r, rows)) return false;
        show_progress(&bar, done + rows, share_done(&r->job));
    }
    clear_status();
    if (!done) return fail("the inputs hold no rows");
    for (size_t i = 0; r->spools && i < r->results.count; i++) {
        if (!finish_spool(&r->spools[i])) return false;
        r->results.tensors[i] = r->spools[i].whole;
    }
    return true;
}

/* ---- Before and after ---- */

static bool prepare_outputs(running *r) {
    const arguments *args = r->job.args;
    r->results = begin_results(r->job.model);
    ranking_style *style = &r->results.ranking;
    style->top = args->top || !args->labels ? args->top : DEFAULT_TOP;
    for (size_t i = 0; i < r->job.input_count && !style->file_count; i++) {
        style->files = r->job.feeds[i] ? r->job.feeds[i]->images : NULL;
        style->file_count = style->files ? r->job.feeds[i]->image_count : 0;
    }
    if (args->save && fnmatch("@(*.csv|-)", args->save, FNM_CASEFOLD | FNM_EXTMATCH) == 0)
        r->csv_path = args->save;
    else if (args->batch && !args->save && !args->json && !args->expect)
        r->csv_path = "-";
    else
        r->tensor_path = args->save;
    return (!args->expect || check(sg_tensor_file_read(args->expect, &r->expected))) &&
           (!args->labels || read_labels(args->labels, &style->labels)) &&
           (!r->csv_path || open_csv_writer(&r->csv, r->csv_path));
}

static bool hand_over(running *r) {
    const arguments *args = r->job.args;
    results *all = &r->results;
    const char *const *names = (const char *const *)all->names;
    bool prints = r->csv.file.stream != stdout && (!r->job.batch || r->spools);
    if (!close_csv_writer(&r->csv, true) ||
        (r->tensor_path && !check(sg_tensor_file_write(r->tensor_path, names, all->tensors, all->count))))
        return false;
    bool matches = !r->expected || compare_outputs(names, all->tensors, all->count, r->expected,
                                                   args->tolerance, all->deviations);
    if (prints) (args->json ? write_results_json : print_results)(all);
    return matches || fail("the outputs differ from %s", args->expect);
}

bool command_run(const arguments *args) {
    running r = {0};
    bool ok = open_job(&r.job, args, true) && prepare_outputs(&r) && open_session(&r.job, &r.session) &&
              (r.job.batch ? run_batches(&r) : run_whole(&r)) && hand_over(&r);
    close_csv_writer(&r.csv, false);
    for (size_t i = 0; r.spools && i < r.results.count; i++) release_spool(&r.spools[i]);
    free(r.spools);
    release_labels(&r.results.ranking.labels);
    release_results(&r.results);
    sg_tensor_file_free(r.expected);
    sg_session_free(r.session);
    close_job(&r.job);
    return ok;
}
