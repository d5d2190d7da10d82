#include "failing_allocator.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_LIVE = 1 << 14 };

static bool watching;
static size_t doomed;
static allocation_report report;
/* The C library's own blocks are freed through the wrapper too, so counting calls would not do. */
static void *live[MOST_LIVE];

void fail_allocation(size_t number) {
    report = (allocation_report){0};
    doomed = number;
    watching = true;
}

allocation_report stop_failing(void) {
    watching = false;
    return report;
}

static bool fails(void) {
    if (!watching || report.attempts++ != doomed) return false;
    report.failed = true;
    errno = ENOMEM;
    return true;
}

static void *remember(void *block) {
    if (report.leaks == MOST_LIVE) abort();
    if (watching && block) live[report.leaks++] = block;
    return block;
}

static void forget(const void *block) {
    for (size_t i = report.leaks; watching && i-- > 0;) {
        if (live[i] != block) continue;
        live[i] = live[--report.leaks];
        return;
    }
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker sets the names
#define WRAP(name, parameters, arguments) \
    void *__real_##name parameters; \
    void *__wrap_##name parameters; \
    void *__wrap_##name parameters { \
        return fails() ? NULL : remember(__real_##name arguments); \
    }
WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(strdup, (const char *text), (text))
WRAP(strndup, (const char *text, size_t most), (text, most))

void *__real_realloc(void *block, size_t size), *__wrap_realloc(void *block, size_t size);
void *__wrap_realloc(void *block, size_t size) {
    if (fails()) return NULL;
    forget(block);
    return remember(__real_realloc(block, size));
}

void __real_free(void *block), __wrap_free(void *block);
void __wrap_free(void *block) {
    forget(block);
    __real_free(block);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
