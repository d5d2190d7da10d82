#include "image.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_PIXELS = 1 << 28 };

static bool starts_with(const void *bytes, size_t size, const char *magic) {
    return size >= strlen(magic) && memcmp(bytes, magic, strlen(magic)) == 0;
}

static bool is_jpeg(const void *bytes, size_t size) {
    return starts_with(bytes, size, "\xFF\xD8\xFF");
}

bool is_image(const void *bytes, size_t size) {
    return is_jpeg(bytes, size) || starts_with(bytes, size, "\x89PNG");
}

bool decode_image(const char *path, const void *bytes, size_t size, image *decoded) {
    *decoded = (image){.orientation = 1};
    if (!size) return fail("%s: the file is empty", path);
    if (!is_image(bytes, size)) return fail("%s: it is not a JPEG or PNG image", path);
    return (is_jpeg(bytes, size) ? decode_jpeg : decode_png)(path, bytes, size, decoded);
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
