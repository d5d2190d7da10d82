#include "base/text/decode.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 1 << 14, LONGEST_MARK = 3 };

/* Skips the mark of UTF-8. For UTF-16 it opens a converter, which reads the byte order from the mark itself.
 */
static bool read_mark(const char **bytes, size_t *size, iconv_t *utf16) {
    *utf16 = NULL;
    if (*size >= 3 && memcmp(*bytes, "\xEF\xBB\xBF", 3) == 0) {
        *bytes += 3;
        *size -= 3;
    } else if (*size >= 2 && (memcmp(*bytes, "\xFF\xFE", 2) == 0 || memcmp(*bytes, "\xFE\xFF", 2) == 0)) {
        *utf16 = iconv_open("UTF-8", "UTF-16");
    }
    return (intptr_t)*utf16 != -1;
}

sg_error *sg_decode_text(const char **text, size_t *size, sg_text *storage) {
    iconv_t utf16;
    if (!read_mark(text, size, &utf16))
        return sg_fail(SG_ERR_IO, "cannot decode UTF-16: %s", strerror(errno));
    if (!utf16) return NULL;
    size_t left = *size, room = *size / 2 * 3;
    char *in = (char *)*text, *out = sg_text_reserve(storage, room);
    bool valid = out && iconv(utf16, &in, &left, &out, &room) != (size_t)-1;
    iconv_close(utf16);
    if (!out) return sg_out_of_memory();
    if (!valid)
        return sg_fail(SG_ERR_INVALID, "the UTF-16 text is cut short or invalid at byte %td", in - *text);
    *text = storage->chars;
    *size = (size_t)(out - storage->chars);
    return NULL;
}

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

FILE *sg_decode_stream(FILE *bytes) {
    decoder *d = calloc(1, sizeof *d);
    if (!d) return NULL;
    const char *start = d->raw;
    d->from = bytes;
    d->raw_count = fread(d->raw, 1, LONGEST_MARK, bytes);
    FILE *text = NULL;
    if (read_mark(&start, &d->raw_count, &d->utf16)) {
        text = fopencookie(d, "r", (cookie_io_functions_t){.read = read_decoded, .close = close_decoder});
        if (!text && d->utf16) iconv_close(d->utf16);
    }
    if (!text) free(d);
    return text;
}
