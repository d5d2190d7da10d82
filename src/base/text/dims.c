#include "base/text/dims.h"

#include <inttypes.h>
#include <stdio.h>

static const struct notation {
    const char *open, *separator, *close, *close_single, *scalar, *unknown_dim, *unknown_rank;
} notations[] = {
    [SG_DIMS_TUPLE] = {"(", ", ", ")", ",)", "()", "?", "?"},
    [SG_DIMS_OPTION] = {"", "x", "", "", "scalar", "?", "unknown"},
    [SG_DIMS_JSON] = {"[", ", ", "]", "]", "[]", "-1", "unknown"},
};

sg_dims_string sg_dims_text(sg_dims_notation notation, int rank, const int64_t *dims) {
    const struct notation *n = &notations[notation];
    sg_dims_string text;
    size_t room = sizeof text.chars;
    size_t used = (size_t)snprintf(text.chars, room, "%s",
                                   rank > 0 ? n->open
                                   : rank   ? n->unknown_rank
                                            : n->scalar);
    for (int i = 0; i < rank && used < room; i++) {
        const char *after = i + 1 < rank ? n->separator : i ? n->close : n->close_single;
        used +=
            (size_t)(dims[i] < 0 ? snprintf(text.chars + used, room - used, "%s%s", n->unknown_dim, after)
                                 : snprintf(text.chars + used, room - used, "%" PRId64 "%s", dims[i], after));
    }
    return text;
}
