/* Finds out by inference whether a graph takes any number of rows, or just one number of them. */
#ifndef SG_CLI_BATCH_SIZE_H
#define SG_CLI_BATCH_SIZE_H

#include "cli/job_state.h"

/* Starts from the job's `batch`, adjusts it, and sets `batch_is_fixed`, `batch_is_reduced` and
 * `outputs_lack_rows`. */
bool settle_batch_size(job *j);
/* Reports that the rows affect each other. */
bool refuse_to_cut(const job *j, const char *reason);

#endif
