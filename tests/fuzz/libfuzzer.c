#include <signal.h>
#include <stdlib.h>
#include <time.h>

#include "fuzz.h"

/* libFuzzer's own limit is on the wall clock, which says little on a busy machine. */
static void stop_when_processor_time_is_spent(void) {
    const char *seconds = getenv("SYMGRAPH_FUZZ_SECONDS");
    if (seconds && clock() / CLOCKS_PER_SEC >= strtol(seconds, NULL, 10)) raise(SIGUSR1);
}

// NOLINTBEGIN(readability-identifier-naming): libFuzzer sets the name
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_target(data, size);
    stop_when_processor_time_is_spent();
    return 0;
}
// NOLINTEND(readability-identifier-naming)
