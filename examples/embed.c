/* Runs a model of one input on a .npy file, and prints the first output. Usage: embed MODEL INPUT.npy */
#include <stdio.h>

#include "symgraph/symgraph.h"

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    sg_model *model = NULL;
    sg_session *session = NULL;
    sg_tensor_file *file = NULL;
    sg_session_options options = {.size = sizeof options, .device = "cpu"};

    sg_error *error = sg_model_load(argv[1], NULL, &model);
    if (!error) error = sg_session_create(model, &options, &session);
    if (!error) error = sg_tensor_file_read(argv[2], &file);
    const sg_tensor *input = error ? NULL : sg_tensor_file_tensor(file, 0);
    if (!error) error = sg_session_run(session, &input, 1, NULL, 0, NULL);

    const sg_tensor *output = error ? NULL : sg_session_output(session, 0);
    for (int64_t i = 0; output && i < sg_tensor_count(output); i++) printf("%g\n", sg_tensor_get(output, i));
    if (error) fprintf(stderr, "%s\n", sg_error_message(error));

    sg_error_free(error);
    sg_tensor_file_free(file);
    sg_session_free(session);
    sg_model_free(model);
    return output ? 0 : 1;
}
