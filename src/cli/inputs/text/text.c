#include "cli/inputs/text/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text/decode.h"
#include "formats/foreign.h"

enum { BLOCK_BYTES = 1 << 14 };

FILE *open_file(const char *path) {
    FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    if (!stream) fail("cannot read %s: %s", path, strerror(errno));
    return stream;
}

FILE *open_text_file(const char *path) {
    FILE *bytes = open_file(path), *text = bytes ? sg_decode_stream(bytes) : NULL;
    if (text || !bytes) return text;
    fail("cannot read %s: %s", path, strerror(errno));
    if (bytes != stdin) fclose(bytes);
    return NULL;
}

char *read_all(FILE *stream, const char *path, size_t *size) {
    if (!stream) return NULL;
    char *bytes = NULL;
    *size = 0;
    for (size_t capacity = BLOCK_BYTES; !bytes || (!feof(stream) && !ferror(stream)); capacity *= 2) {
        bytes = reallocate(bytes, capacity + 1, 1);
        *size += fread(bytes + *size, 1, capacity - *size, stream);
    }
    bytes[*size] = '\0';
    bool ok = ferror(stream) ? fail("cannot read %s: %s", path, strerror(errno))
                             : check_download(path, bytes, *size);
    if (stream != stdin) fclose(stream);
    if (ok) return bytes;
    free(bytes);
    return NULL;
}

char *read_text_file(const char *path) {
    size_t size = 0;
    char *text = read_all(open_text_file(path), path, &size);
    if (!text || strlen(text) == size) return text;
    fail("%s is not text: byte %zu is zero", path, strlen(text));
    free(text);
    return NULL;
}

bool check_download(const char *path, const void *bytes, size_t size) {
    const char *what = sg_failed_download(bytes, size);
    return !what || fail("%s: it is %s", path, what);
}
