/* Checksums would stop nearly every mutation, so a compiled file gets new ones, and an input of the form
 * "FILE name\ncontent" repeated becomes a tar archive. A content that starts with ">" or "=" is the target of
 * a symbolic or a hard link. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tar.h>
#include <xxhash.h>

#include "formats/sgm.h"
#include "fuzz.h"

/* Positions from docs/sgm-format.md. */
enum { HEADER = 64, FILE_BYTES = 16, TABLE_BYTES = 24, TABLE_CHECKSUM = 32, HEADER_CHECKSUM = 56 };
enum { ENTRY = 48, LABEL_BYTES = 20, OFFSET = 24, BYTES = 32, CHECKSUM = 40 };
enum {
    BLOCK = 512,
    TAR_NAME = 100,
    TAR_SIZE = 124,
    TAR_CHECKSUM = 148,
    TAR_TYPE = 156,
    TAR_LINK = 157,
    TAR_MAGIC = 257,
    MOST_FILES = 32
};

static const char marker[] = "FILE ";

static uint64_t get(const uint8_t *at, size_t bytes) {
    uint64_t value = 0;
    memcpy(&value, at, bytes);
    return value;
}

static void put(uint8_t *at, uint64_t value) {
    memcpy(at, &value, sizeof value);
}

static void reseal(uint8_t *file, size_t size) {
    uint64_t table = get(file + TABLE_BYTES, 8);
    if (table <= size - HEADER) {
        for (size_t at = HEADER; at + ENTRY <= HEADER + table;
             at += ENTRY + (get(file + at + LABEL_BYTES, 4) + 7) / 8 * 8) {
            uint64_t offset = get(file + at + OFFSET, 8), bytes = get(file + at + BYTES, 8);
            if (offset <= size && bytes <= size - offset)
                put(file + at + CHECKSUM, XXH3_64bits(file + offset, bytes));
        }
        put(file + TABLE_CHECKSUM, XXH3_64bits(file + HEADER, table));
    }
    put(file + FILE_BYTES, size);
    put(file + HEADER_CHECKSUM, XXH3_64bits(file, HEADER_CHECKSUM));
}

static size_t add_member(char *header, const char *name, const char *end) {
    const char *line_end = memchr(name, '\n', (size_t)(end - name)), *content = line_end ? line_end + 1 : end;
    size_t size = (size_t)(end - content);
    snprintf(header, TAR_NAME, "%.*s", line_end ? (int)(line_end - name) : 0, name);
    if (size && (*content == '>' || *content == '=')) {
        header[TAR_TYPE] = *content == '>' ? SYMTYPE : LNKTYPE;
        snprintf(header + TAR_LINK, TAR_NAME, "%.*s", (int)size - 1, content + 1);
        size = 0;
    }
    sprintf(header + TAR_SIZE, "%011o", (unsigned)size);
    static const char magic[] = {'u', 's', 't', 'a', 'r', 0, '0', '0'};
    memcpy(header + TAR_MAGIC, magic, sizeof magic);
    unsigned sum = 8 * ' ';
    for (int i = 0; i < BLOCK; i++) sum += (unsigned char)header[i];
    sprintf(header + TAR_CHECKSUM, "%07o", sum);
    memcpy(header + BLOCK, content, size);
    return BLOCK + (size + BLOCK - 1) / BLOCK * BLOCK;
}

static size_t make_tar(const char *at, const char *end, char *tar) {
    size_t size = 0;
    for (int i = 0; i < MOST_FILES && at; i++) {
        at += strlen(marker);
        const char *next = memmem(at, (size_t)(end - at), marker, strlen(marker));
        size += add_member(tar + size, at, next ? next : end);
        at = next;
    }
    return size + BLOCK;
}

sg_error *exercise_package(const void *data, size_t size, const sg_session_options *options) {
    uint8_t *room = calloc(size + (size_t)(2 * MOST_FILES + 1) * BLOCK, 1);
    if (!room) return sg_out_of_memory();
    if (size >= strlen(marker) && memcmp(data, marker, strlen(marker)) == 0) {
        size = make_tar(data, (const char *)data + size, (char *)room);
    } else {
        memcpy(room, data, size);
        if (size >= HEADER && sg_sgm_recognise(room, size)) reseal(room, size);
    }
    sg_error *error = exercise_model(room, size, options);
    free(room);
    return error;
}
