/* Finds stretches of small steps that fall into independent branches. One thread then runs each branch, and
 * nothing waits before the stretch ends. What it makes lies in the arena, and is immutable. */
#pragma once

#include "codegen/cpu/task.h"

enum { SG_LONGEST_STRETCH = 32 };

typedef struct sg_stretch {
    int32_t step_count;
    sg_workload work;                    /* its items are the threads' shares */
    uint32_t shares[SG_LONGEST_STRETCH]; /* bit i stands for the stretch's step i */
} sg_stretch;

/* `*stretches` has, for each step, the stretch that it starts or NULL. It is NULL itself if there is none. */
sg_error *sg_find_stretches(const sg_cpu_target *target, const sg_schedule *schedule,
                            const sg_cpu_task *tasks, const sg_stretch *const **stretches);
