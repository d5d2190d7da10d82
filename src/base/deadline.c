#include "base/deadline.h"

#include <time.h>

double sg_now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

sg_error *sg_deadline_check(const sg_deadline *deadline) {
    if (!sg_deadline_passed(deadline)) return NULL;
    return sg_fail(SG_ERR_DEADLINE,
                   deadline->interrupted ? "the run was interrupted" : "the run was stopped at its deadline");
}
