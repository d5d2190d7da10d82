#include "base/system/pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { SMALL_PAGE = 4 << 10 };

/* In this thread's processor time, so that being preempted does not count. */
static double ms_to_touch(char *page) {
    struct timespec start, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
#ifdef MADV_POPULATE_WRITE
    (void)madvise(page, SG_HUGE_PAGE, MADV_POPULATE_WRITE); /* saves a fault for each small page */
#endif
    for (size_t i = 0; i < SG_HUGE_PAGE; i += SMALL_PAGE) ((volatile char *)page)[i] = 0;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return 1e3 * (double)(end.tv_sec - start.tv_sec) + 1e-6 * (double)(end.tv_nsec - start.tv_nsec);
}

/* A huge page usually comes in a fraction of the time that its small pages take. It takes several times as
 * long where the kernel must compact memory for it, or where a virtual machine has given its free huge pages
 * back to the host. So each stretch gets the kind that has lately been faster. */
void sg_fetch_huge_page(sg_page_times *times, void *page) {
    const double slow_ms = 1, small_ms = times->small_ms > 0 ? times->small_ms : slow_ms;
    if (small_ms < times->huge_ms[0] && small_ms < times->huge_ms[1]) {
        (void)madvise(page, SG_HUGE_PAGE, MADV_NOHUGEPAGE);
        times->small_ms = ms_to_touch(page);
        (void)madvise(page, SG_HUGE_PAGE, MADV_HUGEPAGE); /* the kernel joins them in the background */
    } else {
        times->huge_ms[0] = times->huge_ms[1];
        times->huge_ms[1] = ms_to_touch(page);
    }
}

void sg_discard_pages(void *data, size_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = -(uintptr_t)data % page;
    if (bytes < lead + page) return;
    /* Otherwise the kernel would fill the gaps again to make huge pages. Ranges that are rounded outwards
     * merge with their neighbours', which keeps the mappings few. */
    size_t before = (uintptr_t)data % SG_HUGE_PAGE, after = -((uintptr_t)data + bytes) % SG_HUGE_PAGE;
    (void)madvise((char *)data - before, before + bytes + after, MADV_NOHUGEPAGE);
    size_t whole = (bytes - lead) / page * page;
#ifdef MADV_COLD
    /* A huge page that is partly discarded stays allocated until memory runs short. This splits it now. */
    (void)madvise((char *)data + lead, whole, MADV_COLD);
#endif
    (void)madvise((char *)data + lead, whole, MADV_DONTNEED);
}
