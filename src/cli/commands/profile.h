/* --profile: each step's median time, as a table on standard error and as a Chrome trace. */
#ifndef SG_CLI_COMMANDS_PROFILE_H
#define SG_CLI_COMMANDS_PROFILE_H

#include "cli/commands/timing.h"

/* The session has run before. */
bool profile_steps(const workload *load, int runs, const char *trace_path);

#endif
