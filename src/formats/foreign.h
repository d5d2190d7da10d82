/* Files that people give by mistake: failed downloads, and formats that symgraph does not read. A pure
 * function. */
#ifndef SG_FORMATS_FOREIGN_H
#define SG_FORMATS_FOREIGN_H

#include "base/error.h"

/* An error that says what it is, if these first bytes show such a file; else NULL. */
sg_error *sg_file_check_foreign(const void *bytes, size_t length);

#endif
