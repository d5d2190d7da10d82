/* The monotonic clock. Safe on any thread. */
#ifndef SG_SERVE_CLOCK_H
#define SG_SERVE_CLOCK_H

#include <time.h>

static inline double now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#endif
