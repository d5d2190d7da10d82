/* A host that opens the library as a plug-in, runs a model on two threads, and closes it while the pool's
 * idle worker still spins. Usage: unload LIBRARY MODEL */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symgraph/symgraph.h"

#define CALL(name) ((__typeof__(&(name)))dlsym(library, #name))

static bool run(void *library, const char *path) {
    sg_model *model = NULL;
    sg_session *session = NULL;
    sg_tensor *images = NULL;
    sg_error *error = CALL(sg_model_load)(path, NULL, &model);
    if (!error)
        error = CALL(sg_session_create)(
            model, &(sg_session_options){sizeof(sg_session_options), .threads = 2}, &session);
    if (!error) error = CALL(sg_tensor_create)(SG_FLOAT32, 4, (int64_t[]){64, 1, 8, 8}, &images);
    if (!error) error = CALL(sg_session_run)(session, (const sg_tensor *[]){images}, 1, NULL, 0, NULL);
    if (error) (void)fprintf(stderr, "%s\n", CALL(sg_error_message)(error));
    CALL(sg_tensor_free)(images);
    CALL(sg_session_free)(session);
    CALL(sg_model_free)(model);
    return !error;
}

int main(int argc, char **argv) {
    for (int round = 0; round < 2 && argc == 3; round++) {
        void *library = dlopen(argv[1], RTLD_NOW);
        if (!library) (void)fprintf(stderr, "%s\n", dlerror());
        if (!library || !run(library, argv[2]) || dlclose(library) != 0) return 1;
        usleep(100000);
    }
    /* The handlers for a fork must not dangle either. */
    int status = 1;
    pid_t child = fork();
    if (child == 0) _exit(0);
    return argc == 3 && child > 0 && waitpid(child, &status, 0) == child && status == 0 ? 0 : 1;
}
