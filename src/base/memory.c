#include "base/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/tensor.h"

enum { HUGE_PAGE = 2 << 20 };

void *sg_allocate_aligned(size_t bytes) {
    if (bytes > SIZE_MAX / 2) return NULL;
    size_t whole_pages = bytes / HUGE_PAGE * HUGE_PAGE;
    void *data;
    if (posix_memalign(&data, whole_pages ? HUGE_PAGE : SG_ALIGNMENT,
                       (bytes / SG_ALIGNMENT + 1) * SG_ALIGNMENT))
        return NULL;
    /* Only advice. It leaves out the last, partly used page, which would cost memory. */
    if (whole_pages) (void)madvise(data, whole_pages, MADV_HUGEPAGE);
    return data;
}
