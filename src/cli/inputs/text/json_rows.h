/* The items of a JSON file's outermost list, read some at a time. */
#ifndef SG_CLI_INPUTS_TEXT_JSON_ROWS_H
#define SG_CLI_INPUTS_TEXT_JSON_ROWS_H

#include "cli/inputs/skipped.h"

typedef struct json_rows {
    const char *path;
    json_shape shape; /* by the first row; the number of rows is unknown */
    uint64_t bytes_read;

    FILE *stream;
    sg_text text; /* the next row, as a list of one; empty after the last */
    int64_t next_row;
    bool list_ended;
} json_rows;

/* Borrows the path. Close the reader, also after a failure. */
bool open_json_rows(json_rows *reader, const char *path);
/* A new tensor of up to `most` rows; NULL after the last. A skipped row keeps its place. */
bool read_json_rows(json_rows *reader, int64_t most, sg_dtype dtype, skipped_rows *skipped, sg_tensor **rows);
/* Accepts a zeroed one. */
void close_json_rows(json_rows *reader);

#endif
