#include "cli/outputs/output_file.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static bool check_action(const output_file *file, const char *failed) {
    return !failed || fail("%s: cannot %s: %s", file->path, failed, strerror(errno));
}

bool open_output(output_file *file, const char *path) {
    if (strcmp(path, "-") == 0) {
        *file = (output_file){"standard output", stdout};
        return true;
    }
    *file = (output_file){path};
    if (!check_action(file, sg_replacement_open(&file->replacement, path))) return false;
    file->stream = file->replacement.stream;
    return true;
}

bool check_output(const output_file *file) {
    if (!ferror(file->stream)) return true;
    clearerr(file->stream);
    return check_action(file, "write it");
}

bool close_output(output_file *file, bool ok) {
    if (ok && file->replacement.stream) ok = check_action(file, sg_replacement_commit(&file->replacement));
    sg_replacement_abandon(&file->replacement);
    file->stream = NULL;
    return ok;
}

/* The shell must see that the signal ended the program. */
static void clean_up_and_end(int number) {
    sg_replacements_remove_all();
    signal(number, SIG_DFL);
    raise(number);
}

void clean_up_on_signals(void) {
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU};
    for (size_t i = 0; i < SG_COUNT_OF(endings); i++) {
        struct sigaction before;
        /* One that is ignored, as under nohup, stays so. */
        if (sigaction(endings[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(endings[i], &(struct sigaction){.sa_handler = clean_up_and_end}, NULL);
    }
    signal(SIGXFSZ, SIG_IGN); /* a write past the limit on file size then fails like any other */
    atexit(sg_replacements_remove_all);
}
