#include "formats/file.h"

#include <errno.h>
#include <string.h>

#include "base/system/replacement.h"

sg_error *sg_file_error(const char *action) {
    char buffer[128];
    if (errno == ENOMEM) return sg_out_of_memory();
    return sg_fail(SG_ERR_IO, "cannot %s: %s", action, strerror_r(errno, buffer, sizeof buffer));
}

sg_error *sg_file_replace(const char *path, sg_error *(*write)(FILE *stream, const void *content),
                          const void *content) {
    sg_replacement replacement;
    const char *failed = sg_replacement_open(&replacement, path);
    sg_error *error = failed ? NULL : write(replacement.stream, content);
    if (!failed && !error) failed = sg_replacement_commit(&replacement);
    if (failed) error = sg_file_error(failed);
    sg_replacement_abandon(&replacement);
    return sg_error_context(error, "%s", path);
}
