#include "cli/inputs/images/image.h"

#include <inttypes.h>

enum { MOST_PIXELS = 1 << 28 };

typedef struct image_format {
    const char *name;
    const char *start; /* ? stands for any byte */
    size_t length;
    bool (*decode)(const char *path, const void *bytes, size_t size, image *decoded);
} image_format;

#define START(text) text, sizeof(text) - 1

static const image_format formats[] = {
    {"JPEG", START("\xFF\xD8\xFF"), decode_jpeg},
    {"PNG", START("\x89PNG"), decode_png},
    {"WebP", START("RIFF????WEBP"), decode_webp},
    {"BMP", START("BM????\0\0\0\0")},
    {"GIF", START("GIF87a")},
    {"GIF", START("GIF89a")},
    {"TIFF", START("II*\0")},
    {"TIFF", START("MM\0*")},
    {"TIFF", START("II+\0")},
    {"TIFF", START("MM\0+")},
    {"HEIC", START("????ftyphe")},
    {"HEIC", START("????ftypmif1")},
    {"AVIF", START("????ftypavi")},
    {"JPEG XL", START("\xFF\x0A")},
    {"JPEG XL", START("\0\0\0\x0CJXL ")},
    {"JPEG 2000", START("\0\0\0\x0CjP  ")},
    {"JPEG 2000", START("\xFF\x4F\xFF\x51")},
    {"Photoshop", START("8BPS\0")},
    {"OpenEXR", START("\x76\x2F\x31\x01")},
    {"QOI", START("qoif\0")},
};

static const image_format *format_of(const char *bytes, size_t size) {
    for (const image_format *f = formats; f < formats + SG_COUNT_OF(formats); f++) {
        size_t at = 0;
        while (at < f->length && at < size && (f->start[at] == '?' || f->start[at] == bytes[at])) at++;
        if (at == f->length) return f;
    }
    return NULL;
}

bool is_image(const void *bytes, size_t size) {
    const image_format *format = format_of(bytes, size);
    return format && format->decode;
}

bool is_any_image(const void *bytes, size_t size) {
    return format_of(bytes, size);
}

bool decode_image(const char *path, const void *bytes, size_t size, image *decoded) {
    const image_format *format = format_of(bytes, size);
    *decoded = (image){.orientation = 1};
    if (!size) return fail("%s: the file is empty", path);
    if (!format) return fail("%s: it is not a JPEG, PNG or WebP image", path);
    if (!format->decode)
        return fail("%s: its format is %s; convert it to JPEG, PNG or WebP", path, format->name);
    return format->decode(path, bytes, size, decoded);
}

bool check_image_size(const char *path, uint64_t height, uint64_t width) {
    if (height <= MOST_PIXELS && width <= MOST_PIXELS && height * width <= MOST_PIXELS) return true;
    return fail("%s: %" PRIu64 " by %" PRIu64 " pixels pass the limit of %d", path, height, width,
                MOST_PIXELS);
}

/* 0 past the end. */
static uint32_t tiff_number(const unsigned char *tiff, size_t size, uint64_t at, int bytes) {
    uint32_t number = 0;
    for (int i = 0; i < bytes && at + (uint64_t)bytes <= size; i++)
        number = number << 8 | tiff[at + (uint64_t)(*tiff == 'M' ? i : bytes - 1 - i)];
    return number;
}

int exif_orientation(const unsigned char *tiff, size_t size) {
    enum { DIRECTORY_POINTER_AT = 4, ENTRY_BYTES = 12, VALUE_AT = 8, ORIENTATION_TAG = 0x112, LAST = 8 };
    uint64_t directory = tiff_number(tiff, size, DIRECTORY_POINTER_AT, 4);
    uint32_t count = tiff_number(tiff, size, directory, 2);
    for (uint64_t entry = directory + 2; count--; entry += ENTRY_BYTES) {
        if (tiff_number(tiff, size, entry, 2) != ORIENTATION_TAG) continue;
        uint32_t orientation = tiff_number(tiff, size, entry + VALUE_AT, 2);
        return orientation >= 1 && orientation <= LAST ? (int)orientation : 1;
    }
    return 1;
}
