/* Getting pages from the system ahead of their use, and giving them back. Safe on any thread. */
#pragma once

#include <stddef.h>

enum { SG_HUGE_PAGE = 2 << 20 };

/* For a block from sg_allocate_aligned that is about to be filled. It overwrites some of its bytes. */
void sg_fetch_pages(void *data, size_t bytes);
/* Gives back the whole pages among these bytes of private memory. They can be written again. */
void sg_discard_pages(void *data, size_t bytes);
