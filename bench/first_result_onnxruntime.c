/* ONNX Runtime through its C API. Its wheel has the library and no header, so the calls are taken from its
 * table by position, which its ABI fixes. The settings are the library's path, the output's name, the level
 * of optimisation, and then pairs of a session option and its value. A .ort file is mapped and used in place.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "first_result.h"

enum {
    GET_ERROR_MESSAGE = 2,
    CREATE_ENV = 3,
    CREATE_SESSION = 7,
    CREATE_SESSION_FROM_ARRAY = 8,
    RUN = 9,
    CREATE_SESSION_OPTIONS = 10,
    SET_OPTIMIZATION_LEVEL = 23,
    SET_INTRA_OP_THREADS = 24,
    CREATE_TENSOR_WITH_DATA = 49,
    GET_TENSOR_DATA = 51,
    CREATE_CPU_MEMORY_INFO = 69,
    ADD_SESSION_CONFIG_ENTRY = 130,
};
enum { API_VERSION = 16, LOG_ERRORS = 3, ELEMENT_FLOAT = 1 };

typedef void (*any_call)(void);
typedef struct api_base {
    const any_call *(*table)(uint32_t version);
} api_base;

static const any_call *calls;

#define CALL(position, ...) ((void *(*)(__VA_ARGS__))calls[position])

static _Noreturn void fail(const char *message) {
    fprintf(stderr, "ONNX Runtime: %s\n", message);
    exit(EXIT_FAILURE);
}

static void check(void *status) {
    if (status) fail(CALL(GET_ERROR_MESSAGE, void *)(status));
}

static void open_library(const char *path) {
    void *library = dlopen(path, RTLD_LAZY), *symbol = library ? dlsym(library, "OrtGetApiBase") : NULL;
    if (!symbol) fail(dlerror());
    const api_base *(*base)(void);
    memcpy((void *)&base, (void *)&symbol, sizeof base);
    calls = base()->table(API_VERSION);
    if (!calls) fail("the library is too old");
}

static void *open_session(const request *r) {
    void *environment, *options, *made;
    check(CALL(CREATE_ENV, int, const char *, void **)(LOG_ERRORS, "start", &environment));
    check(CALL(CREATE_SESSION_OPTIONS, void **)(&options));
    check(CALL(SET_INTRA_OP_THREADS, void *, int)(options, r->threads));
    check(CALL(SET_OPTIMIZATION_LEVEL, void *, int)(options, (int)strtol(r->settings[2], NULL, 10)));
    for (char **pair = r->settings + 3; pair[0] && pair[1]; pair += 2)
        check(CALL(ADD_SESSION_CONFIG_ENTRY, void *, const char *, const char *)(options, pair[0], pair[1]));
    const char *suffix = strrchr(r->model, '.');
    if (!suffix || strcmp(suffix, ".ort") != 0) {
        check(CALL(CREATE_SESSION, void *, const char *, void *, void **)(environment, r->model, options,
                                                                          &made));
        return made;
    }
    int file = open(r->model, O_RDONLY | O_CLOEXEC);
    size_t size = (size_t)lseek(file, 0, SEEK_END);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED) fail("cannot map the model");
    check(CALL(CREATE_SESSION_FROM_ARRAY, void *, void *, size_t, void *, void **)(environment, bytes, size,
                                                                                   options, &made));
    return made;
}

static void *session, *input, *output;
static const char *input_name = "data", *output_name;

void run_again(void) {
    check(CALL(RUN, void *, void *, const char **, void **, size_t, const char **, size_t,
               void **)(session, NULL, &input_name, &input, 1, &output_name, 1, &output));
}

const float *first_result(const request *r) {
    open_library(r->settings[0]);
    session = open_session(r);
    void *memory, *values;
    check(CALL(CREATE_CPU_MEMORY_INFO, int, int, void **)(0, 0, &memory));
    check(CALL(CREATE_TENSOR_WITH_DATA, void *, void *, size_t, const int64_t *, size_t, int,
               void **)(memory, r->input, r->input_bytes, r->dims, (size_t)r->rank, ELEMENT_FLOAT, &input));
    mark_ready();
    output_name = r->settings[1];
    run_again();
    check(CALL(GET_TENSOR_DATA, void *, void **)(output, &values));
    return values;
}
