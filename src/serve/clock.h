/* The monotonic clock. Safe on any thread. */
#ifndef SG_SERVE_CLOCK_H
#define SG_SERVE_CLOCK_H

#include "base/system/deadline.h"

static inline double now_seconds(void) {
    return sg_now_ms() / 1e3;
}

#endif
