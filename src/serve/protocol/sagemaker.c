#include "serve/protocol/sagemaker.h"

#include <stdlib.h>
#include <string.h>

#include "base/text/decode.h"
#include "formats/json/writer.h"
#include "formats/tensors/codec.h"
#include "rows/csv/cells.h"
#include "rows/csv/table.h"

/* A cell takes twelve times the memory of its shortest text. */
enum { MOST_CELLS = 1 << 22 };

/* ---- Media types ---- */

static const struct media_type {
    const char *name;
    body_format format;
} media_types[] = {{"application/json", FORMAT_LISTS}, {"text/csv", FORMAT_CSV},
                   {"application/x-npy", FORMAT_NPY},  {"application/x-image", FORMAT_IMAGE},
                   {"image/jpeg", FORMAT_IMAGE},       {"image/jpg", FORMAT_IMAGE},
                   {"image/png", FORMAT_IMAGE},        {"image/webp", FORMAT_IMAGE}};

static bool names(const char *text, const char *type) {
    size_t length = strcspn(text, ";, \t");
    return length == strlen(type) && strncasecmp(text, type, length) == 0;
}

body_format format_of_content(const char *content_type) {
    for (size_t i = 0; content_type && i < SG_COUNT_OF(media_types); i++)
        if (names(content_type, media_types[i].name)) return media_types[i].format;
    return content_type && *content_type ? FORMAT_UNKNOWN : FORMAT_LISTS;
}

body_format format_to_answer_in(const char *accept) {
    if (!accept || !*accept) return FORMAT_LISTS;
    for (const char *at = accept; *(at += strspn(at, ", \t")); at += strcspn(at, ",")) {
        body_format format =
            names(at, "*/*") || names(at, "application/*") ? FORMAT_LISTS : format_of_content(at);
        if (format != FORMAT_UNKNOWN && format != FORMAT_IMAGE) return format;
    }
    return FORMAT_UNKNOWN;
}

const char *content_type_of(body_format format) {
    const struct media_type *type = media_types;
    while (type->format != format) type++;
    return type->name;
}

/* ---- Requests ---- */

/* Flat rows, or one row without its axis, take the shape that the model was loaded with. */
static json_shape shape_for(const port *input, json_shape given) {
    json_shape shape = input->example;
    int64_t width = 0, count = 0;
    if (shape.rank < 1 || shape.rank == given.rank || !shape_is_known(&shape, 1)) return given;
    shape.dims[0] = 1;
    if (!json_shape_count(&shape, &width) || !json_shape_count(&given, &count)) return given;
    bool is_one_row = given.rank == shape.rank - 1 &&
                      memcmp(given.dims, shape.dims + 1, (size_t)given.rank * sizeof width) == 0;
    if (is_one_row || (given.rank == 1 && count == width)) return shape;
    shape.dims[0] = given.dims[0];
    return given.rank == 2 && given.dims[1] == width ? shape : given;
}

/* Makes the request's input from the tensor, which it borrows. */
static sg_error *give(const signature *model, size_t index, const sg_tensor *tensor, infer_request *request) {
    const port *input = &model->inputs.at[index];
    sg_dtype dtype = sg_tensor_dtype(tensor);
    bool are_pixels = dtype == SG_UINT8 && takes_images(&model->inputs, input);
    json_shape shape = are_pixels ? shape_of(tensor) : shape_for(input, shape_of(tensor));
    sg_tensor *converted = NULL;
    if (!are_pixels && dtype != input->dtype)
        SG_TRY(
            sg_error_context(sg_tensor_convert(tensor, input->dtype, &converted), "input '%s'", input->name));
    element_list elements = {converted ? input->dtype : dtype};
    append_tensor(&elements, converted ? converted : tensor);
    sg_tensor_free(converted);
    if (are_pixels) request->images = input;
    return take_elements(&elements, shape.rank, shape.dims, &request->inputs[index]);
}

static sg_error *check_single(const signature *model, const char *what) {
    if (model->inputs.count == 1) return NULL;
    return sg_fail(SG_ERR_INVALID, "%s is one input, but the model has %zu", what, model->inputs.count);
}

static void read_lists(json_reader *json, const signature *model, size_t index, infer_request *request) {
    const port *input = &model->inputs.at[index];
    json_reader ahead = *json;
    json_shape shape;
    if (request->inputs[index]) json_fail(json, "the input '%s' is given twice", input->name);
    sg_tensor *tensor = NULL;
    if (json_measure_tensor(&ahead, &shape) && json_read_tensor(json, input->dtype, &shape, &tensor))
        json_check(json, give(model, index, tensor, request));
    sg_tensor_free(tensor);
}

static sg_error *parse_json(const signature *model, const char *text, size_t size, infer_request *request) {
    json_fault fault = {0};
    json_reader json = json_begin(text, size, &fault), inside = json;
    json_value value;
    if (json_read(&inside, &value) == JSON_OBJECT) {
        json = inside;
        for (json_span key; json_next_member(&json, &key);) {
            size_t i = 0;
            while (i < model->inputs.count && !json_equals(key, model->inputs.at[i].name)) i++;
            if (i < model->inputs.count)
                read_lists(&json, model, i, request);
            else
                json_fail(&json, "the model has no input '%.*s'", json_shown(key), key.chars);
        }
    } else if (json_check(&json, check_single(model, "a list"))) {
        read_lists(&json, model, 0, request);
    }
    if (json_finish(&json)) return NULL;
    return fault.out_of_memory ? sg_out_of_memory() : sg_fail(SG_ERR_INVALID, "%s", fault.message);
}

static sg_error *read_table(csv_table *table, const signature *model, infer_request *request) {
    if (model->inputs.count > 1 && table->fields->name == SIZE_MAX)
        return sg_fail(SG_ERR_INVALID,
                       "the model has several inputs, such as '%s', so the first line must name them",
                       model->inputs.at->name);
    for (csv_field *f = table->fields; f < table->fields + table->field_count; f++) {
        if (f->name == SIZE_MAX) f->name = 0;
        f->elements.dtype = model->inputs.at[f->name].dtype;
    }
    for (size_t i = 0; i < table->field_count; i++) {
        sg_tensor *rows;
        SG_TRY(read_csv_rows(table, i, INT64_MAX, NULL, &rows));
        sg_error *error = give(model, table->fields[i].name, rows, request);
        sg_tensor_free(rows);
        SG_TRY(error);
    }
    return NULL;
}

/* For one input no line is taken for a header, since each line must get its row. */
static sg_error *parse_csv(const signature *model, const char *text, size_t size, infer_request *request) {
    const port_list *inputs = &model->inputs;
    if (inputs->count == 0) return check_single(model, "a table");
    csv_request wanted = {{.header = inputs->count > 1 ? HEADER_PRESENT : HEADER_ABSENT},
                          (const char *const *)inputs->names,
                          inputs->count,
                          .text = inputs->at->dtype == SG_STRING,
                          .most_cells = MOST_CELLS};
    FILE *stream = fmemopen((void *)text, size, "r");
    if (!stream) return sg_out_of_memory();
    csv_table table;
    sg_error *error = open_csv_table(&table, stream, "the body", &wanted);
    if (!error) error = read_table(&table, model, request);
    close_csv_table(&table);
    return error;
}

static sg_error *parse_text(const signature *model, body_format format, const sg_text *body,
                            infer_request *request) {
    const char *text = body->chars;
    size_t size = body->length;
    sg_text decoded = {0};
    sg_error *error = sg_decode_text(&text, &size, &decoded);
    if (!error) error = (format == FORMAT_CSV ? parse_csv : parse_json)(model, text, size, request);
    sg_text_release(&decoded);
    return error;
}

static sg_error *parse_npy(const signature *model, const sg_text *body, infer_request *request) {
    SG_TRY(check_single(model, "a .npy file"));
    if (body->length < strlen(SG_NPY_MAGIC) || memcmp(body->chars, SG_NPY_MAGIC, strlen(SG_NPY_MAGIC)) != 0)
        return sg_fail(SG_ERR_INVALID, "the body is not a .npy file");
    sg_tensor_file *file;
    SG_TRY(sg_tensor_file_read_memory(body->chars, body->length, &file));
    sg_error *error = give(model, 0, sg_tensor_file_tensor(file, 0), request);
    sg_tensor_file_free(file);
    return error;
}

/* A model whose input is a string gets the file as it is. */
static sg_error *parse_image(const signature *model, const sg_text *body, infer_request *request) {
    SG_TRY(check_single(model, "an image"));
    const port *input = model->inputs.at;
    if (input->dtype != SG_STRING) request->images = input;
    return sg_tensor_create_strings(input->shape.rank != 0, &(int64_t){1}, (const char *const *)&body->chars,
                                    &body->length, request->inputs);
}

sg_error *invocation_parse(const signature *model, body_format format, const sg_text *body,
                           infer_request *request) {
    if (!request_begin(model, request)) return sg_out_of_memory();
    if (!body->length) return sg_fail(SG_ERR_INVALID, "the body is empty");
    SG_TRY(format == FORMAT_IMAGE ? parse_image(model, body, request)
           : format == FORMAT_NPY ? parse_npy(model, body, request)
                                  : parse_text(model, format, body, request));
    for (size_t i = 0; i < model->inputs.count; i++) {
        const port *input = &model->inputs.at[i];
        if (!request->inputs[i]) return sg_fail(SG_ERR_INVALID, "the input '%s' is missing", input->name);
        if (input != request->images) SG_TRY(check_shape(input, request->inputs[i]));
    }
    for (; request->output_count < model->outputs.count; request->output_count++)
        request->outputs[request->output_count] = (wanted_output){request->output_count, AS_JSON};
    return NULL;
}

/* ---- Replies ---- */

static void write_lists(json_writer *json, const char *key, const sg_tensor *tensor, int axis,
                        int64_t *next) {
    if (axis == sg_tensor_rank(tensor)) {
        json_element(json, key, tensor, (*next)++);
        return;
    }
    json_open(json, key, '[');
    for (int64_t i = 0; i < sg_tensor_dims(tensor)[axis]; i++)
        write_lists(json, NULL, tensor, axis + 1, next);
    json_close(json, ']');
}

static void write_json(sg_text *out, const port_list *outputs, const sg_tensor *const *results) {
    json_writer json = {.text = out};
    bool named = outputs->count != 1;
    if (named) json_open(&json, NULL, '{');
    for (size_t i = 0; i < outputs->count; i++)
        write_lists(&json, named ? outputs->at[i].name : NULL, results[i], 0, &(int64_t){0});
    if (named) json_close(&json, '}');
}

static void write_cell(sg_text *out, const sg_tensor *tensor, int64_t index) {
    size_t length;
    if (sg_tensor_dtype(tensor) == SG_STRING) {
        const char *bytes = sg_tensor_string(tensor, index, &length);
        csv_append_text(out, bytes, length);
    } else {
        json_element(&(json_writer){.text = out}, NULL, tensor, index);
    }
}

static int64_t rows_of(const sg_tensor *tensor) {
    return sg_tensor_rank(tensor) ? sg_tensor_dims(tensor)[0] : 1;
}

static sg_error *write_csv(sg_text *out, const port_list *outputs, const sg_tensor *const *results) {
    int64_t rows = outputs->count ? rows_of(results[0]) : 0;
    for (size_t i = 0; i < outputs->count; i++)
        if (rows_of(results[i]) != rows)
            return sg_fail(SG_ERR_INVALID, "the outputs differ in their rows, so they make no table");
    for (int64_t row = 0; row < rows; row++) {
        size_t cells = 0;
        for (size_t i = 0; i < outputs->count; i++)
            for (int64_t width = sg_tensor_count(results[i]) / rows, at = 0; at < width; at++) {
                sg_text_append(out, ",", cells++ > 0);
                write_cell(out, results[i], row * width + at);
            }
        sg_text_append(out, "\n", 1);
    }
    return NULL;
}

static sg_error *append_bytes(void *text, const void *bytes, size_t length) {
    sg_text_append(text, bytes, length);
    return NULL;
}

sg_error *invocation_write(sg_text *out, body_format format, const port_list *outputs,
                           const sg_tensor *const *results) {
    if (format == FORMAT_CSV) return write_csv(out, outputs, results);
    if (format == FORMAT_LISTS) {
        write_json(out, outputs, results);
        return NULL;
    }
    if (outputs->count == 1) return sg_npy_write(&(sg_sink){append_bytes, out}, results[0]);
    return sg_fail(SG_ERR_INVALID, "a .npy file holds one output, but the model has %zu", outputs->count);
}
