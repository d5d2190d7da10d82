/* Keeps a command from writing over a file that it reads. */
#ifndef SG_CLI_OVERWRITES_H
#define SG_CLI_OVERWRITES_H

#include "cli/job_state.h"

/* Once the inputs are open and the model is loaded, and before anything is written. */
bool check_overwrites(const job *j);

#endif
