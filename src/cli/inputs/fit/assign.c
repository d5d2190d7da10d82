/* Decides which source feeds which input. */
#include <fnmatch.h>
#include <stdlib.h>

#include "cli/inputs/fit/fitter.h"

/* The header of a CSV file without a name says which inputs it feeds, one column each. */
static bool split_by_column(const fitter *f, source_list *sources, size_t whole) {
    const char **names = allocate(f->input_count, sizeof *names);
    for (size_t i = 0; i < f->input_count; i++) names[i] = input_name(f, i);
    bool ok = open_csv(&sources->at[whole], &(csv_request){f->options->inputs.csv, names, f->input_count});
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

/* An input that a file feeds keeps that file. */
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

bool assign_feeds(const fitter *f, source_list *sources, source **feeds) {
    for (size_t i = 0, given = sources->count; i < given && f->input_count != 1; i++) {
        if (sources->at[i].name) continue;
        if (sources->at[i].kind == FROM_CSV && !split_by_column(f, sources, i)) return false;
        if (!sources->at[i].used) return check(conflict_in(f, &(sg_fact){.rank = SG_UNKNOWN}, 1));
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
