#include "csv_table.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/nearest.h"

enum { MOST_TITLE_LINES = 20 };

static bool is_empty(const csv_table *t, const csv_cell *cell) {
    return !cell->length && !(t->text && cell->quoted);
}

/* Spreadsheets leave empty cells at a row's end. */
static size_t filled_count(const csv_table *t) {
    size_t count = t->reader.count;
    while (count && is_empty(t, &t->reader.cells[count - 1])) count--;
    return count;
}

static bool is_comment(const csv_table *t) {
    const csv_cell *first = t->reader.cells;
    return !t->text && *first->text == '#' && !first->quoted && !strpbrk(first->text, "!?") &&
           strcmp(first->text, "#N/A") != 0; /* and not an error in a spreadsheet, such as #DIV/0! */
}

/* Passes over empty lines and comments. */
static bool next_record(csv_table *t) {
    for (int64_t gap = 0;;) {
        if (!csv_next(&t->reader)) return false;
        if (!t->reader.count) return true;
        if (!filled_count(t) && !gap) gap = t->reader.line;
        if (!filled_count(t) || is_comment(t)) continue;
        if (gap && t->in_data && !t->noted_gap) {
            note("%s: line %" PRId64 " is empty, and gives no row", t->reader.path, gap);
            t->noted_gap = true;
        }
        return true;
    }
}

/* ---- Where the data starts ---- */

static bool read_word(const char *text, double *value) {
    static const struct {
        const char *word;
        double value;
    } words[] = {{"true", 1}, {"false", 0}, {"nan", NAN}, {"inf", INFINITY}, {"infinity", INFINITY}};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text + (*text == '-' || *text == '+'), words[i].word) != 0) continue;
        *value = *text == '-' ? -words[i].value : words[i].value;
        return true;
    }
    return false;
}

/* Also in a spelling that will be refused, such as "12%" or "$3": such a line is no header. */
static bool looks_numeric(const char *text) {
    double ignored;
    bool digits = false;
    for (const char *c = text; *c; c++) {
        if (isalpha((unsigned char)*c) && !(digits && tolower(*c) == 'e')) return read_word(text, &ignored);
        digits |= isdigit((unsigned char)*c) != 0;
    }
    return digits;
}

static bool has_numbers(const csv_reader *r) {
    for (size_t i = 0; i < r->count; i++)
        if (looks_numeric(r->cells[i].text)) return true;
    return false;
}

/* As pandas names the columns of a bare array. */
static bool counts_from_zero(const csv_reader *r, size_t first) {
    for (size_t i = first; i < r->count; i++) {
        char number[24];
        snprintf(number, sizeof number, "%zu", i - first);
        if (strcmp(r->cells[i].text, number) != 0) return false;
    }
    return r->count > first;
}

static void choose_range(csv_table *t, size_t first, size_t end) {
    t->chosen = reallocate(t->chosen, t->width + (end - first) + 1, sizeof *t->chosen);
    while (first < end) t->chosen[t->width++] = first++;
}

static bool choose_by_name(csv_table *t, const char *name, int (*compare)(const char *, const char *)) {
    for (size_t i = 0; name && i < t->reader.count; i++) {
        if (compare(t->reader.cells[i].text, name) != 0) continue;
        choose_range(t, i, i + 1);
        return true;
    }
    return false;
}

/* "4", "4-9", or "4-" for all from there. */
static bool choose_by_number(csv_table *t, const char *item) {
    char *end;
    size_t first = strtoull(item, &end, 10), last = first;
    if (*end == '-') last = *++end ? strtoull(end, &end, 10) : t->columns;
    if (*end || first < 1 || first > last || last > t->columns) return false;
    choose_range(t, first - 1, last);
    return true;
}

/* On the header, or without one on the first row. */
static bool choose_listed(csv_table *t, const char *list, bool on_header) {
    char *items = format_text("%s", list), *item = NULL;
    bool ok = true;
    for (char *rest = items; ok && rest;) {
        item = strsep(&rest, ",");
        ok = choose_by_number(t, item) ||
             (on_header && (choose_by_name(t, item, strcmp) || choose_by_name(t, item, strcasecmp)));
    }
    if (!ok) {
        sg_nearest nearest = {item};
        for (size_t i = 0; on_header && i < t->reader.count; i++)
            sg_nearest_offer(&nearest, t->reader.cells[i].text);
        fail("%s has no column '%s' among its %zu%s", t->reader.path, item, t->columns,
             sg_nearest_hint(&nearest).chars);
    }
    free(items);
    return ok;
}

static bool choose_columns(csv_table *t, const csv_request *request, bool on_header) {
    t->columns = filled_count(t);
    if (t->found_column) return true;
    if (request->dialect.columns) return choose_listed(t, request->dialect.columns, on_header);
    bool indexed = on_header && !t->text && t->columns > 1 && !t->reader.cells[0].length;
    if (indexed) note("%s: the first column has no name, and is taken for an index", t->reader.path);
    choose_range(t, indexed, t->columns);
    return true;
}

static bool is_header(csv_table *t, const csv_request *request) {
    const csv_reader *r = &t->reader;
    const char *listed = request->dialect.columns;
    if (!listed) t->found_column = choose_by_name(t, request->column, strcmp);
    if (t->found_column || request->dialect.header == HEADER_PRESENT) return true;
    if (listed && listed[strspn(listed, "0123456789,-")]) return true;
    return !t->text && (!has_numbers(r) || (!r->cells[0].length && counts_from_zero(r, 1)));
}

/* Titles, which have one cell, and then a header. Ends on the first row of data. */
static bool pass_heading(csv_table *t, const csv_request *request) {
    const csv_reader *r = &t->reader;
    csv_header stated = request->dialect.header;
    int64_t titles[MOST_TITLE_LINES] = {0};
    for (int i = 0; r->count && stated != HEADER_ABSENT && i < MOST_TITLE_LINES; i++) {
        if (t->text || has_numbers(r) || filled_count(t) > 1 || (stated == HEADER_PRESENT && r->count == 1))
            break;
        titles[i] = r->line;
        if (!next_record(t)) return false;
    }
    if (!r->count) return true;
    if (titles[1] && filled_count(t) == 1)
        return fail("%s, line %" PRId64 ": it is not a number", r->path, titles[1]);
    if (stated != HEADER_ABSENT && is_header(t, request))
        return choose_columns(t, request, true) && next_record(t);
    if (titles[0]) note("%s: line %" PRId64 " is taken for a heading", r->path, titles[0]);
    if (stated == HEADER_UNSTATED && !t->text && r->count > 1 && counts_from_zero(r, 0))
        note("%s: line %" PRId64 " is taken for data; if it numbers the columns, pass --header yes", r->path,
             r->line);
    return choose_columns(t, request, false);
}

bool open_csv_table(csv_table *table, FILE *stream, const char *path, const csv_request *request) {
    *table = (csv_table){.text = request->text, .decimal = request->dialect.decimal};
    if (!csv_open(&table->reader, stream, path, request->dialect.separator) || !next_record(table) ||
        !pass_heading(table, request))
        return false;
    table->row_waits = table->in_data = true;
    return table->reader.count || fail("%s holds no rows", path);
}

void close_csv_table(csv_table *table) {
    csv_close(&table->reader);
    free(table->chosen);
}

/* ---- Cells ---- */

static bool refuse(const csv_table *t, const csv_cell *cell, const char *why) {
    return fail("%s, line %" PRId64 ", column %td: '%.60s' %s", t->reader.path, t->reader.line,
                cell - t->reader.cells + 1, cell->text, why);
}

/* Semicolons separate cells just where a comma is the decimal mark. Elsewhere "1,234" could be either. */
static bool settle_mark(csv_table *t, const csv_cell *cell, const char *mark) {
    if (strpbrk(mark + 1, ".,") || (t->decimal && *mark != t->decimal))
        return refuse(t, cell, "is not a number; digits must not be grouped");
    if (t->mark_seen && *mark != t->mark_seen)
        return refuse(t, cell, "has another decimal mark than the numbers before it");
    bool like_thousands = strspn(mark + 1, "0123456789") == 3 && !mark[4] && mark > cell->text &&
                          cell->text[*cell->text == '-'] != '0';
    if (*mark == ',' && like_thousands && !t->decimal && !t->mark_seen && t->reader.separator != ';')
        return refuse(t, cell, "is ambiguous: pass --decimal , if that is a decimal comma");
    t->mark_seen = *mark;
    return true;
}

/* A long double holds every 64-bit integer. */
static bool store_exactly(long double value, sg_tensor *tensor, int64_t index) {
    sg_dtype dtype = sg_tensor_dtype(tensor);
    if (dtype == SG_INT64 || dtype == SG_UINT64) {
        long double low = dtype == SG_INT64 ? -0x1p63L : 0;
        if (!(value >= low && value < low + 0x1p64L) || value != truncl(value)) return false;
        ((uint64_t *)sg_tensor_data(tensor))[index] = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
        return true;
    }
    sg_tensor_set(tensor, index, (double)value);
    return sg_tensor_get(tensor, index) == value;
}

static bool store_number(csv_table *t, const csv_cell *cell, sg_tensor *row, int64_t index) {
    char *text = cell->text, *end = text + cell->length, *mark = strpbrk(text, ".,");
    sg_dtype dtype = sg_tensor_dtype(row);
    bool plain = strspn(text, "+-.,0123456789eE") == cell->length;
    bool rounds = is_real(dtype) && (!plain || mark || strpbrk(text, "eE"));
    double word = 0;
    if (!cell->length) return refuse(t, cell, "is empty; write nan for a missing value");
    if (!plain && !read_word(text, &word)) return refuse(t, cell, "is not a number");
    if (mark && !settle_mark(t, cell, mark)) return false;
    if (mark) *mark = '.';
    long double value = !plain ? word : rounds ? strtod(text, &end) : strtold(text, &end);
    if (mark) *mark = t->mark_seen;
    if (*end) return refuse(t, cell, "is not a number");
    if (store_exactly(value, row, index) || (rounds && (!plain || isfinite(sg_tensor_get(row, index)))))
        return true;
    char why[64];
    snprintf(why, sizeof why, "would change as %s", sg_dtype_name(dtype));
    return refuse(t, cell, why);
}

/* ---- Rows ---- */

/* Numbers in their dtype, or strings end to end. */
typedef struct gathered {
    char *bytes;
    size_t size, capacity;
    size_t *lengths, count, length_capacity;
} gathered;

static void gather_bytes(gathered *g, const void *bytes, size_t size) {
    if (g->size + size >= g->capacity)
        g->bytes = reallocate(g->bytes, g->capacity = 2 * (g->size + size) + 1, 1);
    memcpy(g->bytes + g->size, bytes, size);
    g->size += size;
}

static void gather_string(gathered *g, const csv_cell *cell) {
    if (g->count == g->length_capacity)
        g->lengths = reallocate(g->lengths, g->length_capacity = 2 * g->count + 1, sizeof *g->lengths);
    g->lengths[g->count++] = cell->length;
    gather_bytes(g, cell->text, cell->length);
}

/* `row` is NULL for strings. */
static bool gather_row(csv_table *t, sg_tensor *row, gathered *g) {
    const csv_reader *r = &t->reader;
    if (r->count < t->columns || filled_count(t) > t->columns)
        return fail("%s, line %" PRId64 ": it has %zu values, and not %zu; the first is '%.60s'", r->path,
                    r->line, filled_count(t), t->columns, r->cells[0].text);
    for (size_t i = 0; i < t->width; i++) {
        const csv_cell *cell = &r->cells[t->chosen[i]];
        if (!row)
            gather_string(g, cell);
        else if (!store_number(t, cell, row, (int64_t)i))
            return false;
    }
    if (row) gather_bytes(g, sg_tensor_data(row), sg_tensor_bytes(row));
    return true;
}

static bool make_tensor(const gathered *g, sg_dtype dtype, const int64_t *dims, sg_tensor **tensor) {
    if (dtype != SG_STRING) {
        if (!check(sg_tensor_create(dtype, 2, dims, tensor))) return false;
        if (g->size) memcpy(sg_tensor_data(*tensor), g->bytes, g->size);
        return true;
    }
    const char **strings = allocate(g->count, sizeof *strings);
    for (size_t i = 0, at = 0; i < g->count; at += g->lengths[i++]) strings[i] = g->bytes + at;
    bool ok = check(sg_tensor_create_strings(2, dims, strings, g->lengths, tensor));
    free(strings);
    return ok;
}

bool read_csv_rows(csv_table *table, int64_t most, sg_dtype dtype, sg_tensor **rows) {
    int64_t dims[] = {0, (int64_t)table->width};
    sg_tensor *row = *rows = NULL;
    gathered g = {0};
    bool ok = dtype == SG_STRING || check(sg_tensor_create(dtype, 1, &dims[1], &row));
    for (; ok && dims[0] < most; dims[0]++) {
        ok = table->row_waits || next_record(table);
        table->row_waits = false;
        if (!ok || !table->reader.count) break;
        ok = gather_row(table, row, &g);
    }
    if (ok && dims[0]) ok = make_tensor(&g, dtype, dims, rows);
    sg_tensor_free(row);
    free(g.bytes);
    free(g.lengths);
    return ok;
}
