/* Linked into the threaded tests of a ThreadSanitizer build, which cannot see into GNU OpenMP or oneDNN.
 *
 * OpenMP's entry points are replaced by ones that declare exactly the order that OpenMP promises, so the
 * bodies of parallel regions are checked against each other as well as against other sessions. */
#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#define UNCHECKED __attribute__((no_sanitize("thread")))
#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

typedef struct region {
    void (*body)(void *data);
    void *data;
    char start, end, barriers[2]; /* only their addresses count */
} region;

static _Thread_local region *current;
static _Thread_local unsigned barriers_passed;

UNCHECKED static void run_body(void *argument) {
    region *r = argument, *outer = current;
    unsigned outer_barriers = barriers_passed;
    current = r;
    barriers_passed = 0;
    __tsan_acquire(&r->start);
    r->body(r->data);
    __tsan_release(&r->end);
    current = outer;
    barriers_passed = outer_barriers;
}

UNCHECKED void GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags) {
    region r = {body, data};
    __tsan_release(&r.start);
    REAL(GOMP_parallel)(run_body, &r, threads, flags);
    __tsan_acquire(&r.end);
}

/* Two addresses take turns, since one thread may reach the next barrier before another has left this one. */
UNCHECKED void GOMP_barrier(void) {
    char *barrier = current ? &current->barriers[barriers_passed++ % 2] : NULL;
    if (barrier) __tsan_release(barrier);
    REAL(GOMP_barrier)();
    if (barrier) __tsan_acquire(barrier);
}

UNCHECKED void GOMP_critical_name_start(void **name) {
    REAL(GOMP_critical_name_start)(name);
    __tsan_acquire((void *)name);
}

UNCHECKED void GOMP_critical_name_end(void **name) {
    __tsan_release((void *)name);
    REAL(GOMP_critical_name_end)(name);
}

/* oneDNN's own calls of malloc, memcpy and the like are ordered by atomics that the sanitizer cannot see.
 * Nothing that our code does is suppressed. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier): the sanitizer chooses the name. */
const char *__tsan_default_suppressions(void) {
    return "called_from_lib:libdnnl.so\n";
}
