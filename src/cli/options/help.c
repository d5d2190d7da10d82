#include <stdlib.h>
#include <string.h>

#include "cli/commands/commands.h"

static const char purpose[] = "run exported MXNet and TensorFlow graphs on the CPU or a GPU";

static const char model_help[] =
    "MODEL is a graph's JSON file, its weights, an MXNet prefix, a folder, a .tar.gz or .zip archive, or a\n"
    "compiled .sgm file. Weights are found beside the graph; of several epochs the last is taken.\n";

static const char input_help[] =
    "An input is a .npy, .npz or safetensors file, nested JSON lists, CSV (- is standard input), or JPEG, "
    "PNG\n"
    "and WebP images: several files, a folder or a pattern. An image becomes RGB from 0 to 255 in the\n"
    "model's layout, and then passes through --resize, --crop, --bgr, --scale, --mean and --std, in that\n"
    "order. Arrays of float64 or int64 are converted to the model's dtype, unless --dtype keeps them.\n";

static const char status_help[] =
    "0 done; 1 the model, an input, the device or a comparison is at fault; 2 wrong usage.\n";

static const char *operands_of(const command *c) {
    return c->id == OPS ? "" : c->id == SERVE ? "[NAME=]MODEL... " : "MODEL ";
}

void print_overview(FILE *stream, const command *commands, size_t count) {
    fprintf(stream, "symgraph: %s.\n\nUsage: symgraph COMMAND [MODEL] [OPTION]...\n\n", purpose);
    for (size_t i = 0; i < count; i++) fprintf(stream, "  %-9s%s\n", commands[i].name, commands[i].summary);
    fprintf(stream, "\n%s\nExamples:\n", model_help);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%.*s\n", (int)strcspn(commands[i].examples, "\n"), commands[i].examples);
    fprintf(
        stream,
        "\n`symgraph COMMAND --help` lists a command's options, and `symgraph --version` gives the version.\n"
        "Exit status: %s",
        status_help);
}

void print_help(const command *c) {
    printf("Usage: symgraph %s %s[OPTION]...\n\nThe command will %s.\n%s%s\n", c->name, operands_of(c),
           c->summary, c->id == OPS ? "" : model_help, c->id == RUN ? input_help : "");
    option_help o;
    for (size_t at = 0; next_option(c->id, &at, &o);)
        printf("  --%s %-*s%s\n", o.name, 22 - (int)strlen(o.name), o.value_name ? o.value_name : "", o.help);
    printf("\nExamples:\n%s", c->examples);
}

/* ---- The man page ---- */

static const struct {
    const char *name, *help;
} environment[] = {
    {"OMP_NUM_THREADS", "caps the default number of threads"},
    {"SYMGRAPH_CPU_ISA", "baseline or avx2: limits the instructions that symgraph's own loops use"},
    {"CUDA_HOME", "a further folder in which the CUDA libraries are looked for"},
    {"SYMGRAPH_CACHE_DIR",
     "where compiled GPU kernels are kept (default: symgraph in the user's cache folder)"},
    {"SYMGRAPH_CACHE_MB", "bounds that folder"},
    {"TMPDIR", "where the outputs of many batches are collected, and compressed inputs unpacked"},
};

static void put_roff(const char *text) {
    for (const char *c = text; *c; c++) {
        if (*c == '.' && (c == text || c[-1] == '\n')) fputs("\\&", stdout);
        const char *name = *c == '-' ? "\\-" : *c == '\\' ? "\\e" : *c == '\'' || *c == '`' ? "\\(aq" : NULL;
        if (name)
            fputs(name, stdout);
        else
            putchar(*c);
    }
}

static void put_command(const command *c) {
    printf(".SS %s\nThe command will ", c->name);
    put_roff(c->summary);
    puts(".");
    option_help o;
    for (size_t at = 0; next_option(c->id, &at, &o);) {
        fputs(".TP\n\\fB\\-\\-", stdout);
        put_roff(o.name);
        fputs("\\fR \\fI", stdout);
        put_roff(o.value_name ? o.value_name : "");
        fputs("\\fR\n", stdout);
        put_roff(o.help);
        putchar('\n');
    }
    fputs(".PP\nExamples:\n.PP\n.EX\n", stdout);
    put_roff(c->examples);
    puts(".EE");
}

void print_man_page(const command *commands, size_t count) {
    printf(".TH SYMGRAPH 1 \"\" \"symgraph %s\" \"User Commands\"\n.nh\n.ad l\n.SH NAME\nsymgraph \\- "
           "%s\n.SH SYNOPSIS\n",
           sg_version(), purpose);
    for (size_t i = 0; i < count; i++)
        printf("\\fBsymgraph %s\\fR %s[OPTION]...\n.br\n", commands[i].name, operands_of(&commands[i]));
    puts("\\fBsymgraph \\-\\-help\\fR | \\fB\\-\\-version\\fR | \\fB\\-\\-man\\fR\n.SH DESCRIPTION");
    put_roff(model_help);
    puts(".PP");
    put_roff(input_help);
    puts(".PP");
    put_roff("An option's value follows it after a space or an equals sign. NAME= may be left out when the "
             "model has\n"
             "one input. Messages go to standard error. An output file is replaced only once it is whole.\n");
    puts(".SH COMMANDS");
    for (size_t i = 0; i < count; i++) put_command(&commands[i]);
    puts(".SH ENVIRONMENT");
    for (size_t i = 0; i < COUNT_OF(environment); i++)
        printf(".TP\n.B %s\n%s\n", environment[i].name, environment[i].help);
    puts(".SH EXIT STATUS");
    put_roff(status_help);
}
