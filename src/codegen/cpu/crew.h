/* OpenMP's threads, kept in one parallel region for many jobs.
 *
 * A region for each job would wait twice for every thread, spinning, and when two of them share a core each
 * wait costs a time slice. Here nobody waits for a thread that has not begun its part, and a wait soon gives
 * way. */
#ifndef SG_CODEGEN_CPU_CREW_H
#define SG_CODEGEN_CPU_CREW_H

typedef struct sg_crew sg_crew;

/* Calls `lead` on this thread, with a crew of at most `size` that includes it and lasts until it returns. */
void sg_crew_gather(int size, void (*lead)(sg_crew *crew, void *context), void *context);
int sg_crew_size(const sg_crew *crew);

/* Only for the leader, which is thread 0. Calls `work` for each of `parts`, at most the crew's size: on the
 * thread of that number, or on this one if that thread is late. */
typedef void sg_crew_work(const void *context, int part, int thread);
void sg_crew_run(sg_crew *crew, int parts, sg_crew_work *work, const void *context);

#endif
