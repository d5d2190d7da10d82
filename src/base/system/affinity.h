/* The cores that our threads may run on. Safe on any thread. */
#ifndef SG_BASE_SYSTEM_AFFINITY_H
#define SG_BASE_SYSTEM_AFFINITY_H

#include <sched.h>
#include <stdbool.h>

/* The calling thread's affinity mask. If an OpenMP runtime of the host has bound the thread to one place, as
 * OMP_PROC_BIND makes it do, this is the mask from before. False if the system cannot say. */
bool sg_usable_cores(cpu_set_t *cores);

#endif
