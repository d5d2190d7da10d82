/* The command line, parsed. Strings point into copies of its words, which parsing cuts up. */
#ifndef SG_CLI_OPTIONS_ARGUMENTS_H
#define SG_CLI_OPTIONS_ARGUMENTS_H

#include "cli/cli.h"
#include "cli/inputs/images/preprocess.h"
#include "cli/inputs/text/csv_table.h"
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

typedef struct input_word {
    const char *text;
    bool follows; /* another file after the same --input, as when a shell has expanded a pattern */
} input_word;

typedef struct input_list {
    input_word *at;
    size_t count;
} input_list;

struct arguments {
    command_set command;
    input_list inputs;
    preprocessing preprocessing;
    const char *preprocesses; /* the name of such an option, if one was given */
    csv_dialect csv;
    int batch;
    bool skip_bad;
    const char *model, *params, *device, *save, *expect, *labels, *profile, *dot;
    string_list outputs, input_roles, parameter_roles, disabled_passes;
    fact_list shapes, dtypes;
    sg_precision precision;
    uint64_t seed, weights_seed;
    double tolerance;
    int threads, top, runs, warmup, sessions;
    bool help, json, all, random_weights, random_inputs, pooling_rounds_up, strict_indices, tune;
    const char *compiled_path, *arch, *emit;
    bool device_given, portable, copy_file, map_file;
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

typedef struct option_help {
    const char *name, *value_name, *help; /* a switch has no value */
} option_help;

/* Walks a command's options; `*at` starts as 0. */
bool next_option(command_set command, size_t *at, option_help *help);

#endif
