#include "formats/foreign.h"

#include <string.h>

#include "common/download.h"
#include "formats/libarchive.h"

#define UNPACK " file: unpack it first"
#define CONVERT " image: only the command line reads images, as JPEG or PNG"

static const char *foreign_format(const char *bytes, size_t length) {
    static const struct {
        size_t at;
        const char *magic, *what;
    } formats[] = {
        {0, SG_GZIP_MAGIC, "a gzip" UNPACK}, {4, "1AY&SY", "a bzip2" UNPACK},
        {0, "\3757zXZ", "an xz" UNPACK},     {0, "\x28\xB5\x2F\xFD", "a Zstandard" UNPACK},
        {0, "7z\xBC\xAF", "a 7-Zip" UNPACK}, {0, "Rar!\x1A", "a RAR" UNPACK},
        {0, "GIF8", "a GIF" CONVERT},        {8, "WEBPVP8", "a WebP" CONVERT},
        {0, "II*", "a TIFF" CONVERT},        {4, "ftypheic", "a HEIC" CONVERT},
        {4, "ftypavif", "an AVIF" CONVERT},
    };
    for (size_t i = 0; i < SG_COUNT_OF(formats); i++) {
        size_t end = formats[i].at + strlen(formats[i].magic);
        if (end <= length && memcmp(bytes + formats[i].at, formats[i].magic, end - formats[i].at) == 0)
            return formats[i].what;
    }
    return NULL;
}

sg_error *sg_file_check_foreign(const void *bytes, size_t length) {
    const char *what = sg_failed_download(bytes, length);
    if (!what) what = foreign_format(bytes, length);
    return what ? sg_fail(SG_ERR_INVALID, "it is %s", what) : NULL;
}
