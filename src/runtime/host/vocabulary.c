#include "runtime/host/vocabulary.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

static const char separators[] = "/\\";

/* The longest suffix of the path that is relative and has no "..". */
static const char *descending_end(const char *path) {
    const char *end = path;
    for (const char *at = path;; at++) {
        size_t length = strcspn(at, separators);
        bool climbs = length == 0 || (length == 2 && at[0] == '.' && at[1] == '.');
        at += length;
        if (climbs) end = at + (*at != '\0');
        if (!*at) return end;
    }
}

sg_error *sg_vocabulary_open(sg_folder *folder, const char *path, sg_contents *file) {
    const char *end = descending_end(path);
    if (!*end || strlen(path) >= PATH_MAX) return sg_fail(SG_ERR_INVALID, "'%.200s' is no file's name", path);
    for (;;) {
        if (sg_folder_has(folder, end)) return sg_folder_read(folder, end, file);
        size_t step = strcspn(end, separators);
        if (!end[step]) break;
        end += step + 1;
    }
    sg_text asset = {0};
    sg_text_add(&asset, "assets/%s", end);
    sg_error *error = sg_text_error(&asset);
    if (!error)
        error = sg_folder_has(folder, asset.chars)
                    ? sg_folder_read(folder, asset.chars, file)
                    : sg_fail(SG_ERR_IO,
                              "the file '%s' is not inside the model's folder: put it there as '%s' or '%s'",
                              path, end, asset.chars);
    sg_text_release(&asset);
    return error;
}

typedef struct span {
    const char *begin, *end;
} span;

typedef struct parser {
    const sg_text_file_attrs *attrs;
    locale_t plain;
    sg_text line, number;
    int64_t index; /* of the line */
} parser;

/* As in TensorFlow, carriage returns vanish wherever they stand. */
static sg_error *take_line(span *rest, sg_text *line) {
    const char *newline = memchr(rest->begin, '\n', (size_t)(rest->end - rest->begin));
    const char *end = newline ? newline : rest->end;
    line->length = 0;
    for (const char *at = rest->begin; at <= end;) {
        const char *stop = memchr(at, '\r', (size_t)(end - at));
        sg_text_append(line, at, (size_t)((stop ? stop : end) - at));
        if (!stop) break;
        at = stop + 1;
    }
    rest->begin = newline ? newline + 1 : end;
    return sg_text_error(line);
}

static int64_t count_lines(span text) {
    int64_t count = 0;
    for (const char *at;
         text.begin < text.end && (at = memchr(text.begin, '\n', (size_t)(text.end - text.begin))); count++)
        text.begin = at + 1;
    while (text.begin < text.end && *text.begin == '\r') text.begin++;
    return count + (text.begin < text.end);
}

static sg_error *find_column(const parser *p, int64_t column, span *field) {
    *field = (span){p->line.chars, p->line.chars + p->line.length};
    for (int64_t passed = 0; column >= 0; passed++) {
        const char *stop = memchr(field->begin, p->attrs->delimiter[0], (size_t)(field->end - field->begin));
        if (passed == column) {
            if (stop) field->end = stop;
            break;
        }
        if (!stop)
            return sg_fail(SG_ERR_INVALID, "it has %" PRId64 " column%s, so none with the index %" PRId64,
                           passed + 1, passed ? "s" : "", column);
        field->begin = stop + 1;
    }
    return NULL;
}

static sg_error *parse_number(parser *p, span field, sg_dtype dtype, sg_number *number) {
    p->number.length = 0;
    sg_text_append(&p->number, field.begin, (size_t)(field.end - field.begin));
    SG_TRY(sg_text_error(&p->number));
    const char *text = p->number.chars;
    char *end;
    errno = 0;
    if (!sg_dtype_is_float(dtype))
        number->integer = strtoll_l(text, &end, 10, p->plain);
    else
        number->real = dtype == SG_FLOAT32 ? strtof_l(text, &end, p->plain) : strtod_l(text, &end, p->plain);
    bool fits = sg_dtype_is_float(dtype) ||
                (!errno && sg_number_cast(*number, SG_INT64, dtype).integer == number->integer);
    if (fits && end > text && end + strspn(end, " \t") == text + p->number.length) return NULL;
    return sg_fail(SG_ERR_INVALID, "'%.40s' is no %s", text, sg_dtype_name(dtype));
}

static sg_error *store_field(parser *p, int64_t column, sg_tensor *tensor) {
    sg_dtype dtype = tensor->type.dtype;
    sg_number number = {.integer = (int64_t)((uint64_t)p->index + (uint64_t)p->attrs->offset)};
    if (column != SG_LINE_NUMBER) {
        span field;
        SG_TRY(find_column(p, column, &field));
        if (dtype == SG_STRING)
            return sg_tensor_set_string(tensor, p->index, field.begin, (size_t)(field.end - field.begin));
        SG_TRY(parse_number(p, field, dtype, &number));
        /* TensorFlow adds the offset to a column of int32, and to no other. */
        if (dtype == SG_INT32)
            number.integer = (int64_t)((uint64_t)number.integer + (uint64_t)p->attrs->offset);
    }
    sg_number_store(dtype, tensor->data, p->index, number);
    return NULL;
}

static sg_error *parse_line(parser *p, span *rest, sg_tensor *keys, sg_tensor *values) {
    SG_TRY(take_line(rest, &p->line));
    if (p->line.length == 0) return sg_fail(SG_ERR_INVALID, "it is empty");
    SG_TRY(store_field(p, p->attrs->key_index, keys));
    return store_field(p, p->attrs->value_index, values);
}

sg_error *sg_vocabulary_parse(const sg_contents *file, const sg_text_file_attrs *attrs,
                              const sg_table_facts *table, sg_tensor **keys, sg_tensor **values) {
    span rest = {file->bytes, (const char *)file->bytes + file->size};
    int64_t lines = count_lines(rest), count = attrs->vocab_size < 0 ? lines : attrs->vocab_size;
    *keys = *values = NULL;
    if (count > lines)
        return sg_fail(SG_ERR_INVALID, "%s has %" PRId64 " lines, but vocab_size is %" PRId64, file->name,
                       lines, count);
    SG_TRY(sg_tensor_allocate(&(sg_type){table->key.dtype, SG_SHAPE(count)}, keys));
    SG_TRY(sg_tensor_allocate(&(sg_type){table->value.dtype, SG_SHAPE(count)}, values));
    parser p = {attrs, newlocale(LC_ALL_MASK, "C", (locale_t)0)};
    if (!p.plain) return sg_out_of_memory();
    sg_error *error = NULL;
    for (; !error && p.index < count; p.index++)
        error = sg_error_context(parse_line(&p, &rest, *keys, *values), "%s, line %" PRId64, file->name,
                                 p.index + 1);
    freelocale(p.plain);
    sg_text_release(&p.line);
    sg_text_release(&p.number);
    return error;
}
