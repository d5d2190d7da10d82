#include "arguments.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Returns what the value should have been, or NULL if it was taken. */
typedef const char *(*value_parser)(char *value, void *field, arguments *args);

static bool read_number(const char *text, char **end, uint64_t most, uint64_t *number) {
    errno = 0;
    *number = strtoull(text, end, 10);
    return isdigit((unsigned char)*text) && errno == 0 && *number <= most;
}

static bool read_whole_number(const char *text, uint64_t most, uint64_t *number) {
    char *end;
    return read_number(text, &end, most, number) && !*end;
}

static const char *as_text(char *value, void *field, arguments *args) {
    (void)args;
    *(const char **)field = value;
    return *value ? NULL : "a name";
}

static const char *as_item(char *value, void *field, arguments *args) {
    string_list *list = field;
    return as_text(value, &list->at[list->count++], args);
}

static const char *as_natural(char *value, void *field, arguments *args) {
    (void)args;
    uint64_t number;
    if (!read_whole_number(value, INT_MAX, &number)) return "a whole number";
    *(int *)field = (int)number;
    return NULL;
}

static const char *as_count(char *value, void *field, arguments *args) {
    return as_natural(value, field, args) || *(int *)field == 0 ? "a whole number above 0" : NULL;
}

static const char *as_seed(char *value, void *field, arguments *args) {
    args->random_weights |= field == &args->weights_seed;
    return read_whole_number(value, UINT64_MAX, field) ? NULL : "a whole number";
}

static const char *as_tolerance(char *value, void *field, arguments *args) {
    (void)args;
    char *end;
    double *tolerance = field;
    *tolerance = strtod(value, &end);
    return end != value && !*end && isfinite(*tolerance) && *tolerance >= 0 ? NULL : "a number, such as 1e-4";
}

static const char *as_duration(char *value, void *field, arguments *args) {
    return as_tolerance(value, field, args) || *(double *)field > 1e9 ? "a number, such as 2.5" : NULL;
}

static const char *as_port(char *value, void *field, arguments *args) {
    return as_natural(value, field, args) || *(int *)field > UINT16_MAX ? "a number up to 65535" : NULL;
}

static const char *as_bytes(char *value, void *field, arguments *args) {
    (void)args;
    static const char units[] = "KMG", expected[] = "a size, such as 4096, 64K, 16M or 2G";
    uint64_t number;
    char *end;
    if (!read_number(value, &end, SIZE_MAX / 4, &number) || number == 0) return expected;
    const char *unit = *end && !end[1] ? strchr(units, toupper((unsigned char)*end)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    *(size_t *)field = (size_t)number << shift;
    return (*end && !unit) || number > SIZE_MAX / 4 >> shift ? expected : NULL;
}

static const char *as_device(char *value, void *field, arguments *args) {
    args->device_given = true;
    bool known = fnmatch("@(cpu|reference|cuda|cuda:+([0-9]))", value, FNM_EXTMATCH) == 0;
    return known ? as_text(value, field, args) : "cpu, cuda, cuda:N or reference";
}

static const char *const precision_names[] = {[SG_PRECISION_F32] = "f32",
                                              [SG_PRECISION_TF32] = "tf32",
                                              [SG_PRECISION_F16] = "f16",
                                              [SG_PRECISION_BF16] = "bf16"};

static const char *as_precision(char *value, void *field, arguments *args) {
    (void)args;
    for (size_t i = 0; i < COUNT_OF(precision_names); i++) {
        if (strcmp(value, precision_names[i]) != 0) continue;
        *(sg_precision *)field = (sg_precision)i;
        return NULL;
    }
    return "f32, tf32, f16 or bf16";
}

/* Cuts NAME=VALUE in two and returns the value. Without an equals sign the name is NULL. */
static char *cut_name(char *text, const char **name) {
    char *equals = strrchr(text, '=');
    *name = equals ? text : NULL;
    if (equals) *equals = '\0';
    return equals ? equals + 1 : text;
}

static sg_fact *next_fact(fact_list *list) {
    sg_fact *fact = &list->at[list->count++];
    *fact = (sg_fact){.rank = SG_UNKNOWN};
    return fact;
}

static const char *as_shape(char *value, void *field, arguments *args) {
    (void)args;
    static const char expected[] = "a shape, such as data=1x3x224x224";
    sg_fact *fact = next_fact(field);
    char *at = cut_name(value, &fact->name);
    int64_t *dims = allocate(strlen(at), sizeof *dims);
    fact->dims = dims;
    for (fact->rank = 0; *at; fact->rank++) {
        uint64_t size = 0;
        bool unknown = *at == '?';
        if (unknown)
            at++;
        else if (!read_number(at, &at, INT64_MAX, &size))
            return expected;
        dims[fact->rank] = unknown ? SG_UNKNOWN : (int64_t)size;
        if (*at && *at != ',' && (*at != 'x' || !at[1])) return expected;
        if (*at) at++;
    }
    return fact->name || fact->rank ? NULL : expected;
}

static const char *as_dtype(char *value, void *field, arguments *args) {
    (void)args;
    sg_fact *fact = next_fact(field);
    fact->dtype = sg_dtype_from_name(cut_name(value, &fact->name));
    return fact->dtype == SG_DTYPE_UNKNOWN ? "a NumPy dtype, such as data=float16" : NULL;
}

static const char *as_role(char *value, void *field, arguments *args) {
    (void)field;
    const char *name, *role = cut_name(value, &name);
    if (name && strcmp(role, "input") == 0) return as_item(value, &args->input_roles, args);
    if (name && strcmp(role, "parameter") == 0) return as_item(value, &args->parameter_roles, args);
    return "NAME=input or NAME=parameter";
}

typedef struct option {
    const char *name, *value_name;
    unsigned commands;
    value_parser parse; /* NULL for a switch */
    size_t offset;
    const char *help;
} option;

#define AT(field) offsetof(arguments, field)
enum { MODEL = INSPECT | RUN | COMPILE | BENCH | SERVED_MODEL, ALL = MODEL | OPS };

/* clang-format off */
static const option options[] = {
    {"input", "[NAME=]FILE", MODEL, as_item, AT(inputs), ".npy, JSON or `zeros`; a bare .npz feeds by name"},
    {"random-inputs", NULL, RUN, NULL, AT(random_inputs), "seeded values for the inputs that are not given"},
    {"save", "OUT.npz", RUN, as_text, AT(save), "store the outputs"},
    {"expect", "REF.npz", RUN, as_text, AT(expect), "fail unless the outputs match these"},
    {"tolerance", "X", RUN, as_tolerance, AT(tolerance), "of the relative L2 error (default 1e-4)"},
    {"top", "K", RUN, as_count, AT(top), "show the K largest values of each row"},
    {"labels", "FILE", RUN, as_text, AT(labels), "names for --top, one a line"},
    {"runs", "N", BENCH, as_count, AT(runs), "timed runs per session (default: about 2 seconds' worth)"},
    {"warmup", "N", BENCH, as_natural, AT(warmup), "runs before the timing (default 5)"},
    {"sessions", "N", BENCH, as_count, AT(sessions), "run N sessions at once, each on a thread"},
    {"profile", "TRACE.json", BENCH, as_text, AT(profile), "time each step: a table, and a Chrome trace"},
    {"out", "FILE.sgm", COMPILE, as_text, AT(compiled_path), "the file to write; -o is the same"},
    {"arch", "sm_90", COMPILE, as_text, AT(arch), "compile for such a GPU, which need not be present"},
    {"emit", "DIR", COMPILE, as_text, AT(emit), "write the IR, the steps, the memory plan and CUDA source"},
    {"portable", NULL, COMPILE, NULL, AT(portable), "store only the graph and the weights"},
    {"host", "ADDRESS", SERVER, as_text, AT(serve.host), "to listen on (default 127.0.0.1)"},
    {"port", "N", SERVER, as_port, AT(serve.port), "default 8000; 0 lets the system choose"},
    {"sessions", "N", SERVER, as_count, AT(serve.sessions), "runs at once (default: the cores, over --threads)"},
    {"threads", "N", SERVER, as_count, AT(threads), "per session (default: the cores, over --sessions)"},
    {"max-batch", "ROWS", SERVED_MODEL, as_count, AT(max_batch), "let requests share a run, if a check allows it"},
    {"max-delay", "MS", SERVED_MODEL, as_duration, AT(max_delay_ms), "the wait for a batch to fill (default 1)"},
    {"max-queue", "N", SERVER, as_natural, AT(serve.max_queue), "waiting requests per model (default 256)"},
    {"max-connections", "N", SERVER, as_count, AT(serve.max_connections), "default 1024"},
    {"max-body", "BYTES", SERVER, as_bytes, AT(serve.max_body), "of one request (default 64M)"},
    {"max-buffered", "BYTES", SERVER, as_bytes, AT(serve.max_buffered), "of all bodies under way (default 1G)"},
    {"max-memory", "BYTES", SERVER, as_bytes, AT(serve.max_memory), "of one run (default 1G)"},
    {"idle-timeout", "SECONDS", SERVER, as_count, AT(serve.idle_seconds), "of a silent connection (default 60)"},
    {"run-timeout", "SECONDS", SERVER, as_duration, AT(serve.run_seconds), "of one run (default 60; 0 for none)"},
    {"all", NULL, INSPECT, NULL, AT(all), "list every node too"},
    {"all", NULL, OPS, NULL, AT(all), "with attributes, and differences from MXNet"},
    {"shape", "[NAME=]1x3x8x8", MODEL, as_shape, AT(shapes), "a variable's shape; ? is an unknown dimension"},
    {"dtype", "[NAME=]float16", MODEL, as_dtype, AT(dtypes), "a variable's dtype"},
    {"output", "NAME", MODEL, as_item, AT(outputs), "compute this node in place of the heads; repeatable"},
    {"params", "FILE", MODEL, as_text, AT(params), "the weights, if they do not lie beside the graph"},
    {"random-weights", "SEED", MODEL, as_seed, AT(weights_seed), "make up the weights that the graph lacks"},
    {"role", "NAME=ROLE", MODEL, as_role, 0, "treat a variable as an `input` or a `parameter`"},
    {"pooling-rounds-up", NULL, MODEL, NULL, AT(pooling_rounds_up), "for files from before pooling_convention"},
    {"copy-file", NULL, MODEL & ~SERVE, NULL, AT(copy_file), "read a .sgm file into memory, so that it may be overwritten"},
    {"device", "DEVICE", MODEL | SERVER, as_device, AT(device), "cpu (default), cuda, cuda:N or reference"},
    {"precision", "NAME", MODEL | SERVER, as_precision, AT(precision), "f32 (default), tf32, f16 or bf16"},
    {"threads", "N", MODEL & ~SERVE, as_count, AT(threads), "per session (default: the usable cores)"},
    {"seed", "N", RUN | BENCH | SERVER, as_seed, AT(seed), "of random operators and of made-up inputs"},
    {"strict-indices", NULL, RUN | COMPILE | BENCH | SERVER, NULL, AT(strict_indices), "an index out of range is an error"},
    {"tune", NULL, RUN | COMPILE | BENCH | SERVER, NULL, AT(tune), "time each step's candidates, and remember the winners"},
    {"no-pass", "NAME", RUN | COMPILE | BENCH | SERVER, as_item, AT(disabled_passes), "switch off an optimisation, or `all`"},
    {"json", NULL, ALL & ~SERVE, NULL, AT(json), "print one JSON object"},
    {"help", NULL, ALL, NULL, AT(help), "print this text"},
};
/* clang-format on */

void print_options(command_set command) {
    for (const option *o = options; o < options + COUNT_OF(options); o++)
        if (o->commands & command)
            printf("  --%s %-*s%s\n", o->name, 22 - (int)strlen(o->name), o->value_name ? o->value_name : "",
                   o->help);
}

static const option *find_option(command_set command, const char *name, size_t length) {
    for (const option *o = options; o < options + COUNT_OF(options); o++)
        if (o->commands & command && strlen(o->name) == length && strncmp(o->name, name, length) == 0)
            return o;
    return NULL;
}

/* Takes words[*at], and the next word if that is its value. An option that is not for one of `wanted` is
 * passed. */
static bool parse_option(command_set command, command_set wanted, int count, char **words, int *at,
                         arguments *args) {
    char *word = words[*at], *equals = strchr(word, '=');
    int length = (int)(equals ? (size_t)(equals - word) : strlen(word));
    const option *o = word[1] == '-' ? find_option(command, word + 2, (size_t)length - 2) : NULL;
    if (length == 2 && word[1] == 'o') o = find_option(command, "out", strlen("out"));
    if (!o) return fail("unknown option %.*s", length, word);
    if (!(o->commands & wanted)) {
        *at += o->parse && !equals;
        return true;
    }
    void *field = (char *)args + o->offset;
    if (!o->parse) {
        *(bool *)field = true;
        return !equals || fail("--%s takes no value", o->name);
    }
    if (!equals && *at + 1 == count) return fail("--%s needs a value: %s", o->name, o->value_name);
    char *value = equals ? equals + 1 : words[++*at], *uncut = format_text("%s", value);
    const char *expected = o->parse(value, field, args);
    if (expected) fail("--%s takes %s, not '%s'", o->name, expected, uncut);
    free(uncut);
    return !expected;
}

/* `chosen` counts the models of `serve` from 1; 0 takes the options of all. */
static bool parse_words(command_set command, int count, char **words, int chosen, arguments *args) {
    size_t most = (size_t)count;
    *args = (arguments){.inputs.at = allocate(most, sizeof(char *)),
                        .outputs.at = allocate(most, sizeof(char *)),
                        .input_roles.at = allocate(most, sizeof(char *)),
                        .parameter_roles.at = allocate(most, sizeof(char *)),
                        .disabled_passes.at = allocate(most, sizeof(char *)),
                        .shapes.at = allocate(most, sizeof(sg_fact)),
                        .dtypes.at = allocate(most, sizeof(sg_fact)),
                        .device = "cpu",
                        .tolerance = 1e-4,
                        .warmup = 5,
                        .sessions = 1,
                        .serve = SERVE_DEFAULTS,
                        .max_batch = 1,
                        .max_delay_ms = 1,
                        .words = words,
                        .cut_words = allocate(most, sizeof(char *)),
                        .word_count = count};
    for (int at = 0; at < count; at++) args->cut_words[at] = format_text("%s", words[at]);
    bool options_ended = false;
    for (int at = 0; at < count; at++) {
        const char *word = args->cut_words[at];
        bool of_another = chosen && args->model_count && args->model_count != chosen;
        if (options_ended || word[0] != '-' || !word[1]) {
            if ((args->model && command != SERVE) || command == OPS)
                return fail("unexpected argument '%s'", word);
            if (++args->model_count == chosen || !chosen) args->model = word;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(word, "-h") == 0) {
            args->help = true;
        } else if (!parse_option(command, of_another ? SERVER : command, count, args->cut_words, &at, args)) {
            return false;
        }
    }
    if (command == COMPILE && args->model && !args->compiled_path && !args->help)
        return fail("name the file to write with -o FILE.sgm");
    return args->model || args->help || command == OPS || fail("no model was named");
}

bool parse_arguments(command_set command, int count, char **words, arguments *args) {
    return parse_words(command, count, words, 0, args);
}

void select_model(const arguments *all, int index, arguments *one) {
    parse_words(SERVE, all->word_count, all->words, index + 1, one);
}

void release_arguments(arguments *args) {
    for (int i = 0; i < args->word_count; i++) free(args->cut_words[i]);
    free(args->cut_words);
    for (size_t i = 0; i < args->shapes.count; i++) free((void *)args->shapes.at[i].dims);
    free(args->shapes.at);
    free(args->dtypes.at);
    free(args->inputs.at);
    free(args->outputs.at);
    free(args->input_roles.at);
    free(args->parameter_roles.at);
    free(args->disabled_passes.at);
}
