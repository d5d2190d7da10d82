/* From a CSV table's records to tensors. */
#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "formats/json/number.h"
#include "rows/csv/table.h"

/* ---- Cells ---- */

static bool has_letter(const char *text) {
    while (*text && !isalpha((unsigned char)*text)) text++;
    return *text;
}

static bool refuse(csv_table *t, const csv_cell *cell, const char *why) {
    return CSV_FAIL(&t->reader, "%s, line %" PRId64 ", column %td: '%.60s' %s%s", t->reader.path,
                    t->reader.line, cell - t->reader.cells + 1, cell->text, why,
                    t->may_be_header && !t->rows_read && has_letter(cell->text)
                        ? "; if the line is a header, pass --header yes"
                        : "");
}

/* Spreadsheets use semicolons exactly where the comma is the decimal mark. With another separator, "1,234" is
 * ambiguous. */
static bool settle_mark(csv_table *t, const csv_cell *cell, const char *mark) {
    if (strpbrk(mark + 1, ".,") || (t->decimal && *mark != t->decimal))
        return refuse(t, cell, "is not a number; digits must not be grouped");
    if (t->mark_seen && *mark != t->mark_seen)
        return refuse(t, cell, "has another decimal mark than the numbers before it");
    bool like_thousands = strspn(mark + 1, "0123456789") == 3 && !mark[4] && mark > cell->text &&
                          cell->text[*cell->text == '-'] != '0';
    if (*mark == ',' && like_thousands && !t->decimal && !t->mark_seen && t->reader.separator != ';')
        return refuse(t, cell,
                      t->note ? "is ambiguous: pass --decimal , if that is a decimal comma"
                              : "is ambiguous: write a decimal point");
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
    bool rounds = sg_dtype_is_float(dtype) && (!plain || mark || strpbrk(text, "eE"));
    double word = 0;
    if (!cell->length) return refuse(t, cell, "is empty; write nan for a missing value");
    if (!plain && !csv_read_word(text, &word)) return refuse(t, cell, "is not a number");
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

/* The usual cell, which needs none of those checks: a float32, spelled as in JSON. */
static bool read_plain_float(csv_table *t, const csv_cell *cell, float *value) {
    json_number number;
    const char *end = cell->text + cell->length;
    if (t->decimal == ',' || t->mark_seen == ',' || !number_scan(cell->text, end, &number) ||
        number.end != end)
        return false;
    *value = (float)number_to_double(&number);
    if (!memchr(cell->text, '.', cell->length))
        return number.exponent == 0 && number.digits <= 1 << FLT_MANT_DIG;
    if (!isfinite(*value)) return false;
    t->mark_seen = '.';
    return true;
}

/* ---- Rows ---- */

static bool append_field(csv_table *t, csv_field *field) {
    float *floats = field->elements.dtype == SG_FLOAT32 ? sg_tensor_data(field->row) : NULL;
    for (size_t i = 0; i < field->width; i++) {
        const csv_cell *cell = &t->reader.cells[t->chosen[field->first + i]];
        if (floats && read_plain_float(t, cell, &floats[i])) continue;
        if (!field->row)
            append_string(&field->elements, cell->text, cell->length);
        else if (!store_number(t, cell, field->row, (int64_t)i))
            return false;
    }
    if (field->row) append_tensor(&field->elements, field->row);
    return true;
}

static bool append_record(csv_table *t) {
    const csv_reader *r = &t->reader;
    if (r->count < t->columns || csv_filled_count(t) > t->columns)
        return CSV_FAIL(&t->reader,
                        "%s, line %" PRId64 ": it has %zu values, and not %zu; the first is '%.60s'", r->path,
                        r->line, csv_filled_count(t), t->columns, r->cells[0].text);
    for (size_t i = 0; i < t->field_count; i++)
        if (!append_field(t, &t->fields[i])) return false;
    return true;
}

/* The caller's padding supplies the empty strings. */
static bool accept_gap(csv_table *t, const csv_gap *gap) {
    if (!gap->has_cells && t->columns > 1)
        return CSV_FAIL(&t->reader,
                        "%s, line %" PRId64
                        ": it is blank, so the later rows may not line up with those of the "
                        "other input files; delete the line",
                        t->reader.path, gap->line);
    for (size_t i = 0; i < t->field_count; i++)
        if (t->fields[i].row)
            return CSV_FAIL(&t->reader,
                            "%s, line %" PRId64
                            ": the row is empty; write nan for a missing value, or delete the line",
                            t->reader.path, gap->line);
    return true;
}

/* A line of empty cells is a row. So is a blank line in a table of one column, or among rows that must line
 * up with another file. At the file's end neither is, since spreadsheets leave such lines there. */
static const csv_gap *next_gap(csv_table *t) {
    while (t->gaps_taken < t->gap_count) {
        const csv_gap *gap = &t->gaps[t->gaps_taken++];
        bool at_end = !t->reader.count;
        if (!at_end && (gap->has_cells || t->columns == 1 || (t->has_partner && t->rows_read))) return gap;
        if (t->noted_gap || (at_end ? !gap->has_cells : !t->rows_read)) continue;
        CSV_NOTE(t,
                 at_end ? "%s: from line %" PRId64 " on it is empty, and gives no rows"
                        : "%s: line %" PRId64 " is blank, and gives no row",
                 t->reader.path, gap->line);
        t->noted_gap = !at_end;
        if (at_end) t->gaps_taken = t->gap_count;
    }
    return NULL;
}

static bool prepare_fields(csv_table *t) {
    for (csv_field *field = t->fields; field < t->fields + t->field_count; field++) {
        t->text |= field->elements.dtype == SG_STRING;
        if (field->row || field->elements.dtype == SG_STRING) continue;
        if (!csv_check(&t->reader, sg_tensor_create(field->elements.dtype, 1,
                                                    &(int64_t){(int64_t)field->width}, &field->row)))
            return false;
    }
    return true;
}

static bool read_all_fields(csv_table *t, int64_t most, const csv_skipper *skipper) {
    if (!prepare_fields(t)) return false;
    for (t->rows_waiting = 0; t->rows_waiting < most; t->rows_read++) {
        if (!t->record_waits && !csv_next_record(t)) return false;
        const csv_gap *gap = next_gap(t);
        t->record_waits = gap || !t->reader.count;
        if (!gap && !t->reader.count)
            return t->rows_read || CSV_FAIL(&t->reader, "%s holds no rows", t->reader.path);
        bool good = gap ? accept_gap(t, gap) : append_record(t);
        if (!good && !(skipper && skipper->skips(skipper->context, t->rows_read, t->reader.error)))
            return false;
        sg_error_free(csv_take_error(t));
        t->rows_waiting++;
        for (size_t i = 0; (gap || !good) && i < t->field_count; i++)
            pad_elements(&t->fields[i].elements, (size_t)t->rows_waiting * t->fields[i].width);
    }
    return true;
}

sg_error *read_csv_rows(csv_table *table, size_t field, int64_t most, const csv_skipper *skipper,
                        sg_tensor **rows) {
    csv_field *f = &table->fields[field];
    *rows = NULL;
    if (!f->elements.count && !read_all_fields(table, most, skipper)) return csv_take_error(table);
    if (!f->elements.count && !f->elements.bytes.failed) return NULL;
    return take_elements(&f->elements, 2, (int64_t[]){table->rows_waiting, (int64_t)f->width}, rows);
}
