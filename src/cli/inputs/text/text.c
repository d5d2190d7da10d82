#include "cli/inputs/text/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "formats/download.h"

enum { BLOCK_BYTES = 1 << 14 };

typedef struct decoder {
    FILE *from;
    iconv_t utf16; /* NULL for UTF-8 */
    char raw[BLOCK_BYTES], decoded[2 * BLOCK_BYTES], *next;
    size_t raw_count, left;
} decoder;

static bool refill(decoder *d) {
    size_t got = fread(d->raw + d->raw_count, 1, sizeof d->raw - d->raw_count, d->from);
    if (ferror(d->from)) return false;
    char *in = d->raw, *out = d->decoded;
    size_t room = sizeof d->decoded;
    d->raw_count += got;
    if (!d->utf16) {
        out = mempcpy(out, in, d->raw_count);
        d->raw_count = 0;
    } else if (iconv(d->utf16, &in, &d->raw_count, &out, &room) == (size_t)-1 && out == d->decoded) {
        errno = EILSEQ;
        return false;
    }
    memmove(d->raw, in, d->raw_count);
    d->next = d->decoded;
    d->left = (size_t)(out - d->decoded);
    return true;
}

static ssize_t read_decoded(void *cookie, char *bytes, size_t size) {
    decoder *d = cookie;
    if (!d->left && !refill(d)) return -1;
    if (size > d->left) size = d->left;
    memcpy(bytes, d->next, size);
    d->next += size;
    d->left -= size;
    return (ssize_t)size;
}

static int close_decoder(void *cookie) {
    decoder *d = cookie;
    int status = d->from == stdin ? 0 : fclose(d->from);
    if (d->utf16) iconv_close(d->utf16);
    free(d);
    return status;
}

FILE *decode_text(FILE *bytes) {
    static const char utf8_mark[] = "\xEF\xBB\xBF";
    if (!bytes) return NULL;
    decoder *d = allocate(1, sizeof *d);
    d->from = bytes;
    d->raw_count = fread(d->raw, 1, strlen(utf8_mark), bytes);
    if (strcmp(d->raw, utf8_mark) == 0) {
        d->raw_count = 0;
    } else if (memcmp(d->raw, "\xFF\xFE", 2) == 0 || memcmp(d->raw, "\xFE\xFF", 2) == 0) {
        iconv_t utf16 = iconv_open("UTF-8", "UTF-16");
        d->utf16 = (intptr_t)utf16 == -1 ? NULL : utf16;
    }
    FILE *text = fopencookie(d, "r", (cookie_io_functions_t){.read = read_decoded, .close = close_decoder});
    if (!text) out_of_memory();
    return text;
}

FILE *open_file(const char *path) {
    FILE *stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    if (!stream) fail("cannot read %s: %s", path, strerror(errno));
    return stream;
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
    char *text = read_all(decode_text(open_file(path)), path, &size);
    if (!text || strlen(text) == size) return text;
    fail("%s is not text: byte %zu is zero", path, strlen(text));
    free(text);
    return NULL;
}

bool check_download(const char *path, const void *bytes, size_t size) {
    const char *what = sg_failed_download(bytes, size);
    return !what || fail("%s: it is %s", path, what);
}
