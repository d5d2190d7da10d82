/* libFuzzer's own limits are on the wall clock, which says little on a busy machine. These are on processor
 * time. */
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>

#include "fuzz.h"

enum { MOST_SECONDS_PER_INPUT = 30 };

/* libFuzzer keeps the input of an abort, and prints the stack. */
static void input_took_too_long(int signal_number) {
    (void)signal_number;
    abort();
}

static void limit_processor_time(int seconds) {
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = input_took_too_long}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

static void stop_when_processor_time_is_spent(void) {
    const char *seconds = getenv("SYMGRAPH_FUZZ_SECONDS");
    if (seconds && clock() / CLOCKS_PER_SEC >= strtol(seconds, NULL, 10)) raise(SIGUSR1);
}

// NOLINTBEGIN(readability-identifier-naming): libFuzzer sets the name
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    limit_processor_time(MOST_SECONDS_PER_INPUT);
    fuzz_target(data, size);
    limit_processor_time(0);
    stop_when_processor_time_is_spent();
    return 0;
}
// NOLINTEND(readability-identifier-naming)
