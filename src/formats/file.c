#include "formats/file.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/opened.h"

enum { TEMPORARY_NAME_TRIES = 100 };

sg_error *sg_file_error(const char *action) {
    char buffer[128];
    if (errno == ENOMEM) return sg_out_of_memory();
    return sg_fail(SG_ERR_IO, "cannot %s: %s", action, strerror_r(errno, buffer, sizeof buffer));
}

sg_error *sg_file_read(const char *path, char **bytes, size_t *length) {
    sg_opened opened;
    sg_error *error = sg_opened_from_path(path, &opened);
    *length = opened.size;
    *bytes = error ? NULL : calloc(*length + 1, 1);
    if (!error) error = *bytes ? sg_opened_read(&opened, 0, *bytes, *length) : sg_out_of_memory();
    sg_opened_close(&opened);
    if (!error) return NULL;
    free(*bytes);
    *bytes = NULL;
    return sg_error_context(error, "%s", path);
}

/* Beside the target, since a rename cannot cross file systems. */
static sg_error *open_temporary(const char *target, sg_text *name, FILE **stream) {
    static atomic_uint serial;
    const char *slash = strrchr(target, '/');
    for (int i = 0; i < TEMPORARY_NAME_TRIES; i++) {
        sg_text_release(name);
        sg_text_append(name, target, slash ? (size_t)(slash + 1 - target) : 0);
        sg_text_add(name, ".symgraph-%ld-%u.tmp", (long)getpid(), atomic_fetch_add(&serial, 1));
        SG_TRY(sg_text_error(name));
        *stream = fopen(name->chars, "wbxe");
        if (*stream) return NULL;
        if (errno != EEXIST) break;
    }
    return sg_file_error("create it");
}

static sg_error *close_written(FILE *stream, bool durable, sg_error *error) {
    if (!error && (fflush(stream) || (durable && fsync(fileno(stream))))) error = sg_file_error("write it");
    if (fclose(stream) && !error) error = sg_file_error("write it");
    return error;
}

sg_error *sg_file_replace(const char *path, sg_error *(*write)(FILE *stream, const void *content),
                          const void *content) {
    struct stat older;
    bool exists = stat(path, &older) == 0;
    if (exists && !S_ISREG(older.st_mode)) {
        FILE *stream = fopen(path, "wbe");
        sg_error *error =
            stream ? close_written(stream, false, write(stream, content)) : sg_file_error("open it");
        return sg_error_context(error, "%s", path);
    }
    char *linked = exists ? realpath(path, NULL) : NULL; /* a symbolic link stays one */
    const char *target = linked ? linked : path;
    sg_text temporary = {0};
    FILE *stream = NULL;
    sg_error *error = open_temporary(target, &temporary, &stream);
    if (stream) {
        if (exists) fchmod(fileno(stream), older.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
        error = close_written(stream, true, write(stream, content));
        if (!error && rename(temporary.chars, target)) error = sg_file_error("replace it");
        if (error) unlink(temporary.chars);
    }
    sg_text_release(&temporary);
    free(linked);
    return sg_error_context(error, "%s", path);
}

sg_error *sg_file_check_download(const void *bytes, size_t length) {
    static const struct {
        const char *start, *what;
    } signs[] = {
        {"version https://git-lfs", "a Git LFS pointer, not the file itself: fetch that with 'git lfs pull'"},
        {"<!doctype html", "a web page, such as a failed download leaves"},
        {"<html", "a web page, such as a failed download leaves"},
        {"<?xml", "an XML document, such as a failed download leaves"},
    };
    const char *text = bytes;
    for (; length && (*text == ' ' || *text == '\n' || *text == '\r'); length--) text++;
    for (size_t i = 0; i < SG_COUNT_OF(signs); i++)
        if (length >= strlen(signs[i].start) &&
            strncasecmp(text, signs[i].start, strlen(signs[i].start)) == 0)
            return sg_fail(SG_ERR_INVALID, "it is %s", signs[i].what);
    return NULL;
}
