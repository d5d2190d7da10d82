/* Recognises what a failed download leaves in place of a file. A pure function. */
#ifndef SG_FORMATS_DOWNLOAD_H
#define SG_FORMATS_DOWNLOAD_H

#include <stddef.h>

/* From a file's first bytes: a static phrase to follow "it is", or NULL if they show no such thing. */
const char *sg_failed_download(const void *bytes, size_t length);

#endif
