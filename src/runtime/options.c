#include "runtime/options.h"

#include <string.h>

sg_error *sg_options_read(const void *given, void *options, size_t size) {
    memset(options, 0, size);
    if (!given) return NULL;
    size_t given_size = *(const size_t *)given;
    if (given_size < sizeof given_size)
        return sg_fail(SG_ERR_INVALID, "an option struct's `size` must be set to its sizeof");
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            return sg_fail(SG_ERR_UNSUPPORTED, "an option is set that symgraph %s does not have",
                           sg_version());
    memcpy(options, given, given_size < size ? given_size : size);
    return NULL;
}

const char *sg_version(void) {
    return SG_VERSION;
}
