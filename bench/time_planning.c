/* Loads a graph that states its inputs' shapes, infers it, and plans it for one CPU thread. It runs it
 * too, since a shape that depends on data is planned for only then.
 * Usage: time_planning GRAPH. Prints the processor seconds and the growth of the peak memory, in KiB, of each
 * step. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <symgraph/symgraph.h>

/* getrusage would count the parent's. */
static long peak_kibibytes(void) {
    static const char key[] = "VmHWM:";
    FILE *status = fopen("/proc/self/status", "r");
    long peak = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);)
        if (strncmp(line, key, strlen(key)) == 0) peak = strtol(line + strlen(key), NULL, 10);
    if (status) fclose(status);
    return peak;
}

/* Reports what was used since the last call. */
static void end_step(const char *name, sg_error *error) {
    static double seconds;
    static long kibibytes;
    if (error) {
        fprintf(stderr, "%s: %s\n", name, sg_error_message(error));
        exit(1);
    }
    long peak = peak_kibibytes();
    double now = (double)clock() / CLOCKS_PER_SEC;
    printf("%s %.6f %ld\n", name, now - seconds, peak - kibibytes);
    seconds = now;
    kibibytes = peak;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: time_planning GRAPH\n", stderr);
        return 2;
    }
    sg_model *model;
    sg_inference *inference;
    sg_session *session;
    end_step("start", NULL);
    end_step(
        "load",
        sg_model_load(argv[1], &(sg_load_options){sizeof(sg_load_options), .random_weights = true}, &model));
    end_step("infer", sg_model_infer(model, NULL, 0, &inference));
    size_t count = sg_model_count(model, SG_LIST_INPUTS);
    sg_tensor **inputs = calloc(count, sizeof(sg_tensor *));
    if (!inputs) return 1;
    sg_error *error = NULL;
    for (size_t i = 0; i < count && !error; i++)
        error = sg_inference_random_input(inference, i, 1, &inputs[i]);
    end_step("input", error);
    end_step(
        "session",
        sg_session_create(model, &(sg_session_options){sizeof(sg_session_options), .threads = 1}, &session));
    end_step("plan", sg_session_run(session, (const sg_tensor **)inputs, count, NULL, 0, NULL));
    sg_session_free(session);
    for (size_t i = 0; i < count; i++) sg_tensor_free(inputs[i]);
    free(inputs);
    sg_inference_free(inference);
    sg_model_free(model);
    return 0;
}
