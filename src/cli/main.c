#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text/nearest.h"
#include "cli/commands/commands.h"
#include "cli/outputs/output_file.h"

enum { EXIT_USAGE = 2 };

static const command commands[] = {
    {"inspect", "show a model's layers, inputs and outputs, with their shapes",
     "  symgraph inspect resnet-symbol.json --shape data=1x3x224x224\n"
     "  symgraph inspect resnet --shape 'data=?x3x224x224' --all --json\n"
     "  symgraph inspect model.tar.gz --dot - | dot -Tsvg > model.svg\n",
     INSPECT, command_inspect},
    {"run", "run a model on inputs from files",
     "  symgraph run resnet --input cat.jpg --resize 224x224 --top 5 --labels synset.txt\n"
     "  symgraph run mlp --input rows.csv --batch 256 --save scores.csv\n"
     "  symgraph run lstm --input data=words.json --input 'l*_init_*=zeros' --save out.npz\n"
     "  symgraph run resnet --input image.npy --device cuda --expect out.npz\n",
     RUN, command_run},
    {"compile", "write a model as one file that starts fast",
     "  symgraph compile resnet --shape data=1x3x224x224 -o resnet.sgm\n"
     "  symgraph compile resnet --shape data=1x3x224x224 --device cuda --arch sm_90 -o resnet.sgm\n",
     COMPILE, command_compile},
    {"bench", "time a model",
     "  symgraph bench resnet --shape data=1x3x224x224 --threads 1\n"
     "  symgraph bench resnet --shape data=32x3x224x224 --device cuda --precision f16 --profile trace.json\n",
     BENCH, command_bench},
    {"serve", "serve models over HTTP, with the Open Inference Protocol",
     "  symgraph serve resnet.sgm --port 8000\n"
     "  symgraph serve images=resnet --shape data=1x3x224x224 --max-batch 8 words=lstm.sgm --device cuda\n",
     SERVE, command_serve},
    {"ops", "list the operators that symgraph runs", "  symgraph ops\n  symgraph ops --all --json\n", OPS,
     command_ops},
};

static int run_command(const command *c, int count, char **words) {
    arguments args;
    int status = EXIT_SUCCESS;
    if (!parse_arguments(c->id, count, words, &args)) {
        fprintf(stderr, "See `symgraph %s --help`.\n", c->name);
        status = EXIT_USAGE;
    } else if (args.help) {
        print_help(c);
    } else if (!c->run(&args)) {
        status = EXIT_FAILURE;
    }
    release_arguments(&args);
    return status;
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr, commands, COUNT_OF(commands));
        return EXIT_USAGE;
    }
    const char *name = argv[1];
    for (const command *c = commands; c < commands + COUNT_OF(commands); c++) {
        if (strcmp(name, c->name) == 0) return run_command(c, argc - 2, argv + 2);
        if (argc == 3 && strcmp(name, "help") == 0 && strcmp(argv[2], c->name) == 0)
            return run_command(c, 1, (char *[]){"--help"});
    }
    if (strcmp(name, "--version") == 0) {
        printf("symgraph %s\n", sg_version());
    } else if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_overview(stdout, commands, COUNT_OF(commands));
    } else if (strcmp(name, "--man") == 0) {
        print_man_page(commands, COUNT_OF(commands));
    } else {
        sg_nearest nearest = {name};
        for (size_t i = 0; i < COUNT_OF(commands); i++) sg_nearest_offer(&nearest, commands[i].name);
        sg_nearest_offer(&nearest, "--help");
        sg_nearest_offer(&nearest, "--version");
        fail("unknown command '%s'%s", name, sg_nearest_hint(&nearest).chars);
        fputs("See `symgraph --help`.\n", stderr);
        return EXIT_USAGE;
    }
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    elapsed_ms();
    setvbuf(stderr, NULL, _IOLBF, 0);
    clean_up_on_signals();
    int status = dispatch(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout)) return status;
    fail("cannot write to standard output: %s", strerror(errno));
    return EXIT_FAILURE;
}
