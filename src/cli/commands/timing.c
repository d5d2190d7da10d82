#include "cli/commands/timing.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct worker {
    pthread_t thread;
    const workload *load;
    const sg_run_options *options;
    int warmup, runs;
    double *samples, busy_ms;
    bool ok;
} worker;

static void *work(void *context) {
    worker *w = context;
    const workload *load = w->load;
    for (int run = -w->warmup; run < w->runs; run++) {
        double start = elapsed_ms();
        if (!check(sg_session_run(load->session, load->inputs, load->input_count, NULL, 0, w->options)))
            return NULL;
        double wall_ms = elapsed_ms() - start;
        if (run < 0) continue;
        w->samples[run] = w->options->time_device ? sg_session_report(load->session)->device_ms : wall_ms;
        w->busy_ms += wall_ms;
    }
    w->ok = true;
    return NULL;
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double median_of(double *samples, size_t count) {
    qsort(samples, count, sizeof *samples, ascending);
    return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}

bool time_runs(const workload *workloads, int count, const sg_run_options *options, int warmup, int runs,
               timing *result) {
    size_t total = (size_t)count * (size_t)runs;
    double *samples = allocate(total, sizeof *samples), longest_ms = 0;
    worker *workers = allocate((size_t)count, sizeof *workers);
    for (int i = 0; i < count; i++)
        workers[i] = (worker){.load = &workloads[i],
                              .options = options,
                              .warmup = warmup,
                              .runs = runs,
                              .samples = samples + (size_t)i * (size_t)runs};
    /* The first session stays on this thread. */
    int started = 1, cause = 0;
    while (started < count &&
           !(cause = pthread_create(&workers[started].thread, NULL, work, &workers[started])))
        started++;
    bool ok = !cause || fail("cannot start a thread: %s", strerror(cause));
    work(&workers[0]);
    for (int i = 0; i < started; i++) {
        if (i > 0) pthread_join(workers[i].thread, NULL);
        ok &= workers[i].ok;
        longest_ms = fmax(longest_ms, workers[i].busy_ms);
    }
    result->median_ms = median_of(samples, total);
    result->p99_ms = samples[(total * 99 + 99) / 100 - 1];
    result->min_ms = samples[0];
    result->runs_per_second = 1e3 * (double)total / longest_ms;
    free(workers);
    free(samples);
    return ok;
}
