/* Runs a launch. A block's threads are fibers that take turns only where they wait. The one woken last runs
 * first and as far as it can, and blocks start from alternate ends, so that a missing barrier shows as a
 * wrong result. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "shim.h"

enum {
    STACK_BYTES = 256 << 10,
    WARPS = SHIM_MAX_CLUSTER * SHIM_MAX_THREADS / SG_SHIM_WARP,
    MAX_IDLE_ROUNDS = 100000
};

/* The compiler's own jumps save no signal mask, which makes a switch some 50 times cheaper than swapcontext.
 */
typedef void *resume_point[5];

typedef struct fiber {
    resume_point resume;
    struct fiber *next; /* in whichever list holds it */
    unsigned thread, answer;
    sg_shim_dim index;
    /* The exchange that it waits in. */
    unsigned mask, bytes;
    const void *mine;
    void *all;
} fiber;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sg_shim_machine machine;
static const shim_launch *current_launch;
static const sg_shim_kernel *current_kernel;
static resume_point scheduler;
static fiber *running, *runnable, *yielded, *spare;
static _Alignas(1024) unsigned char shared[SHIM_MAX_CLUSTER * SHIM_MAX_SHARED + 1024];
static unsigned block_threads, first_block_y; /* of the cluster that runs */
static unsigned thread_count, started, alive;
static bool backwards;
static struct {
    fiber *waiting;
    unsigned arrived, alive, votes;
} barriers[SHIM_MAX_CLUSTER + 1]; /* each block's, and then the cluster's */
static struct {
    unsigned alive, arrived;
    fiber *lanes[SG_SHIM_WARP];
} warps[WARPS];

static void push(fiber **list, fiber *item) {
    item->next = *list;
    *list = item;
}

static fiber *pop(fiber **list) {
    fiber *item = *list;
    *list = item->next;
    return item;
}

__attribute__((noinline)) static void jump(resume_point to) {
    __builtin_longjmp(to, 1);
}

__attribute__((noinline)) static void switch_to(resume_point from, resume_point to) {
    if (!__builtin_setjmp(from)) jump(to);
}

static unsigned suspend(void) {
    switch_to(running->resume, scheduler);
    return running->answer;
}

static void try_barrier(unsigned number) {
    __typeof__(*barriers) *gate = &barriers[number];
    if (gate->arrived < gate->alive) return;
    while (gate->waiting) {
        gate->waiting->answer = gate->votes;
        push(&runnable, pop(&gate->waiting));
    }
    gate->arrived = gate->votes = 0;
}

static int barrier(int of_cluster, int vote) {
    unsigned number = of_cluster ? SHIM_MAX_CLUSTER : running->thread / block_threads;
    push(&barriers[number].waiting, running);
    barriers[number].arrived++;
    barriers[number].votes += (unsigned)vote;
    try_barrier(number);
    return (int)suspend();
}

#define EACH_LANE(lane, mask) \
    for (unsigned left = (mask), (lane) = 0; left && ((lane) = __builtin_ctz(left), true); left &= left - 1)

static void try_exchange(unsigned warp, unsigned mask) {
    mask &= warps[warp].alive;
    if ((warps[warp].arrived & mask) != mask) return;
    warps[warp].arrived &= ~mask;
    fiber **lanes = warps[warp].lanes, *first = lanes[__builtin_ctz(mask)];
    size_t bytes = first->bytes;
    if (bytes) EACH_LANE(lane, mask) memcpy((char *)first->all + lane * bytes, lanes[lane]->mine, bytes);
    EACH_LANE(lane, mask) {
        if (lanes[lane]->bytes != bytes) abort(); /* the lanes are at different instructions */
        if (bytes && lanes[lane] != first) memcpy(lanes[lane]->all, first->all, SG_SHIM_WARP * bytes);
        lanes[lane]->answer = mask;
        push(&runnable, lanes[lane]);
    }
}

static unsigned exchange(unsigned mask, const void *mine, void *all, unsigned bytes) {
    unsigned warp = running->thread / SG_SHIM_WARP, lane = running->thread % SG_SHIM_WARP;
    running->mask = mask;
    running->bytes = bytes;
    running->mine = mine;
    running->all = all;
    warps[warp].lanes[lane] = running;
    warps[warp].arrived |= 1U << lane;
    try_exchange(warp, mask);
    return suspend();
}

static void yield(void) {
    push(&yielded, running);
    suspend();
}

/* Nobody waits for a thread that has returned. */
static void retire(unsigned thread) {
    unsigned warp = thread / SG_SHIM_WARP;
    alive--;
    warps[warp].alive &= ~(1U << thread % SG_SHIM_WARP);
    EACH_LANE(lane, warps[warp].arrived) {
        if (warps[warp].arrived >> lane & 1) try_exchange(warp, warps[warp].lanes[lane]->mask);
    }
    barriers[thread / block_threads].alive--;
    barriers[SHIM_MAX_CLUSTER].alive--;
    try_barrier(thread / block_threads);
    try_barrier(SHIM_MAX_CLUSTER);
}

static void enter(fiber *next) {
    running = next;
    machine.thread = next->thread % block_threads;
    machine.cluster_rank = (int)(next->thread / block_threads);
    machine.block_index.y = first_block_y + (unsigned)machine.cluster_rank;
    machine.dynamic_shared = shared + machine.cluster_rank * machine.shared_pitch;
    machine.thread_index = next->index;
}

static void assign_next_thread(fiber *to) {
    sg_shim_dim size = machine.block_size;
    to->thread = backwards ? thread_count - 1 - started : started;
    unsigned thread = to->thread % block_threads;
    to->index = (sg_shim_dim){thread % size.x, thread / size.x % size.y, thread / size.x / size.y};
    started++;
}

/* Threads that never wait run one after the other on one fiber, without a switch. */
static void serve_threads(void) {
    for (;;) {
        current_kernel->call(current_launch->parameters);
        retire(running->thread);
        if (!runnable && started < thread_count) {
            assign_next_thread(running);
            enter(running);
        } else {
            push(&spare, running);
            suspend();
        }
    }
}

static void start_on_new_fiber(void) {
    static ucontext_t context;
    fiber *made =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (made == MAP_FAILED || getcontext(&context) != 0) abort();
    context.uc_stack = (stack_t){.ss_sp = made + 1, .ss_size = STACK_BYTES - sizeof *made};
    makecontext(&context, serve_threads, 0);
    assign_next_thread(made);
    enter(made);
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
}

static CUresult run_block(void) {
    started = 0;
    alive = thread_count;
    backwards = !backwards;
    memset(barriers, 0, sizeof barriers);
    for (unsigned rank = 0; rank < SHIM_MAX_CLUSTER; rank++) barriers[rank].alive = block_threads;
    barriers[SHIM_MAX_CLUSTER].alive = thread_count;
    for (unsigned first = 0; first < thread_count; first += SG_SHIM_WARP) {
        unsigned lanes = thread_count - first;
        warps[first / SG_SHIM_WARP].alive = lanes >= SG_SHIM_WARP ? ~0U : (1U << lanes) - 1;
        warps[first / SG_SHIM_WARP].arrived = 0;
    }
    for (unsigned rank = 0; rank * block_threads < thread_count; rank++)
        memset(shared + rank * (size_t)machine.shared_pitch, SHIM_POISON, current_launch->shared_bytes);
    for (int idle_rounds = 0; alive > 0;) {
        if (runnable) {
            enter(pop(&runnable));
            switch_to(scheduler, running->resume);
        } else if (started < thread_count && spare) {
            assign_next_thread(spare);
            push(&runnable, pop(&spare));
        } else if (started < thread_count) {
            start_on_new_fiber();
        } else if (yielded && idle_rounds++ < MAX_IDLE_ROUNDS) {
            while (yielded) push(&runnable, pop(&yielded));
        } else {
            yielded = NULL;
            return shim_fail(CUDA_ERROR_LAUNCH_FAILED, "%u threads of a block wait for ever", alive);
        }
    }
    return CUDA_SUCCESS;
}

static CUresult run_grid(const shim_launch *launch, const sg_shim_kernel *kernel) {
    static const unsigned char untouched[1024];
    current_kernel = kernel;
    current_launch = launch;
    unsigned cluster = launch->cluster ? launch->cluster : 1;
    block_threads = launch->block.x * launch->block.y * launch->block.z;
    thread_count = cluster * block_threads;
    machine = (sg_shim_machine){.block_size = launch->block,
                                .grid_size = launch->grid,
                                .shared_pitch = (int)(launch->shared_bytes + 1023) / 1024 * 1024,
                                .barrier = barrier,
                                .exchange = exchange,
                                .yield = yield};
    *kernel->machine = &machine;
    memset(kernel->static_shared_begin, SHIM_POISON,
           (size_t)(kernel->static_shared_end - kernel->static_shared_begin));
    unsigned char *end = shared + (cluster - 1) * (size_t)machine.shared_pitch + launch->shared_bytes;
    memset(end, 0, sizeof untouched);
    sg_shim_dim *at = &machine.block_index;
    for (at->z = 0; at->z < launch->grid.z; at->z++)
        for (first_block_y = 0; first_block_y < launch->grid.y; first_block_y += cluster)
            for (at->x = 0; at->x < launch->grid.x; at->x++) SHIM_TRY(run_block());
    if (memcmp(end, untouched, sizeof untouched) != 0)
        return shim_fail(CUDA_ERROR_ILLEGAL_ADDRESS, "a write past %u bytes of shared memory",
                         launch->shared_bytes);
    return CUDA_SUCCESS;
}

CUresult shim_run(const shim_launch *launch) {
    const sg_shim_kernel *kernel;
    SHIM_TRY(shim_kernel_of(launch->source, &kernel));
    pthread_mutex_lock(&lock);
    CUresult result = run_grid(launch, kernel);
    pthread_mutex_unlock(&lock);
    return result;
}
