/* The command line's inputs: images, JSON lists, CSV and labels. A first line that starts with a dash
 * is the command line itself. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/inputs/text/json_rows.h"
#include "cli/inputs/text/text.h"
#include "cli/options/job_options.h"
#include "cli/options/parser.h"
#include "cli/outputs/ranking.h"
#include "formats/images/preprocess.h"
#include "fuzz.h"
#include "rows/csv/table.h"

enum { SIDE = 5, MOST_PIXELS = 1 << 16, MOST_WORDS = 64 };

static bool read_image(const uint8_t *data, size_t size) {
    sg_image decoded = {0};
    sg_image_options steps = {
        .shorter_side = size % 2 ? SIDE + 1 : 0, .antialias = size % 3, .bgr = size % 5};
    int *sides = size % 2 ? steps.crop : steps.resize;
    sides[0] = sides[1] = SIDE;
    float values[SIDE * SIDE * 3];
    bool read = check(sg_decode_image(data, size, &(sg_decoding){SIZE_MAX}, &decoded));
    if (read && (int64_t)decoded.height * decoded.width < MOST_PIXELS)
        check(sg_preprocess_image(&decoded, &steps, size % 7 ? 3 : 1, size % 4, values));
    free(decoded.samples);
    return read;
}

static bool read_lists(const char *path, sg_dtype dtype) {
    json_rows file;
    sg_tensor *tensor;
    bool read = open_json_whole(&file, path) && read_json_whole(&file, "input", dtype, &tensor);
    if (read) {
        read_tensor(tensor);
        sg_tensor_free(tensor);
    }
    close_json_rows(&file);
    return read;
}

static void read_list_rows(const char *path, sg_dtype dtype, bool skips) {
    json_rows reader;
    skipped_rows skipped = {skips};
    sg_tensor *rows;
    bool opened = open_json_rows(&reader, path);
    while (opened && read_json_rows(&reader, 3, dtype, &skipped, &rows) && rows) {
        read_tensor(rows);
        sg_tensor_free(rows);
    }
    close_json_rows(&reader);
    free(skipped.at);
}

static bool read_table(const char *path, sg_dtype dtype, size_t name_count, bool skips, csv_dialect dialect) {
    csv_table table = {0};
    csv_request request = {dialect, (const char *[]){"a", "b"}, name_count, .text = dtype == SG_STRING,
                           .note = note};
    skipped_rows skipped = {skips};
    sg_tensor *rows;
    FILE *stream = open_text_file(path);
    bool read = stream && check(open_csv_table(&table, stream, "table", &request)) && table.field_count;
    for (size_t i = 0; i < table.field_count; i++) table.fields[i].elements.dtype = dtype;
    for (size_t turn = 0; read &&
                          (read = check(read_csv_rows(&table, turn % table.field_count, 3,
                                                      &(csv_skipper){skips_csv_row, &skipped}, &rows))) &&
                          rows;
         turn++) {
        read_tensor(rows);
        sg_tensor_free(rows);
    }
    close_csv_table(&table);
    free(skipped.at);
    return read;
}

static bool read_file(const uint8_t *data, size_t size, csv_dialect dialect) {
    static const sg_dtype dtypes[] = {SG_FLOAT32, SG_INT64, SG_STRING, SG_UINT8, SG_FLOAT16};
    if (sg_is_readable_image(data, size)) return read_image(data, size);
    const char *path = as_file(data, size);
    sg_dtype dtype = dtypes[size % SG_COUNT_OF(dtypes)];
    bool listed = read_lists(path, dtype);
    read_list_rows(path, dtype, size % 2);
    label_list labels = {0};
    read_labels(path, &labels);
    release_labels(&labels);
    return read_table(path, dtype, size % 3, size % 7 == 0, dialect) || listed;
}

static bool read_command(const command *c, char *line, const uint8_t *file, size_t size) {
    char *words[MOST_WORDS + 1] = {(char *)c->name};
    int count = 1;
    while (line && count < MOST_WORDS) words[count++] = strsep(&line, " ");
    void *options;
    bool read = parse_options(c, count, words, ALL_OPERANDS, &options);
    for (size_t i = 0; read && c == &serve_command && i < ((command_line *)options)->operands.count; i++) {
        void *one;
        parse_options(c, count, words, (int)i, &one);
        release_options(one);
    }
    if (read && c == &run_command) read = read_file(file, size, ((job_options *)options)->inputs.csv);
    release_options(options);
    return read;
}

bool fuzz_target(const uint8_t *data, size_t size) {
    static const command *const commands[] = {&run_command,   &serve_command,   &compile_command,
                                              &bench_command, &inspect_command, &quantize_command,
                                              &ops_command};
    const uint8_t *line_end = size && *data == '-' ? memchr(data, '\n', size) : NULL;
    if (!line_end) return read_file(data, size, (csv_dialect){0});
    size_t length = (size_t)(line_end - data);
    bool read = false;
    for (size_t i = 0; i < SG_COUNT_OF(commands) && !read; i++) {
        char *line = strndup((const char *)data, length);
        read = read_command(commands[i], line, line_end + 1, size - length - 1);
        free(line);
    }
    return read;
}
