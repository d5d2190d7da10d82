#include "csv_table.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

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
        if (gap && t->width && !t->noted_gap) {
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

static bool find_column(csv_table *t, const char *name) {
    for (size_t i = 0; name && i < t->reader.count && !t->found_column; i++) {
        t->found_column = strcmp(t->reader.cells[i].text, name) == 0;
        if (t->found_column) t->first = i;
    }
    return t->found_column;
}

/* Titles, which have one cell, and then a header. Ends on the first row of data. */
static bool pass_heading(csv_table *t, const csv_request *request) {
    const csv_reader *r = &t->reader;
    csv_header stated = request->dialect.header;
    int64_t first_title = 0, second_title = 0;
    for (int titles = 0; r->count && stated != HEADER_ABSENT && titles < MOST_TITLE_LINES; titles++) {
        bool named = find_column(t, request->column), words = !t->text && !has_numbers(r);
        bool unnamed_first = !t->text && r->count > 1 && !r->cells[0].length;
        if (!named && words && filled_count(t) == 1 && !(stated == HEADER_PRESENT && r->count == 1)) {
            if (titles < 2) *(titles ? &second_title : &first_title) = r->line;
            if (!next_record(t)) return false;
            continue;
        }
        if (!named && !words && stated != HEADER_PRESENT && !(unnamed_first && counts_from_zero(r, 1))) break;
        t->columns = filled_count(t);
        if (unnamed_first && !named) {
            note("%s: the first column has no name, and is taken for an index", r->path);
            t->first = 1;
        }
        return next_record(t);
    }
    if (second_title && filled_count(t) <= 1)
        return fail("%s, line %" PRId64 ": it is not a number", r->path, second_title);
    if (first_title) note("%s: line %" PRId64 " is taken for a heading", r->path, first_title);
    if (stated == HEADER_UNSTATED && !t->text && r->count > 1 && counts_from_zero(r, 0))
        note("%s: line %" PRId64 " is taken for data; if it numbers the columns, pass --header yes", r->path,
             r->line);
    return true;
}

bool open_csv_table(csv_table *table, FILE *stream, const char *path, const csv_request *request) {
    *table = (csv_table){.text = request->text, .decimal = request->dialect.decimal};
    if (!csv_open(&table->reader, stream, path, request->dialect.separator) || !next_record(table) ||
        !pass_heading(table, request))
        return false;
    if (!table->reader.count) return fail("%s holds no rows", path);
    if (table->columns < filled_count(table) && table->columns <= 1) table->columns = filled_count(table);
    table->width = table->found_column ? 1 : table->columns - table->first;
    table->row_waits = true;
    return true;
}

void close_csv_table(csv_table *table) {
    csv_close(&table->reader);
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
        return fail("%s, line %" PRId64 ": it has %zu values, and not %zu", r->path, r->line, filled_count(t),
                    t->columns);
    for (size_t i = 0; i < t->width; i++) {
        const csv_cell *cell = &r->cells[t->first + i];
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
