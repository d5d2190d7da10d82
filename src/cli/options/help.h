/* --help and the man page. */
#ifndef SG_CLI_OPTIONS_HELP_H
#define SG_CLI_OPTIONS_HELP_H

#include "cli/options/command.h"

void print_overview(FILE *stream, const command *const *commands, size_t count);
void print_help(const command *c);
/* In roff. */
void print_man_page(const command *const *commands, size_t count);

#endif
