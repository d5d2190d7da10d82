/* The commands, and the texts that --help and the man page are both made from. */
#ifndef SG_CLI_COMMANDS_COMMANDS_H
#define SG_CLI_COMMANDS_COMMANDS_H

#include "cli/options/arguments.h"

typedef struct command {
    const char *name, *summary, *examples;
    command_set id;
    bool (*run)(const arguments *args);
} command;

void print_overview(FILE *stream, const command *commands, size_t count);
void print_help(const command *c);
/* In roff. */
void print_man_page(const command *commands, size_t count);

#endif
