#include "base/system/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_TRIES = 100, SLOTS = 8, NO_SLOT = -1 };
enum { FREE, CLAIMED, NAMED };

/* Copies of the temporary names, where a signal handler can read them at any time. */
static struct {
    atomic_int state;
    char name[PATH_MAX];
} pending[SLOTS];

static int announce(const char *name) {
    for (int slot = 0; slot < SLOTS && strlen(name) < PATH_MAX; slot++) {
        int expected = FREE;
        if (!atomic_compare_exchange_strong(&pending[slot].state, &expected, CLAIMED)) continue;
        memcpy(pending[slot].name, name, strlen(name) + 1);
        pending[slot].state = NAMED;
        return slot;
    }
    return NO_SLOT;
}

void sg_replacements_remove_all(void) {
    for (int slot = 0; slot < SLOTS; slot++)
        if (pending[slot].state == NAMED) unlink(pending[slot].name);
}

static void forget_temporary(sg_replacement *r) {
    if (r->temporary && r->slot != NO_SLOT) pending[r->slot].state = FREE;
    free(r->temporary);
    r->temporary = NULL;
}

#define OPEN_FILES "/proc/self/fd"

static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* A file without a name vanishes however the process ends. NULL where the system has no such files. */
static FILE *open_nameless(const char *target) {
    char *folder;
    if (access(OPEN_FILES, X_OK) || asprintf(&folder, "%.*s.", folder_length(target), target) < 0)
        return NULL;
    int descriptor = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
    free(folder);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
    if (!stream && descriptor >= 0) close(descriptor);
    return stream;
}

/* Gives a fresh name to the stream, or without one to a new file. It is beside the target, since a rename
 * cannot cross file systems. */
static bool name_temporary(sg_replacement *r) {
    static atomic_uint serial;
    char nameless[sizeof OPEN_FILES + 16];
    if (r->stream) snprintf(nameless, sizeof nameless, OPEN_FILES "/%d", fileno(r->stream));
    int folder = folder_length(r->target), cause = EEXIST;
    for (int i = 0; i < NAME_TRIES && cause == EEXIST; i++) {
        char *name;
        if (asprintf(&name, "%.*s.symgraph-%ld-%u.tmp", folder, r->target, (long)getpid(), serial++) < 0)
            return false;
        r->temporary = name;
        r->slot = announce(name);
        if (r->stream ? linkat(AT_FDCWD, nameless, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0
                      : (r->stream = fopen(name, "wbxe")) != NULL)
            return true;
        cause = errno;
        forget_temporary(r);
    }
    errno = cause;
    return false;
}

static const char *give_up(sg_replacement *r, const char *action) {
    int cause = errno;
    sg_replacement_abandon(r);
    errno = cause;
    return action;
}

const char *sg_replacement_open(sg_replacement *replacement, const char *path) {
    *replacement = (sg_replacement){0};
    struct stat older;
    bool exists = stat(path, &older) == 0;
    bool is_descriptor =
        strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0 || strcmp(path, "/dev/stdout") == 0;
    if (exists && (!S_ISREG(older.st_mode) || is_descriptor)) {
        replacement->stream = fopen(path, is_descriptor ? "abe" : "wbe");
        return replacement->stream ? NULL : "open it";
    }
    replacement->target = exists ? realpath(path, NULL) : strdup(path); /* a symbolic link stays one */
    if (replacement->target) replacement->stream = open_nameless(replacement->target);
    if (!replacement->target || (!replacement->stream && !name_temporary(replacement)))
        return give_up(replacement, "create it");
    if (exists) fchmod(fileno(replacement->stream), older.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO));
    return NULL;
}

const char *sg_replacement_commit(sg_replacement *replacement) {
    FILE *stream = replacement->stream;
    if (fflush(stream) || ferror(stream) || (replacement->target && fsync(fileno(stream))))
        return give_up(replacement, "write it");
    if (replacement->target && !replacement->temporary && !name_temporary(replacement))
        return give_up(replacement, "create it");
    replacement->stream = NULL;
    if (fclose(stream)) return give_up(replacement, "write it");
    if (replacement->temporary && rename(replacement->temporary, replacement->target))
        return give_up(replacement, "replace it");
    forget_temporary(replacement);
    sg_replacement_abandon(replacement);
    return NULL;
}

void sg_replacement_abandon(sg_replacement *replacement) {
    if (replacement->stream) fclose(replacement->stream);
    if (replacement->temporary) unlink(replacement->temporary);
    forget_temporary(replacement);
    free(replacement->target);
    *replacement = (sg_replacement){0};
}

bool sg_is_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && S_ISREG(first.st_mode) && stat(b, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}
