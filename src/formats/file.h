/* Writing a whole file, and what goes wrong with files. Safe on any thread. */
#ifndef SG_FORMATS_FILE_H
#define SG_FORMATS_FILE_H

#include <stdio.h>

#include "base/error.h"

/* Has `write` fill a temporary file, which then takes the place of `path`: that is whole or as it was. A pipe
 * or a device is written directly. Errors name the path. */
sg_error *sg_file_replace(const char *path, sg_error *(*write)(FILE *stream, const void *content),
                          const void *content);

/* An I/O error from errno. */
sg_error *sg_file_error(const char *action);

/* An error if these first bytes show a format that symgraph knows and does not read, or what a failed
 * download leaves; else NULL. */
sg_error *sg_file_check_foreign(const void *bytes, size_t length);

#endif
