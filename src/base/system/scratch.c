#include "base/system/scratch.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

const char *sg_scratch_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

FILE *sg_scratch_open(void) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/symgraph-XXXXXX", sg_scratch_folder());
    int descriptor = mkostemp(path, O_CLOEXEC);
    FILE *file = descriptor >= 0 && unlink(path) == 0 ? fdopen(descriptor, "w+b") : NULL;
    if (!file && descriptor >= 0) close(descriptor);
    return file;
}
