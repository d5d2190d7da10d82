/* The rows of a CSV file as tensors: finds where the data starts, and reads numbers as spreadsheets write
 * them. */
#ifndef SG_CLI_INPUTS_CSV_TABLE_H
#define SG_CLI_INPUTS_CSV_TABLE_H

#include "csv.h"

typedef enum csv_header { HEADER_UNSTATED, HEADER_PRESENT, HEADER_ABSENT } csv_header;

/* Zero means that the file decides. */
typedef struct csv_dialect {
    char separator, decimal;
    csv_header header;
    const char *columns; /* such as "age,height,4-9": names, and numbers from 1 */
} csv_dialect;

/* What is wanted of the file. */
typedef struct csv_request {
    csv_dialect dialect;
    const char *column; /* that column alone, if the header names it */
    bool text;          /* strings, among which a header does not stand out */
} csv_request;

typedef struct csv_table {
    csv_reader reader;
    size_t *chosen, width; /* the columns that are read */
    bool found_column;

    size_t columns;
    char decimal, mark_seen;
    bool text, in_data, row_waits, noted_gap;
} csv_table;

/* Takes the stream of UTF-8; `path` is for messages. Close the table, also after a failure. */
bool open_csv_table(csv_table *table, FILE *stream, const char *path, const csv_request *request);
/* A new tensor of up to `most` rows by `width`; NULL after the last. */
bool read_csv_rows(csv_table *table, int64_t most, sg_dtype dtype, sg_tensor **rows);
/* Accepts a zeroed one. */
void close_csv_table(csv_table *table);

#endif
