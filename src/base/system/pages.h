/* Getting pages from the system ahead of their use, and giving them back. Safe on any thread. */
#pragma once

#include <stddef.h>

enum { SG_HUGE_PAGE = 2 << 20 };

/* What the latest pages took. Starts zeroed. */
typedef struct sg_page_times {
    double huge_ms[2], small_ms;
} sg_page_times;

/* For the next SG_HUGE_PAGE bytes of a block from sg_allocate_aligned, which are about to be filled. It
 * overwrites some of them. */
void sg_fetch_huge_page(sg_page_times *times, void *page);
/* Gives back the whole pages among these bytes of private memory. They can be written again. */
void sg_discard_pages(void *data, size_t bytes);
