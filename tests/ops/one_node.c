#include "one_node.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text/text.h"

const char *device_name(int index) {
    static char list[256];
    const char *chosen = getenv("SYMGRAPH_TEST_DEVICES");
    snprintf(list, sizeof list, "%s", chosen ? chosen : "reference,cpu");
    char *rest = NULL, *name = strtok_r(list, ",", &rest);
    while (name && index-- > 0) name = strtok_r(NULL, ",", &rest);
    return name;
}

int device_count(void) {
    int count = 0;
    while (device_name(count)) count++;
    return count;
}

one_node open_node(const char *op, const char *attrs, size_t input_count, size_t output_count,
                   sg_session_options options) {
    sg_text json = {0};
    sg_text_add(&json, "{'attrs':{'mxnet_version':['int',10901],'is_np_shape':['int',1]},'nodes':[");
    for (size_t i = 0; i < input_count; i++)
        sg_text_add(&json, "{'op':'null','name':'x%zu','inputs':[]},", i);
    sg_text_add(&json, "{'op':'%s','name':'y','attrs':{%s},'inputs':[", op, attrs);
    for (size_t i = 0; i < input_count; i++) sg_text_add(&json, "%s[%zu,0]", i ? "," : "", i);
    sg_text_add(&json, "]}],'heads':[");
    for (size_t i = 0; i < output_count; i++) sg_text_add(&json, "%s[%zu,%zu]", i ? "," : "", input_count, i);
    sg_text_add(&json, "]}");
    ASSERT_OK(sg_text_error(&json));
    for (char *quote = json.chars; (quote = strchr(quote, '\''));) *quote = '"';

    one_node node = {.input_count = input_count};
    options.size = sizeof options;
    ASSERT_OK(sg_model_load_memory(json.chars, json.length, NULL, 0, NULL, &node.model));
    ASSERT_OK(sg_session_create(node.model, &options, &node.session));
    sg_text_release(&json);
    return node;
}

const sg_tensor *run_node(const one_node *node, const sg_tensor *first, const sg_tensor *second) {
    const sg_tensor *inputs[] = {first, second};
    ASSERT_OK(sg_session_run(node->session, inputs, node->input_count, NULL, 0, NULL));
    return sg_session_output(node->session, 0);
}

void close_node(const one_node *node) {
    sg_session_free(node->session);
    sg_model_free(node->model);
}

sg_tensor *tensor_of(sg_dtype dtype, sg_shape shape, const double *values) {
    sg_tensor *tensor = NULL;
    ASSERT_OK(sg_tensor_create(dtype, shape.rank, shape.dim, &tensor));
    for (int64_t i = 0; i < sg_tensor_count(tensor); i++) sg_tensor_set(tensor, i, values[i]);
    return tensor;
}
