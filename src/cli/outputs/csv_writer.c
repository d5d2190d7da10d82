#include "csv_writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool open_csv_writer(csv_writer *writer, const char *path) {
    *writer = (csv_writer){0};
    if (!open_output(&writer->file, path)) return false;
    writer->on_terminal = isatty(fileno(writer->file.stream));
    return true;
}

static void put_bytes(csv_writer *w, const char *bytes, size_t length) {
    FILE *stream = w->file.stream;
    bool quoted = !length || *bytes == ' ' || bytes[length - 1] == ' ';
    for (size_t i = 0; i < length; i++)
        quoted |= bytes[i] == ',' || bytes[i] == '"' || bytes[i] == '\n' || bytes[i] == '\r';
    if (w->line_begun) putc(',', stream);
    w->line_begun = true;
    if (quoted) putc('"', stream);
    for (size_t part; length; bytes += part, length -= part) {
        const char *quote = memchr(bytes, '"', length);
        part = quote ? (size_t)(quote + 1 - bytes) : length;
        if (w->on_terminal)
            print_bytes(stream, bytes, part);
        else
            fwrite(bytes, 1, part, stream);
        if (quote) putc('"', stream);
    }
    if (quoted) putc('"', stream);
}

static void put_text(csv_writer *w, const char *text) {
    put_bytes(w, text, strlen(text));
}

/* Frees the text. */
static void put_made(csv_writer *w, char *text) {
    put_text(w, text);
    free(text);
}

static void end_line(csv_writer *w) {
    putc('\n', w->file.stream);
    w->line_begun = false;
}

static void write_header(csv_writer *w, const results *r) {
    const ranking_style *style = &r->ranking;
    if (style->file_count) put_text(w, "file");
    for (size_t o = 0; o < r->count; o++) {
        const char *name = r->names[o];
        bool by_rank = is_ranked(style, r->tensors[o]);
        if (by_rank) check_label_count(&style->labels, w->widths[o]);
        for (int64_t i = 0; i < w->widths[o] && (!by_rank || i < style->top); i++) {
            if (!by_rank) {
                put_made(w,
                         w->widths[o] == 1 ? format_text("%s", name) : format_text("%s_%" PRId64, name, i));
                continue;
            }
            put_made(w, format_text("%s_top%" PRId64 "_index", name, i + 1));
            if (style->labels.text) put_made(w, format_text("%s_top%" PRId64 "_label", name, i + 1));
            put_made(w, format_text("%s_top%" PRId64 "_value", name, i + 1));
        }
    }
    end_line(w);
}

static void write_ranking(csv_writer *w, const sg_tensor *tensor, int64_t first, int64_t width,
                          const ranking_style *style) {
    ranked *row = allocate((size_t)width, sizeof *row);
    rank_row(tensor, first, width, row);
    for (int64_t i = 0; i < width && i < style->top; i++) {
        const char *label = label_of(&style->labels, row[i].index);
        put_made(w, format_text("%" PRId64, row[i].index));
        if (style->labels.text) put_text(w, label ? label : "");
        put_text(w, describe_element(tensor, first + row[i].index).chars);
    }
    free(row);
}

static void write_values(csv_writer *w, const sg_tensor *tensor, int64_t first, int64_t width) {
    for (int64_t at = first; at < first + width; at++) {
        if (sg_tensor_dtype(tensor) != SG_STRING) {
            put_text(w, describe_element(tensor, at).chars);
            continue;
        }
        size_t length = 0;
        const char *bytes = sg_tensor_string(tensor, at, &length);
        put_bytes(w, bytes, length);
    }
}

bool write_csv_rows(csv_writer *writer, const results *r, int64_t held, int64_t rows) {
    bool first = !writer->widths;
    if (first) writer->widths = allocate(r->count, sizeof *writer->widths);
    for (size_t o = 0; o < r->count; o++) {
        int64_t width = held ? sg_tensor_count(r->tensors[o]) / held : 0;
        if (!first && width != writer->widths[o])
            return fail("'%s' has %" PRId64 " values for row %" PRId64 ", but had %" PRId64
                        " for each before it",
                        r->names[o], width, writer->rows_written, writer->widths[o]);
        writer->widths[o] = width;
    }
    if (first) write_header(writer, r);
    for (int64_t row = 0; row < rows; row++, writer->rows_written++) {
        if (r->ranking.file_count) put_text(writer, r->ranking.files[writer->rows_written]);
        for (size_t o = 0; o < r->count; o++) {
            int64_t width = writer->widths[o];
            if (is_ranked(&r->ranking, r->tensors[o]))
                write_ranking(writer, r->tensors[o], row * width, width, &r->ranking);
            else
                write_values(writer, r->tensors[o], row * width, width);
        }
        end_line(writer);
    }
    return check_output(&writer->file);
}

bool close_csv_writer(csv_writer *writer, bool ok) {
    free(writer->widths);
    writer->widths = NULL;
    return close_output(&writer->file, ok);
}
