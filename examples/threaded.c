/* Classifies each .npy file on a thread of its own. The threads share one model, and so one copy of its
 * weights and plans. Usage: threaded MODEL INPUT.npy... */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "symgraph/symgraph.h"

typedef struct job {
    const sg_model *model;
    const char *path;
    pthread_t thread;
    sg_tensor *scores;
    sg_error *error;
} job;

static void *classify(void *argument) {
    job *j = argument;
    sg_session *session = NULL;
    sg_tensor_file *file = NULL;
    /* A service would keep its sessions, and bound what one request may cost. */
    sg_session_options options = {.size = sizeof options, .threads = 1, .memory_cap_bytes = 256 << 20};
    sg_run_options run = {.size = sizeof run, .timeout_ms = 60000};

    j->error = sg_session_create(j->model, &options, &session);
    if (!j->error) j->error = sg_tensor_file_read(j->path, &file);
    const sg_tensor *input = j->error ? NULL : sg_tensor_file_tensor(file, 0);
    if (!j->error) j->error = sg_session_run(session, &input, 1, NULL, 0, &run);
    if (!j->error) j->error = sg_session_take_output(session, 0, &j->scores);

    sg_tensor_file_free(file);
    sg_session_free(session);
    return NULL;
}

static void report(const job *j) {
    if (j->error) {
        fprintf(stderr, "%s: %s\n", j->path, sg_error_message(j->error));
        return;
    }
    int64_t best = 0;
    for (int64_t i = 1; i < sg_tensor_count(j->scores); i++)
        if (sg_tensor_get(j->scores, i) > sg_tensor_get(j->scores, best)) best = i;
    printf("%s: %lld\n", j->path, (long long)best);
}

int main(int argc, char **argv) {
    if (argc < 3) return 2;
    sg_model *model;
    sg_error *error = sg_model_load(argv[1], NULL, &model);
    if (error) {
        fprintf(stderr, "%s\n", sg_error_message(error));
        sg_error_free(error);
        return 1;
    }

    int count = argc - 2, started = 0, done = 0;
    job *jobs = calloc((size_t)count, sizeof *jobs);
    for (; jobs && started < count; started++) {
        jobs[started] = (job){.model = model, .path = argv[2 + started]};
        if (pthread_create(&jobs[started].thread, NULL, classify, &jobs[started]) != 0) break;
    }
    for (int i = 0; i < started; i++) {
        pthread_join(jobs[i].thread, NULL);
        report(&jobs[i]);
        done += !jobs[i].error;
        sg_error_free(jobs[i].error);
        sg_tensor_free(jobs[i].scores);
    }

    free(jobs);
    sg_model_free(model);
    return done == count ? 0 : 1;
}
