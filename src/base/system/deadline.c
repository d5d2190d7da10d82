#include "base/system/deadline.h"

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

/* An interruption may come from a signal handler, which cannot signal a condition. */
sg_error *sg_deadline_wait(const sg_deadline *deadline, pthread_cond_t *condition, pthread_mutex_t *lock) {
    enum { SECOND_NS = 1000000000, PAUSE_NS = SECOND_NS / 100 };
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + PAUSE_NS) / SECOND_NS;
    until.tv_nsec = (until.tv_nsec + PAUSE_NS) % SECOND_NS;
    pthread_cond_timedwait(condition, lock, &until);
    return sg_deadline_check(deadline);
}
