/* Outputs as CSV: a header, and then a line for each row of the inputs. */
#ifndef SG_CLI_OUTPUTS_CSV_WRITER_H
#define SG_CLI_OUTPUTS_CSV_WRITER_H

#include "output_file.h"
#include "results.h"

typedef struct csv_writer {
    output_file file;
    int64_t *widths; /* by output, once the header is written */
    int64_t rows_written;
    bool on_terminal, line_begun;
} csv_writer;

/* "-" is standard output. Close the writer, also after a failure. */
bool open_csv_writer(csv_writer *writer, const char *path);
/* Each tensor holds `held` rows, of which the first `rows` are written. */
bool write_csv_rows(csv_writer *writer, const results *r, int64_t held, int64_t rows);
/* As close_output. */
bool close_csv_writer(csv_writer *writer, bool ok);

#endif
