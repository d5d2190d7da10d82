/* Prints what every function of c_predict_api.h gives, so that MXNet's library and ours can be compared.
 * Usage: predict FOLDER [mxnet]. With `mxnet` it writes the zeros that MXNet leaves uninitialised. */
#include <stdbool.h>
#include <stdint.h>
/* MXNet's own header needs those first. */
#include <mxnet/c_predict_api.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CPU = 1, FLOAT32 = 0, FLOAT64 = 1, FLOAT16 = 2, INT32 = 4, MOST_ELEMENTS = 512 };

static const char *folder;
static bool needs_zeros;

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "%s: %s\n", what, MXGetLastError());
    exit(1);
}

#define OK(call) require((call) == 0, #call)
#define NAMES(...) ((const char *[]){__VA_ARGS__})
#define NUMBERS(...) ((const uint32_t[]){__VA_ARGS__})

static void show_refusal(const char *what, int status) {
    printf("%s: status %d, %s\n", what, status, *MXGetLastError() ? "a message" : "no message");
}

typedef struct file {
    char bytes[8192];
    int size;
} file;

static void read_file(const char *name, const char *ending, file *f) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s%s", folder, name, ending);
    FILE *stream = fopen(path, "rb");
    require(stream != NULL, path);
    f->size = (int)fread(f->bytes, 1, sizeof f->bytes - 1, stream);
    f->bytes[f->size] = '\0';
    fclose(stream);
}

static file symbol, params;
#define MODEL symbol.bytes, params.bytes, params.size, CPU, 0

static void choose_model(const char *name) {
    read_file(name, "-symbol.json", &symbol);
    read_file(name, ".params", &params);
}

/* Seed 0 gives zeros. */
static int set_input(PredictorHandle p, const char *name, uint32_t count, uint32_t seed) {
    float values[MOST_ELEMENTS];
    for (uint32_t i = 0; i < count; i++) values[i] = seed ? (float)((i * 7 + seed * 5) % 23) / 8 - 1.25F : 0;
    return MXPredSetInput(p, name, values, count);
}

static void print_shape(const uint32_t *dims, uint32_t rank, uint32_t *count) {
    *count = 1;
    printf(" shape");
    for (uint32_t i = 0; i < rank; i++) {
        printf(" %u", dims[i]);
        *count *= dims[i];
    }
    printf(", values");
}

static void show_output(const char *what, PredictorHandle p, uint32_t index) {
    uint32_t *dims, rank, count;
    int dtypes[3] = {-1, -1, -1};
    union {
        float floats[MOST_ELEMENTS];
        double doubles[MOST_ELEMENTS];
        int32_t integers[MOST_ELEMENTS];
        uint16_t halves[MOST_ELEMENTS];
    } data;
    OK(MXPredGetOutputType(p, index, dtypes));
    OK(MXPredGetOutputShape(p, index, &dims, &rank));
    printf("%s, output %u: dtypes %d %d %d,", what, index, dtypes[0], dtypes[1], dtypes[2]);
    print_shape(dims, rank, &count);
    OK(MXPredGetOutput(p, index, data.floats, count));
    for (uint32_t i = 0; i < count; i++) {
        if (dtypes[index] == FLOAT32) printf(" %.7f", data.floats[i]);
        if (dtypes[index] == FLOAT64) printf(" %.7f", data.doubles[i]);
        if (dtypes[index] == FLOAT16) printf(" %#x", data.halves[i]);
        if (dtypes[index] == INT32) printf(" %d", data.integers[i]);
    }
    printf("\n");
}

static void run_and_show(const char *what, PredictorHandle p, uint32_t outputs) {
    OK(MXPredForward(p));
    for (uint32_t i = 0; i < outputs; i++) show_output(what, p, i);
}

/* The graph has no variable named "unheard_of". */
#define TRAINING_SHAPES(batch, side) \
    4, NAMES("data", "softmax_label", "box_label", "unheard_of"), NUMBERS(0, 4, 5, 7, 8), \
        NUMBERS(batch, 2, side, side, batch, batch, 3, 1)

static void training_graph(void) {
    PredictorHandle p, larger, smaller;
    choose_model("training");
    OK(MXPredCreate(MODEL, TRAINING_SHAPES(2, 5), &p));
    OK(set_input(p, "data", 100, 1));
    if (needs_zeros) OK(set_input(p, "box_label", 6, 0));
    run_and_show("no labels", p, 2);
    OK(set_input(p, "softmax_label", 2, 0));
    OK(set_input(p, "box_label", 6, 2));
    show_output("set but not run", p, 0);
    run_and_show("labels", p, 2);

    OK(set_input(p, "data", 100, 3));
    for (int step = 0, left = 1; left > 0; step++) OK(MXPredPartialForward(p, step, &left));
    show_output("in steps", p, 1);
    int left = -1;
    OK(MXPredPartialForward(p, 1000, &left));
    printf("past the last step: %d left\n", left);

    OK(MXPredReshape(TRAINING_SHAPES(1, 5), p, &smaller));
    run_and_show("the first row carries over", smaller, 2);
    OK(MXPredReshape(TRAINING_SHAPES(3, 7), smaller, &larger));
    OK(MXPredFree(smaller));
    OK(MXPredFree(p));
    OK(set_input(larger, "data", 294, 4));
    OK(set_input(larger, "box_label", 9, 5));
    run_and_show("reshaped", larger, 2);

    OK(set_input(larger, "conv_weight", 72, 6));
    show_output("a weight set but not run", larger, 1);
    run_and_show("another weight", larger, 2);
    OK(set_input(larger, "bn_gamma", 4, 7));
    run_and_show("two other weights", larger, 2);
    OK(MXPredFree(larger));
}

static void inner_outputs(void) {
    PredictorHandle p;
    choose_model("training");
    OK(MXPredCreatePartialOut(MODEL, TRAINING_SHAPES(1, 4), 3, NAMES("fc", "relu", "softmax"), &p));
    OK(set_input(p, "data", 32, 1));
    OK(set_input(p, "softmax_label", 1, 0));
    run_and_show("inner", p, 3);
    OK(set_input(p, "fc_bias", 3, 2));
    run_and_show("inner with another bias", p, 3);
    OK(MXPredFree(p));
}

/* The file holds `state`, but neither `mix_bias` nor `extra`. */
static void create_cell(uint32_t named_inputs, PredictorHandle *p) {
    choose_model("cell");
    OK(MXPredCreate(MODEL, named_inputs, NAMES("data", "state"), NUMBERS(0, 2, 4), NUMBERS(2, 4, 2, 3), p));
    if (needs_zeros) OK(set_input(*p, "mix_bias", 3, 0));
    if (needs_zeros) OK(set_input(*p, "extra", 6, 0));
    OK(set_input(*p, "data", 8, 1));
}

static void stored_and_missing_variables(void) {
    for (uint32_t named_inputs = 1; named_inputs <= 2; named_inputs++) {
        PredictorHandle p;
        float state[6];
        create_cell(named_inputs, &p);
        run_and_show("the stored state", p, 1);
        OK(MXPredGetOutput(p, 0, state, 6));
        OK(MXPredSetInput(p, "state", state, 6));
        run_and_show("the next state", p, 1);
        OK(set_input(p, "mix_bias", 3, 2));
        OK(set_input(p, "extra", 6, 3));
        run_and_show("nothing missing", p, 1);
        OK(MXPredFree(p));
    }
}

static void other_dtypes(void) {
    PredictorHandle p;
    const double data[] = {1, -2, 0.5, 3, 0.125, -7};
    choose_model("doubles");
    OK(MXPredCreateEx(MODEL, 1, NAMES("data"), NUMBERS(0, 2), NUMBERS(2, 3), 2, NAMES("data", "scale"),
                      (const int[]){FLOAT64, INT32}, &p));
    OK(MXPredSetInput(p, "data", (const void *)data, 6));
    run_and_show("doubles", p, 3);
    OK(MXPredFree(p));
    show_refusal("doubles as floats",
                 MXPredCreate(MODEL, 1, NAMES("data"), NUMBERS(0, 2), NUMBERS(2, 3), &p));
}

static void *run_on_a_thread(void *p) {
    printf("a new thread's error: '%s'\n", MXGetLastError());
    OK(set_input(p, "data", 100, 8));
    OK(set_input(p, "box_label", 6, 9));
    run_and_show("on a thread", p, 2);
    return NULL;
}

/* One after the other, since MXNet's handles share their inputs. */
static void a_handle_for_each_thread(void) {
    PredictorHandle handles[2];
    choose_model("training");
    OK(MXPredCreateMultiThread(MODEL, TRAINING_SHAPES(2, 5), 2, handles));
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        require(pthread_create(&thread, NULL, run_on_a_thread, handles[i]) == 0, "pthread_create");
        pthread_join(thread, NULL);
        OK(MXPredFree(handles[i]));
    }
}

/* Only MXNet reports the hidden outputs that training needs. */
static void print_name(const char *name, NDArrayHandle array, void *context) {
    if (strcmp(name, "bn_mean") == 0 || strcmp(name, "bn_var") == 0) return;
    printf("%s %s%s\n", (const char *)context, name, array ? "" : " without an array");
}

static void monitor(void) {
    PredictorHandle p;
    create_cell(1, &p);
    OK(MXPredSetMonitorCallback(p, print_name, "monitored", false));
    run_and_show("monitored", p, 1);
    OK(MXPredFree(p));
    choose_model("training");
    OK(MXPredCreatePartialOut(MODEL, TRAINING_SHAPES(1, 3), 1, NAMES("softmax"), &p));
    OK(MXPredSetMonitorCallback(p, print_name, "watched", false));
    OK(set_input(p, "data", 18, 1));
    run_and_show("watched", p, 1);
    OK(MXPredFree(p));
}

static void list_arrays(const char *name) {
    NDListHandle list;
    uint32_t length, rank, count;
    const char *key;
    const float *data;
    const uint32_t *dims;
    read_file(name, "", &params);
    OK(MXNDListCreate(params.bytes, params.size, &list, &length));
    for (uint32_t i = 0; i < length; i++) {
        OK(MXNDListGet(list, i, &key, &data, &dims, &rank));
        printf("%s has '%s':", name, key);
        print_shape(dims, rank, &count);
        for (uint32_t j = 0; j < count; j++) printf(" %.7f", data[j]);
        printf("\n");
    }
    show_refusal("an array past the end", MXNDListGet(list, length, &key, &data, &dims, &rank));
    OK(MXNDListFree(list));
    show_refusal("a list cut short", MXNDListCreate(params.bytes, 30, &list, &length));
}

static void refusals(void) {
    PredictorHandle p, other;
    float data[MOST_ELEMENTS];
    uint32_t *dims, rank;
    int dtypes[3];
    choose_model("training");
    show_refusal("no JSON", MXPredCreate("{", params.bytes, params.size, CPU, 0, TRAINING_SHAPES(2, 5), &p));
    show_refusal("weights cut short",
                 MXPredCreate(symbol.bytes, params.bytes, 99, CPU, 0, TRAINING_SHAPES(2, 5), &p));
    show_refusal("no shapes", MXPredCreate(MODEL, 0, NULL, NULL, NULL, &p));
    show_refusal("three channels",
                 MXPredCreate(MODEL, 1, NAMES("data"), NUMBERS(0, 4), NUMBERS(2, 3, 5, 5), &p));
    show_refusal("an unknown node",
                 MXPredCreatePartialOut(MODEL, TRAINING_SHAPES(2, 5), 1, NAMES("fc9"), &p));
    OK(MXPredCreate(MODEL, TRAINING_SHAPES(2, 5), &p));
    show_refusal("an unknown input", set_input(p, "unheard_of", 1, 1));
    show_refusal("an auxiliary state", set_input(p, "bn_moving_mean", 4, 1));
    show_refusal("a short input", set_input(p, "data", 99, 1));
    show_refusal("a short weight", set_input(p, "fc_bias", 2, 1));
    show_refusal("a short output", MXPredGetOutput(p, 0, data, 5));
    show_refusal("an output past the end", MXPredGetOutput(p, 2, data, 6));
    show_refusal("a shape past the end", MXPredGetOutputShape(p, 2, &dims, &rank));
    show_refusal("a dtype past the end", MXPredGetOutputType(p, 2, dtypes));
    show_refusal("a batch that the label lacks",
                 MXPredReshape(1, NAMES("data"), NUMBERS(0, 4), NUMBERS(3, 2, 5, 5), p, &other));
    OK(set_input(p, "data", 100, 1));
    OK(set_input(p, "box_label", 6, 2));
    run_and_show("after errors", p, 2);
    OK(MXPredFree(p));
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    folder = argv[1];
    needs_zeros = argc > 2;
    training_graph();
    inner_outputs();
    stored_and_missing_variables();
    other_dtypes();
    a_handle_for_each_thread();
    monitor();
    list_arrays("cell.params");
    list_arrays("unnamed.nd");
    refusals();
    return 0;
}
