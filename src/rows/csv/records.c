#include "rows/csv/records.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/arena.h"
#include "formats/foreign.h"

enum { BLOCK_BYTES = 1 << 16, SAMPLED_LINES = 20, MOST_RECORD_BYTES = 64 << 20 };

bool csv_check(csv_reader *reader, sg_error *error) {
    if (!error) return true;
    sg_error_free(reader->error);
    reader->error = error;
    return false;
}

/* An unread byte is kept, so that the reader can always look two bytes ahead. */
static void refill(csv_reader *r) {
    size_t left = r->filled - r->at;
    memmove(r->block, r->block + r->at, left);
    r->bytes_before += r->at;
    r->at = 0;
    r->filled = left + fread(r->block + left, 1, BLOCK_BYTES - left, r->stream);
}

static inline int peek(csv_reader *r) {
    if (r->filled - r->at < 2 && !feof(r->stream) && !ferror(r->stream)) refill(r);
    return r->at < r->filled ? (unsigned char)r->block[r->at] : EOF;
}

static bool is_line_end(int c) {
    return c == '\n' || c == '\r';
}

static bool is_blank(int c) {
    return c == ' ' || c == '\t';
}

/* ---- Finding the separator ---- */

static bool holds_only_numbers(const char *line, size_t length) {
    return strspn(line, "0123456789+-.eE,;|\t \"") >= length && strcspn(line, "0123456789") < length;
}

/* The comma is tried late, because it may be the decimal mark. */
static char separator_of(const char *line, size_t length) {
    static const char by_rank[] = ";|\t, ";
    const char *best = by_rank + strlen(by_rank), *end = line + length;
    for (; line < end && is_blank(*line); line++) {
    }
    for (; line < end && is_blank(end[-1]); end--) {
    }
    bool quoted = false, numbers = holds_only_numbers(line, (size_t)(end - line));
    for (const char *c = line; c < end; c++) {
        quoted ^= *c == '"';
        const char *candidate = quoted ? NULL : strchr(by_rank, *c);
        if (*c == '\t' && c[-1] == ',') continue;
        if (candidate && candidate < best && (*c != ' ' || numbers)) best = candidate;
    }
    return *best ? *best : ',';
}

/* Titles and headers mislead, so a line of numbers decides if there is one. */
static char find_separator(const char *text) {
    const char *first = text + strspn(text, "\r\n"), *line = first;
    for (int i = 0; i < SAMPLED_LINES && *line; i++) {
        size_t length = strcspn(line, "\r\n");
        if (holds_only_numbers(line, length)) return separator_of(line, length);
        line += length + strspn(line + length, "\r\n");
    }
    return separator_of(first, strcspn(first, "\r\n"));
}

bool csv_open(csv_reader *reader, FILE *stream, const char *path, char separator, size_t most_cells) {
    static const char excel_hint[] = "sep=";
    *reader = (csv_reader){path, separator, .most_cells = most_cells, .stream = stream,
                           .block = calloc(BLOCK_BYTES + 1, 1)};
    if (!reader->block) return csv_check(reader, sg_out_of_memory());
    peek(reader);
    const char *text = reader->block;
    if (strlen(text) < reader->filled)
        return CSV_FAIL(reader, "%s is neither text nor a tensor file, a JPEG, PNG or WebP image", path);
    size_t hint = strlen(excel_hint);
    if (strncmp(text, excel_hint, hint) == 0 && text[hint] && is_line_end(text[hint + 1])) {
        if (!separator) reader->separator = text[hint];
        reader->at = hint + 1;
        if (!csv_next(reader)) return false; /* to the line's end */
    }
    if (!reader->separator) reader->separator = find_separator(text);
    const char *what = sg_failed_download(text, reader->filled);
    return !what || CSV_FAIL(reader, "%s: it is %s", path, what);
}

/* ---- Records ---- */

static bool make_room(csv_reader *r, size_t bytes) {
    if (r->text_length + bytes > MOST_RECORD_BYTES)
        return CSV_FAIL(r, "%s, line %" PRId64 ": the row passes the limit of %d MiB; is a quote not closed?",
                        r->path, r->line, MOST_RECORD_BYTES >> 20);
    return SG_RESERVE(r->text, r->text_capacity, r->text_length + bytes) || csv_check(r, sg_out_of_memory());
}

static inline bool put(csv_reader *r, int c) {
    if (r->text_length == r->text_capacity && !make_room(r, 1)) return false;
    r->text[r->text_length++] = (char)c;
    return true;
}

static void pass_blanks(csv_reader *r) {
    while (is_blank(peek(r)) && (r->separator == ' ' || peek(r) != r->separator)) r->at++;
}

static bool ends_cell(const csv_reader *r, int c) {
    return c == EOF || is_line_end(c) || c == r->separator || (r->separator == ' ' && c == '\t');
}

static bool read_quoted(csv_reader *r) {
    for (r->at++;;) {
        int c = peek(r);
        if (c == EOF) return CSV_FAIL(r, "%s, line %" PRId64 ": a quote is not closed", r->path, r->line);
        r->at++;
        if (c == '"' && peek(r) != '"') break;
        if (c == '"') r->at++;
        r->lines_ended += c == '\n' || (c == '\r' && peek(r) != '\n');
        if (!put(r, c)) return false;
    }
    if (r->separator != ' ') pass_blanks(r);
    return ends_cell(r, peek(r)) ||
           CSV_FAIL(r, "%s, line %" PRId64 ": text follows a closing quote", r->path, r->lines_ended + 1);
}

static bool read_unquoted(csv_reader *r) {
    while (!ends_cell(r, peek(r))) {
        const unsigned char *first = (const unsigned char *)r->block + r->at;
        size_t length = 1;
        while (r->at + length < r->filled && !ends_cell(r, first[length])) length++;
        if (r->text_length + length > r->text_capacity && !make_room(r, length)) return false;
        memcpy(r->text + r->text_length, first, length);
        r->text_length += length;
        r->at += length;
    }
    return true;
}

static bool read_cell(csv_reader *r) {
    pass_blanks(r);
    size_t start = r->text_length;
    bool quoted = peek(r) == '"';
    if (!(quoted ? read_quoted(r) : read_unquoted(r))) return false;
    while (!quoted && r->text_length > start && is_blank(r->text[r->text_length - 1])) r->text_length--;
    if (r->count == r->cell_capacity || r->count == r->most_cells) {
        if (r->count >= r->most_cells)
            return CSV_FAIL(r, "%s, line %" PRId64 ": the row passes the limit of %zu values", r->path,
                            r->line, r->most_cells);
        if (!SG_RESERVE(r->cells, r->cell_capacity, r->count + 1)) return csv_check(r, sg_out_of_memory());
    }
    r->cells[r->count++] = (csv_cell){NULL, r->text_length - start, quoted};
    return put(r, '\0');
}

/* Call this after a carriage return. Python's csv module on Windows writes two, unless the file was opened
 * with newline="". */
static void pass_line_feed(csv_reader *r) {
    if (peek(r) == '\n')
        r->at++;
    else if (r->filled - r->at >= 2 && memcmp(r->block + r->at, "\r\n", 2) == 0)
        r->at += 2;
}

bool csv_next(csv_reader *reader) {
    reader->count = reader->text_length = 0;
    reader->line = reader->lines_ended + 1;
    for (bool more = peek(reader) != EOF; more;) {
        if (!read_cell(reader)) return false;
        int c = peek(reader);
        more = c != EOF && !is_line_end(c);
        if (c != EOF) reader->at++;
        if (c == '\r') pass_line_feed(reader);
    }
    reader->lines_ended++;
    char *text = reader->text; /* which may have moved as it grew */
    for (size_t i = 0; i < reader->count; text += reader->cells[i++].length + 1) reader->cells[i].text = text;
    return !ferror(reader->stream) || CSV_FAIL(reader, "cannot read %s: %s", reader->path, strerror(errno));
}

uint64_t csv_bytes_read(const csv_reader *reader) {
    return reader->bytes_before + reader->at;
}

void csv_close(csv_reader *reader) {
    if (reader->stream) fclose(reader->stream);
    sg_error_free(reader->error);
    free(reader->block);
    free(reader->text);
    free(reader->cells);
    *reader = (csv_reader){0};
}
