#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "first_result.h"
#include "symgraph/symgraph.h"

static void check(sg_error *error) {
    if (!error) return;
    fprintf(stderr, "symgraph: %s\n", sg_error_message(error));
    exit(EXIT_FAILURE);
}

static sg_session *session;
static sg_tensor *input;

void run_again(void) {
    check(sg_session_run(session, (const sg_tensor *[]){input}, 1, NULL, 0, NULL));
}

const float *first_result(const request *r) {
    static sg_model *model;
    sg_session_options options = {.size = sizeof options, .threads = r->threads};
    sg_load_options loading = {.size = sizeof loading};
    loading.map_file = r->settings[0] && strcmp(r->settings[0], "map") == 0;
    check(sg_model_load(r->model, &loading, &model));
    check(sg_session_create(model, &options, &session));
    check(sg_tensor_wrap(SG_FLOAT32, r->rank, r->dims, r->input, SG_MEMORY_HOST, &input));
    const sg_tensor *inputs[] = {input};
    check(sg_session_prepare(session, inputs, 1));
    mark_ready();
    run_again();
    for (size_t i = 0; i < sg_model_note_count(model); i++) fprintf(stderr, "%s\n", sg_model_note(model, i));
    return sg_tensor_data(sg_session_output(session, 0));
}
