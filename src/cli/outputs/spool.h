/* Collects one output's rows from many runs in a nameless file under $TMPDIR, so that they need not fit in
 * memory. A zeroed spool is empty. */
#ifndef SG_CLI_OUTPUTS_SPOOL_H
#define SG_CLI_OUTPUTS_SPOOL_H

#include "cli/cli.h"
#include "json/tensor.h"

typedef struct spool {
    FILE *file;
    sg_dtype dtype;
    json_shape shape;
    void *mapping;
    size_t size;
    sg_tensor *whole;
} spool;

/* The first `rows` rows; or, with `is_one_row`, the whole tensor as a row. `name` is for messages. */
bool spool_rows(spool *s, const char *name, const sg_tensor *tensor, int64_t rows, bool is_one_row);
/* Makes `whole`, which the spool owns, after at least one call of the above. */
bool finish_spool(spool *s);
void release_spool(spool *s);

#endif
