/* NumPy's strings have one width and are padded with zeros: bytes for the dtype S, and UTF-32 for U, which is
 * UTF-8 in a tensor. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text/utf8.h"
#include "formats/tensors/codec.h"

/* Strings of zero width take no room, so the file's size does not limit their number. */
enum { MOST_WITHOUT_WIDTH = 1 << 20 };

size_t sg_npy_strings_item_bytes(sg_npy_strings layout) {
    return layout.width * (layout.unicode ? sizeof(uint32_t) : 1);
}

bool sg_npy_strings_parse(const char *code, sg_npy_strings *layout) {
    size_t digits = *code ? strspn(code + 1, "0123456789") : 0;
    if ((*code != 'S' && *code != 'U') || digits < 1 || digits > 9 || code[1 + digits]) return false;
    *layout = (sg_npy_strings){strtoul(code + 1, NULL, 10), *code == 'U'};
    return true;
}

/* In place: no character grows. */
static sg_error *to_utf8(char *item, size_t width, bool big_endian, size_t *length) {
    *length = 0;
    for (size_t i = 0; i < width; i++) {
        uint32_t code;
        memcpy(&code, item + i * sizeof code, sizeof code);
        if (big_endian) code = __builtin_bswap32(code);
        if (!sg_is_character(code)) return sg_fail(SG_ERR_INVALID, "U+%04" PRIX32 " is no character", code);
        *length += sg_utf8_encode(code, item + *length);
    }
    return NULL;
}

static sg_error *read_item(sg_source *source, sg_npy_strings layout, bool big_endian, char *item,
                           sg_tensor *tensor, int64_t index) {
    size_t length = sg_npy_strings_item_bytes(layout);
    SG_TRY(sg_source_read(source, item, length));
    if (layout.unicode)
        SG_TRY(sg_error_context(to_utf8(item, layout.width, big_endian, &length), "string %" PRId64, index));
    while (length && !item[length - 1]) length--;
    return sg_tensor_set_string(tensor, index, item, length);
}

sg_error *sg_npy_strings_read(sg_source *source, sg_npy_strings layout, bool big_endian,
                              const sg_shape *shape, sg_tensor **tensor) {
    sg_type type = {SG_STRING, *shape};
    size_t bytes, item_bytes = sg_npy_strings_item_bytes(layout);
    SG_TRY(sg_type_bytes(&type, &bytes));
    int64_t count = sg_shape_count(shape);
    if (item_bytes) SG_TRY(sg_source_expect(source, (uint64_t)count, item_bytes));
    if (!item_bytes && count > MOST_WITHOUT_WIDTH)
        return sg_fail(SG_ERR_LIMIT, "it holds more than %d strings of width 0", MOST_WITHOUT_WIDTH);
    sg_tensor *made = NULL;
    char *item = malloc(count && item_bytes ? item_bytes : 1);
    sg_error *error = item ? sg_tensor_allocate(&type, &made) : sg_out_of_memory();
    for (int64_t i = 0; !error && i < count; i++)
        error = read_item(source, layout, big_endian, item, made, i);
    free(item);
    if (error)
        sg_tensor_free(made);
    else
        *tensor = made;
    return error;
}

/* SIZE_MAX unless it is UTF-8. `codes` may be NULL. */
static size_t to_utf32(sg_string string, uint32_t *codes) {
    size_t count = 0;
    for (const char *at = sg_string_bytes(string), *end = at + sg_string_length(string); at < end; count++) {
        uint32_t code;
        size_t length = sg_utf8_decode(at, end, &code);
        if (!length) return SIZE_MAX;
        if (codes) codes[count] = code;
        at += length;
    }
    return count;
}

sg_npy_strings sg_npy_strings_choose(const sg_tensor *tensor) {
    const sg_string *strings = tensor->data;
    size_t most_bytes = 1, most_characters = 1;
    for (int64_t i = 0, count = sg_tensor_count(tensor); i < count; i++) {
        size_t characters = to_utf32(strings[i], NULL);
        if (most_characters < characters) most_characters = characters;
        if (most_bytes < sg_string_length(strings[i])) most_bytes = sg_string_length(strings[i]);
    }
    return most_characters == SIZE_MAX ? (sg_npy_strings){most_bytes}
                                       : (sg_npy_strings){most_characters, true};
}

static sg_error *write_item(const sg_sink *sink, sg_npy_strings layout, sg_string string, void *item) {
    size_t length = sg_string_length(string);
    if (length && !sg_string_bytes(string)[length - 1])
        return sg_fail(SG_ERR_UNSUPPORTED, "a string ends with a zero byte, which NumPy would drop");
    memset(item, 0, sg_npy_strings_item_bytes(layout));
    if (layout.unicode)
        to_utf32(string, item);
    else
        memcpy(item, sg_string_bytes(string), length);
    return sink->write(sink->to, item, sg_npy_strings_item_bytes(layout));
}

sg_error *sg_npy_strings_write(const sg_sink *sink, sg_npy_strings layout, const sg_tensor *tensor) {
    void *item = malloc(sg_npy_strings_item_bytes(layout));
    sg_error *error = item ? NULL : sg_out_of_memory();
    for (int64_t i = 0, count = sg_tensor_count(tensor); !error && i < count; i++)
        error = write_item(sink, layout, ((const sg_string *)tensor->data)[i], item);
    free(item);
    return error;
}
