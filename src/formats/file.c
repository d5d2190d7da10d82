#include "formats/file.h"

#include <errno.h>
#include <fcntl.h>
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

#define OPEN_FILES "/proc/self/fd"

static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* A file without a name vanishes however the process ends. NULL where the system has no such files. */
static FILE *open_nameless(const char *target) {
    sg_text folder = {0};
    sg_text_add(&folder, "%.*s.", folder_length(target), target);
    int descriptor = folder.failed || access(OPEN_FILES, X_OK)
                         ? -1
                         : open(folder.chars, O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
    sg_text_release(&folder);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
    if (!stream && descriptor >= 0) close(descriptor);
    return stream;
}

/* Gives a fresh name to `*stream`, or without one to a new file. It is beside the target, since a rename
 * cannot cross file systems. */
static sg_error *name_temporary(const char *target, sg_text *name, FILE **stream) {
    static atomic_uint serial;
    char nameless[sizeof OPEN_FILES + 16];
    if (*stream) snprintf(nameless, sizeof nameless, OPEN_FILES "/%d", fileno(*stream));
    sg_error *error = NULL;
    for (int i = 1; !error; i++) {
        sg_text_add(name, "%.*s.symgraph-%ld-%u.tmp", folder_length(target), target, (long)getpid(),
                    atomic_fetch_add(&serial, 1));
        if (name->failed)
            error = sg_out_of_memory();
        else if (*stream ? linkat(AT_FDCWD, nameless, AT_FDCWD, name->chars, AT_SYMLINK_FOLLOW) == 0
                         : (*stream = fopen(name->chars, "wbxe")) != NULL)
            return NULL;
        else if (errno != EEXIST || i == TEMPORARY_NAME_TRIES)
            error = sg_file_error("create it");
        sg_text_release(name);
    }
    return error;
}

static sg_error *close_written(FILE *stream, sg_error *error) {
    return fclose(stream) && !error ? sg_file_error("write it") : error;
}

sg_error *sg_file_replace(const char *path, sg_error *(*write)(FILE *stream, const void *content),
                          const void *content) {
    struct stat older;
    bool exists = stat(path, &older) == 0;
    if (exists && !S_ISREG(older.st_mode)) {
        FILE *stream = fopen(path, "wbe");
        sg_error *error = stream ? close_written(stream, write(stream, content)) : sg_file_error("open it");
        return sg_error_context(error, "%s", path);
    }
    char *linked = exists ? realpath(path, NULL) : NULL; /* a symbolic link stays one */
    const char *target = linked ? linked : path;
    sg_text temporary = {0};
    FILE *stream = open_nameless(target);
    sg_error *error = stream ? NULL : name_temporary(target, &temporary, &stream);
    if (stream) {
        if (exists) fchmod(fileno(stream), older.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
        error = write(stream, content);
        if (!error && (fflush(stream) || fsync(fileno(stream)))) error = sg_file_error("write it");
        if (!error && !temporary.length) error = name_temporary(target, &temporary, &stream);
        error = close_written(stream, error);
        if (!error && rename(temporary.chars, target)) error = sg_file_error("replace it");
        if (error && temporary.length) unlink(temporary.chars);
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
