/* The command line, parsed. Strings point into copies of its words, which parsing cuts up. */
#ifndef SG_CLI_ARGUMENTS_H
#define SG_CLI_ARGUMENTS_H

#include "cli.h"
#include "serve/serve.h"

/* Bits, so that an option can name the commands that take it. */
typedef enum command_set {
    INSPECT = 1,
    RUN = 2,
    BENCH = 4,
    OPS = 8,
    COMPILE = 32,
    SERVER = 16,       /* `serve`, for all its models wherever it stands */
    SERVED_MODEL = 64, /* `serve`, for the model named before it, or for all if there is none */
    SERVE = SERVER | SERVED_MODEL,
} command_set;

typedef struct string_list {
    const char **at;
    size_t count;
} string_list;

typedef struct fact_list {
    sg_fact *at; /* each owns its dims */
    size_t count;
} fact_list;

struct arguments {
    const char *model, *params, *device, *save, *expect, *labels, *profile;
    string_list inputs, outputs, input_roles, parameter_roles, disabled_passes;
    fact_list shapes, dtypes;
    sg_precision precision;
    uint64_t seed, weights_seed;
    double tolerance;
    int threads, top, runs, warmup, sessions;
    bool help, json, all, random_weights, random_inputs, pooling_rounds_up, strict_indices, tune;
    const char *compiled_path, *arch, *emit;
    bool device_given, portable, copy_file;
    serve_options serve;
    int model_count, max_batch;
    double max_delay_ms;
    char **words, **cut_words;
    int word_count;
};

/* `words` follow the command's name. Release the result, also after a failure. */
bool parse_arguments(command_set command, int count, char **words, arguments *args);
/* The arguments of `serve` as they apply to one of its models. Release the result. */
void select_model(const arguments *all, int index, arguments *one);
void release_arguments(arguments *args);
void print_options(command_set command);

#endif
