/* Text files as UTF-8, whether they are that or UTF-16, and without their byte order mark. */
#ifndef SG_CLI_INPUTS_TEXT_TEXT_H
#define SG_CLI_INPUTS_TEXT_TEXT_H

#include "cli/cli.h"

/* Takes the stream, and closes it with the result. Reading invalid UTF-16 fails with EILSEQ. */
FILE *decode_text(FILE *bytes);
/* "-" is standard input. NULL, reported, on failure. */
FILE *open_file(const char *path);
/* To the end, and then closes the stream. A zero follows the last byte. NULL, reported, on failure, and for a
 * stream that is NULL. */
char *read_all(FILE *stream, const char *path, size_t *size);
/* NULL, reported, on failure. */
char *read_text_file(const char *path);
/* Fails, by name, on what a failed download leaves. */
bool check_download(const char *path, const void *bytes, size_t size);

#endif
