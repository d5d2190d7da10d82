#include "cli/options/arguments.h"

#include <stdlib.h>
#include <string.h>

#include "base/text/nearest.h"
#include "cli/options/option_values.h"

typedef struct option {
    const char *name, *value_name;
    unsigned commands;
    value_parser *parse; /* NULL for a switch */
    size_t offset;
    const char *help;
} option;

#define AT(field) offsetof(arguments, field)
enum { MODEL = INSPECT | RUN | COMPILE | BENCH | SERVED_MODEL, FED = RUN | BENCH, ALL = MODEL | OPS };

/* clang-format off */
static const option options[] = {
    {"input", "[NAME=]FILE...", MODEL & ~SERVE, as_input, AT(inputs), ".npy, JSON, CSV, images or `zeros`; a bare .npz feeds by name"},
    {"input", "[NAME=]FILE", SERVED_MODEL, as_input, AT(inputs), "a sample for the warm-up and the batching check"},
    {"batch", "N", RUN, as_count, AT(batch), "run N rows or images at a time, and write CSV as it goes"},
    {"skip-bad", NULL, RUN, NULL, AT(skip_bad), "go on past a row or an image that is at fault, and list it"},
    {"random-inputs", NULL, RUN, NULL, AT(random_inputs), "seeded values for the inputs that are not given"},
    {"save", "OUT.npz", RUN, as_save, AT(save), "store the outputs, as .npz, .npy or .csv"},
    {"expect", "REF.npz", RUN, as_text, AT(expect), "fail unless the outputs match these"},
    {"tolerance", "X", RUN, as_tolerance, AT(tolerance), "of the relative L2 error (default 1e-4)"},
    {"top", "K", RUN, as_count, AT(top), "show the K largest values of each row"},
    {"labels", "FILE", RUN, as_text, AT(labels), "names for --top, one a line"},
    {"resize", "HxW", FED, as_resize, AT(preprocessing), "resize images; short:N keeps their proportions"},
    {"antialias", NULL, FED, NULL, AT(preprocessing.antialias), "shrink images as Pillow does, not as OpenCV does"},
    {"crop", "HxW", FED, as_extent, AT(preprocessing.crop), "then keep their middle"},
    {"bgr", NULL, FED, NULL, AT(preprocessing.bgr), "then swap red and blue"},
    {"scale", "X", FED, as_scale, AT(preprocessing.scale), "then multiply, such as by 1/255"},
    {"mean", "A,B,C", FED, as_channels, AT(preprocessing.mean), "then subtract one value, or one for each channel"},
    {"std", "A,B,C", FED, as_channels, AT(preprocessing.std), "then divide likewise"},
    {"columns", "A,B,4-9", FED, as_text, AT(csv.columns), "the CSV columns to read, by name or number, in this order"},
    {"separator", "C", FED, as_separator, AT(csv.separator), "of CSV: a character, tab or none (default: as found)"},
    {"decimal", "C", FED, as_decimal, AT(csv.decimal), "CSV's decimal mark, where the file leaves a doubt"},
    {"header", "yes|no", FED, as_header, AT(csv.header), "whether CSV starts with one (default: as found)"},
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
    {"min-rate", "BYTES", SERVER, as_bytes, AT(serve.min_rate), "a second, at which a body must move (default 16K)"},
    {"run-timeout", "SECONDS", SERVER, as_duration, AT(serve.run_seconds), "of one run (default 60; 0 for none)"},
    {"drain-timeout", "SECONDS", SERVER, as_duration, AT(serve.drain_seconds), "of one run after SIGTERM (default 0.1)"},
    {"all", NULL, INSPECT, NULL, AT(all), "list the parameters too; in JSON, every node"},
    {"dot", "FILE", INSPECT, as_text, AT(dot), "draw the graph for Graphviz; - is standard output"},
    {"all", NULL, OPS, NULL, AT(all), "with attributes, and differences from the source"},
    {"shape", "[NAME=]1x3x8x8", MODEL, as_shape, AT(shapes), "a variable's shape; ? is an unknown dimension"},
    {"dtype", "[NAME=]float16", MODEL, as_dtype, AT(dtypes), "a variable's dtype"},
    {"output", "NAME", MODEL, as_item, AT(outputs), "compute this node in place of the heads; repeatable"},
    {"params", "FILE", MODEL, as_text, AT(params), "the weights, if they do not lie beside the graph"},
    {"random-weights", "SEED", MODEL, as_seed, AT(weights_seed), "make up the weights that the graph lacks"},
    {"role", "NAME=ROLE", MODEL, as_role, 0, "treat a variable as an `input` or a `parameter`"},
    {"pooling-rounds-up", NULL, MODEL, NULL, AT(pooling_rounds_up), "for files from before pooling_convention"},
    {"copy-file", NULL, MODEL & ~SERVE, NULL, AT(copy_file), "read all of a .sgm file into memory, and check it at once"},
    {"map-file", NULL, MODEL, NULL, AT(map_file), "map a .sgm file that nothing will write to while it is in use"},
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

bool next_option(command_set command, size_t *at, option_help *help) {
    while (*at < COUNT_OF(options) && !(options[*at].commands & command)) ++*at;
    if (*at == COUNT_OF(options)) return false;
    const option *o = &options[(*at)++];
    *help = (option_help){o->name, o->value_name, o->help};
    return true;
}

static bool refuse_option(command_set command, const char *word, int length) {
    char *typed = format_text("%.*s", length, word);
    sg_nearest nearest = {typed + strspn(typed, "-")};
    option_help o;
    for (size_t at = 0; next_option(command, &at, &o);) sg_nearest_offer(&nearest, o.name);
    if (nearest.best)
        fail("unknown option %s; did you mean --%s?", typed, nearest.best);
    else
        fail("unknown option %s", typed);
    free(typed);
    return false;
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
    if (!o) return refuse_option(command, word, length);
    if (o->offset - AT(preprocessing) < sizeof args->preprocessing) args->preprocesses = o->name;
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
    *args = (arguments){.command = command,
                        .inputs.at = allocate(most, sizeof(input_word)),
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
    bool options_ended = false, after_input = false;
    for (int at = 0; at < count; at++) {
        const char *word = args->cut_words[at];
        bool of_another = chosen && args->model_count && args->model_count != chosen;
        size_t inputs = args->inputs.count;
        bool is_operand = options_ended || word[0] != '-' || !word[1];
        if (is_operand && after_input && args->model) {
            args->inputs.at[args->inputs.count++] = (input_word){word, .follows = true};
        } else if (is_operand) {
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
        after_input = args->inputs.count > inputs && command != SERVE; /* where a further word is a model */
    }
    if (args->json && ((args->dot && !strcmp(args->dot, "-")) || (args->save && !strcmp(args->save, "-"))))
        return fail("--json and - cannot both have standard output");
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
