#include "codegen/cpu/crew.h"

#include <linux/futex.h>
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "codegen/host.h"

enum { MOST_THREADS = 256, SPINS_PER_CLOCK = 32 };
/* A wait spins, then offers its core to others, and then sleeps, from which waking is slow. */
static const double spinning_ms = 0.25, yielding_ms = 2;

/* A worker waits while it is IDLE, and the leader while a worker is BUSY. */
enum { IDLE, OFFERED, BUSY, DISMISSED, HAS_SLEEPER = 4 };

typedef struct mailbox {
    _Alignas(64) atomic_uint state;
} mailbox;

struct sg_crew {
    int size;
    sg_crew_work *work; /* read only after taking a part */
    const void *context;
    mailbox boxes[MOST_THREADS];
};

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static unsigned state_of(mailbox *box) {
    return atomic_load_explicit(&box->state, memory_order_acquire) & ~(unsigned)HAS_SLEEPER;
}

static bool changes(mailbox *box, unsigned from, unsigned to) {
    return atomic_compare_exchange_strong(&box->state, &from, to);
}

static void wait_while(mailbox *box, unsigned state) {
    for (double start = 0;;) {
        for (int i = 0; i < SPINS_PER_CLOCK; i++, relax())
            if (state_of(box) != state) return;
        double now = sg_host_now_ms();
        if (start == 0) start = now;
        if (now - start > yielding_ms) {
            changes(box, state, state | HAS_SLEEPER);
            syscall(SYS_futex, &box->state, FUTEX_WAIT_PRIVATE, state | HAS_SLEEPER, NULL);
        } else if (now - start > spinning_ms) {
            sched_yield();
        }
    }
}

static void post(mailbox *box, unsigned state) {
    if (atomic_exchange(&box->state, state) & HAS_SLEEPER)
        syscall(SYS_futex, &box->state, FUTEX_WAKE_PRIVATE, 1);
}

static void serve(sg_crew *crew, int thread) {
    for (mailbox *box = &crew->boxes[thread]; state_of(box) != DISMISSED; wait_while(box, IDLE)) {
        if (!changes(box, OFFERED, BUSY)) continue;
        crew->work(crew->context, thread, thread);
        post(box, IDLE);
    }
}

void sg_crew_gather(int size, void (*lead)(sg_crew *crew, void *context), void *context) {
    sg_crew crew;
    size = (int)sg_min(size, MOST_THREADS);
    for (int i = 0; i < size; i++) atomic_init(&crew.boxes[i].state, IDLE);
#pragma omp parallel num_threads(size)
    if (omp_get_thread_num() > 0) {
        serve(&crew, omp_get_thread_num());
    } else {
        crew.size = omp_get_num_threads();
        lead(&crew, context);
        for (int i = 1; i < crew.size; i++) post(&crew.boxes[i], DISMISSED);
    }
}

int sg_crew_size(const sg_crew *crew) {
    return crew->size;
}

void sg_crew_run(sg_crew *crew, int parts, sg_crew_work *work, const void *context) {
    crew->work = work;
    crew->context = context;
    for (int part = 1; part < parts; part++) post(&crew->boxes[part], OFFERED);
    work(context, 0, 0);
    for (int part = 1; part < parts; part++)
        if (state_of(&crew->boxes[part]) == OFFERED && changes(&crew->boxes[part], OFFERED, IDLE))
            work(context, part, 0);
    for (int part = 1; part < parts; part++) wait_while(&crew->boxes[part], BUSY);
}
