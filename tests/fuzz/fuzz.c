#include "fuzz.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/shape.h"
#include "graph/attr.h"

/* A model may rightly ask for hours of work, which teaches a fuzzer nothing. */
static const double MOST_FLOPS = 2e7, MOST_ELEMENTS = 3e5, MOST_MILLISECONDS = 500;

bool prints_refusals;

bool accepted(sg_error *error) {
    if (sg_error_code(error) == SG_ERR_INTERNAL) {
        fprintf(stderr, "internal error: %s\n", sg_error_message(error));
        abort();
    }
    if (error && prints_refusals) fprintf(stderr, "  refused: %s\n", sg_error_message(error));
    bool none = error == NULL;
    sg_error_free(error);
    return none;
}

void read_bytes(const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) (void)((const volatile char *)bytes)[i];
}

void read_tensor(const sg_tensor *tensor) {
    if (sg_tensor_dtype(tensor) != SG_STRING) {
        read_bytes(sg_tensor_data(tensor), sg_tensor_bytes(tensor));
        return;
    }
    for (int64_t i = 0; i < sg_tensor_count(tensor); i++) {
        size_t length;
        const char *string = sg_tensor_string(tensor, i, &length);
        read_bytes(string, length);
    }
}

input_file read_input(const char *path) {
    int file = open(path, O_RDONLY | O_CLOEXEC);
    off_t size = file < 0 ? -1 : lseek(file, 0, SEEK_END);
    input_file input = {size < 0 ? NULL : malloc((size_t)size + !size), (size_t)size};
    if (!input.data || pread(file, input.data, input.size, 0) != size) abort();
    close(file);
    return input;
}

const char *as_file(const void *data, size_t size) {
    static int file = -1;
    static char path[32];
    if (file < 0) file = memfd_create("input", 0);
    if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) != (ssize_t)size) abort();
    snprintf(path, sizeof path, "/dev/fd/%d", file);
    return path;
}

typedef struct exercise {
    sg_model *model;
    sg_inference *inference;
    sg_session *session;
    double *flops;
    sg_tensor **inputs;
    size_t input_count;
} exercise;

static void release(exercise *e) {
    for (size_t i = 0; i < e->input_count; i++) sg_tensor_free(e->inputs[i]);
    free(e->inputs);
    free(e->flops);
    sg_session_free(e->session);
    sg_inference_free(e->inference);
    sg_model_free(e->model);
    *e = (exercise){0};
}

static double count_elements(const exercise *e, sg_list list) {
    double sum = 0;
    for (size_t i = 0; i < sg_model_count(e->model, list); i++) {
        sg_fact fact = sg_inference_get(e->inference, list, i);
        double count = 1;
        for (int axis = 0; axis < fact.rank; axis++)
            count *= fact.dims[axis] > 0 ? (double)fact.dims[axis] : 1;
        sum += count;
    }
    return sum;
}

/* Gives the inputs a size wherever the file leaves one open, as it does for a batch. */
static sg_error *choose_open_sizes(exercise *e) {
    enum { MOST_INPUTS = 8, SIZE = 2 };
    sg_fact facts[MOST_INPUTS];
    int64_t dims[MOST_INPUTS][SG_MAX_RANK];
    size_t count = 0;
    for (; count < MOST_INPUTS && count < sg_model_count(e->model, SG_LIST_INPUTS); count++) {
        sg_fact *fact = &facts[count];
        *fact = sg_inference_get(e->inference, SG_LIST_INPUTS, count);
        for (int axis = 0; axis < fact->rank; axis++)
            dims[count][axis] = fact->dims[axis] < 0 ? SIZE : fact->dims[axis];
        fact->dims = dims[count];
    }
    sg_inference *chosen;
    SG_TRY(sg_model_infer(e->model, facts, count, &chosen));
    sg_inference_free(e->inference);
    e->inference = chosen;
    return NULL;
}

static sg_error *load(exercise *e, const void *data, size_t size, bool random_weights) {
    sg_load_options options = {.size = sizeof options, .random_weights = random_weights};
    SG_TRY(sg_model_load_memory(data, size, NULL, 0, &options, &e->model));
    SG_TRY(sg_model_infer(e->model, NULL, 0, &e->inference));
    if (!sg_inference_complete(e->inference)) SG_TRY(choose_open_sizes(e));
    return sg_inference_check_complete(e->inference);
}

static bool lacks_weights(const sg_model *model) {
    for (size_t i = 0; i < sg_model_count(model, SG_LIST_PARAMETERS); i++)
        if (!sg_model_parameter(model, i)) return true;
    return false;
}

/* Inputs that are only planned for need no bytes, except for the few values that may decide shapes. */
static sg_error *make_inputs(exercise *e, bool filled) {
    static int64_t zeros[SG_MAX_VALUES];
    size_t count = sg_model_count(e->model, SG_LIST_INPUTS);
    e->inputs = calloc(count + 1, sizeof(sg_tensor *));
    if (!e->inputs) return sg_out_of_memory();
    for (; e->input_count < count; e->input_count++) {
        sg_fact fact = sg_inference_get(e->inference, SG_LIST_INPUTS, e->input_count);
        sg_tensor **input = &e->inputs[e->input_count];
        SG_TRY(filled ? sg_inference_random_input(e->inference, e->input_count, 1, input)
                      : sg_tensor_wrap(fact.dtype, fact.rank, fact.dims, zeros, SG_MEMORY_HOST, input));
    }
    return NULL;
}

/* `*loaded` is false if the weights would be too large to make up, and `*small` if a run would be. */
static sg_error *load_with_weights(exercise *e, const void *data, size_t size, bool *loaded, bool *small) {
    *loaded = *small = false;
    SG_TRY(load(e, data, size, false));
    e->flops = calloc(sg_model_node_count(e->model) + 1, sizeof *e->flops);
    if (!e->flops) return sg_out_of_memory();
    SG_TRY(sg_inference_flops(e->inference, e->flops));
    double flops = 0;
    for (size_t i = 0; i < sg_model_node_count(e->model); i++) flops += isnan(e->flops[i]) ? 0 : e->flops[i];
    if (count_elements(e, SG_LIST_PARAMETERS) > MOST_ELEMENTS) return NULL;
    *loaded = true;
    *small = flops < MOST_FLOPS && count_elements(e, SG_LIST_ENTRIES) < MOST_ELEMENTS;
    if (!lacks_weights(e->model)) return NULL;
    release(e);
    return load(e, data, size, true);
}

/* What a compiled file stores for images and classes. */
static sg_error *use_images_and_labels(const sg_model *model) {
    enum { MOST_BYTES = 1 << 18 };
    static uint8_t pixels[5][7][3];
    for (size_t i = 0; i < sg_model_label_count(model); i++)
        read_bytes(sg_model_label(model, i), strlen(sg_model_label(model, i)));
    const sg_image_options *steps = sg_model_image_options(model);
    if (!steps) return NULL;
    size_t input;
    sg_tensor *image, *values = NULL;
    SG_TRY(sg_model_find(model, SG_LIST_INPUTS, steps->input, &input));
    SG_TRY(sg_tensor_wrap(SG_UINT8, 3, (int64_t[]){5, 7, 3}, pixels, SG_MEMORY_HOST, &image));
    sg_error *error = sg_model_read_images(model, input, image, MOST_BYTES, &values);
    if (!error) read_tensor(values);
    sg_tensor_free(values);
    sg_tensor_free(image);
    return error;
}

static sg_error *run(exercise *e, const void *data, size_t size, const sg_session_options *options) {
    bool loaded, small;
    SG_TRY(load_with_weights(e, data, size, &loaded, &small));
    if (!loaded) return NULL;
    SG_TRY(use_images_and_labels(e->model));
    SG_TRY(sg_session_create(e->model, options, &e->session));
    SG_TRY(make_inputs(e, small));
    const sg_tensor *const *inputs = (const sg_tensor *const *)e->inputs;
    SG_TRY(sg_session_prepare(e->session, inputs, e->input_count));
    const sg_run_report *report = sg_session_report(e->session);
    if (!small || (report && report->flops > MOST_FLOPS)) return NULL;
    sg_run_options limits = {.size = sizeof limits, .timeout_ms = MOST_MILLISECONDS};
    SG_TRY(sg_session_run(e->session, inputs, e->input_count, NULL, 0, &limits));
    for (size_t i = 0; i < sg_model_count(e->model, SG_LIST_OUTPUTS); i++)
        read_tensor(sg_session_output(e->session, i));
    return NULL;
}

sg_error *exercise_model(const void *data, size_t size, const sg_session_options *options) {
    exercise e = {0};
    sg_error *error = run(&e, data, size, options);
    release(&e);
    return error;
}

sg_error *compile_model(const void *data, size_t size, const sg_save_options *options, const char *path) {
    exercise e = {0};
    bool loaded, small;
    sg_error *error = load_with_weights(&e, data, size, &loaded, &small);
    if (!error)
        error = small ? sg_model_save(e.model, path, options, NULL) : sg_fail(SG_ERR_LIMIT, "it is large");
    release(&e);
    return error;
}
