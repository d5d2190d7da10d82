/* The OpenMP team that oneDNN and our own loops share. Safe on any thread. */
#ifndef SG_CODEGEN_CPU_THREADS_H
#define SG_CODEGEN_CPU_THREADS_H

#include <stdint.h>

/* 1 if so little work would not repay a parallel region, else all of `available`. Never a count in between:
 * GNU OpenMP ends the threads that a smaller team leaves out. */
int sg_threads_for(int available, double cycles);

/* `thread` is below the count given to sg_parallel, and no two calls at a time share it. */
typedef void sg_parallel_body(const void *context, int64_t begin, int64_t end, int thread);
void sg_parallel(int threads, int64_t count, sg_parallel_body *body, const void *context);

/* Sets the calling thread's team size, which oneDNN reads, and returns the one before. */
int sg_set_team_size(int threads);

/* Makes the caller and its team flush denormals, until the result is passed to sg_restore_denormals. */
uint64_t sg_flush_denormals(int threads);
void sg_restore_denormals(int threads, uint64_t callers_mode);

#endif
