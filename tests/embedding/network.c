#include "network.h"

#include <stdio.h>

#define CONV(name, attrs, inputs) \
    VARIABLE(name "_weight") NODE("Convolution", name, "'no_bias':'1'," attrs, inputs)

/* clang-format off */
/* Several kinds of kernel pack weights here. */
#define FEATURES \
    VARIABLE("data") \
    CONV("stem", "'kernel':'(3,3)','stride':'(2,2)','pad':'(1,1)','num_filter':'32'", "[0,0],[1,0]") \
    NODE("relu", "active", "", "[2,0]") \
    CONV("depthwise", "'kernel':'(3,3)','pad':'(1,1)','num_filter':'32','num_group':'32'", "[3,0],[4,0]") \
    CONV("pointwise", "'kernel':'(1,1)','num_filter':'64'", "[5,0],[6,0]") \
    CONV("wide", "'kernel':'(3,3)','pad':'(1,1)','num_filter':'32','num_group':'2'", "[7,0],[8,0]") \
    VARIABLE("up_weight") \
    NODE("Deconvolution", "up", "'kernel':'(2,2)','stride':'(2,2)','num_filter':'16'", "[9,0],[10,0]")

#define SCORES(features, pooled, weight) \
    NODE("Pooling", "pool", "'global_pool':'1','pool_type':'avg','kernel':'(1,1)'", features) \
    VARIABLE("fc_weight") \
    NODE("FullyConnected", "fc", "'num_hidden':'100','no_bias':'1'", pooled "," weight)

/* oneDNN gets a batch of constant matrices, here in a shape that has the image's height and width. */
#define MIXER \
    NODE("transpose", "pixels", "'axes':'(0,2,3,1)'", "[11,0]") \
    NODE("Reshape", "halves", "'shape':'(0,2,-1,32)'", "[12,0]") \
    NODE("slice", "some", "'begin':'(None,None,0)','end':'(None,None,None)','step':'(1,1,8)'", "[13,0]") \
    NODE("tile", "wider", "'reps':'(1,1,1,8)'", "[14,0]") \
    NODE("null", "mix_weight", "'__shape__':'(2,256,256)'", "") \
    NODE("_npi_matmul", "mix", "", "[15,0],[16,0]")
/* clang-format on */

static sg_model *load_with(const char *symbol, size_t plan_cache_bytes) {
    return load(symbol, LOAD_OPTIONS(.facts = (sg_fact[]){FACT("data", 1, 3, 16, 16)}, .fact_count = 1,
                                     .random_weights = true, .plan_cache_bytes = plan_cache_bytes));
}

sg_model *load_network(size_t plan_cache_bytes) {
    return load_with(SYMBOL(FEATURES MIXER SCORES("[17,0]", "[18,0]", "[19,0]"), "[20,0]", VERSION(10901)),
                     plan_cache_bytes);
}

sg_model *load_plain_network(size_t plan_cache_bytes) {
    return load_with(SYMBOL(FEATURES SCORES("[11,0]", "[12,0]", "[13,0]"), "[14,0]", VERSION(10901)),
                     plan_cache_bytes);
}

sg_tensor *make_image(int64_t batch, int64_t height, int64_t width) {
    sg_tensor *image = floats(SG_SHAPE(batch, 3, height, width), NULL);
    float *pixels = sg_tensor_data(image);
    for (int64_t i = 0, count = sg_tensor_count(image); i < count; i++)
        pixels[i] = (float)((i * 7919 + height * 31 + width) % 1009) / 500 - 1;
    return image;
}

sg_tensor *classify(sg_session *session, const sg_tensor *image) {
    sg_tensor *scores = NULL;
    sg_error *error = RUN(session, image);
    if (!error) error = sg_session_take_output(session, 0, &scores);
    if (error) (void)fprintf(stderr, "%s\n", sg_error_message(error));
    sg_error_free(error);
    return scores;
}

bool same_bits(const sg_tensor *a, const sg_tensor *b) {
    return a && b && sg_tensor_bytes(a) == sg_tensor_bytes(b) &&
           memcmp(sg_tensor_data(a), sg_tensor_data(b), sg_tensor_bytes(a)) == 0;
}

size_t process_bytes(const char *field) {
    FILE *status = fopen("/proc/self/status", "r");
    ck_assert_ptr_nonnull(status);
    size_t kilobytes = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, field, strlen(field)) == 0) kilobytes = strtoul(line + strlen(field) + 1, NULL, 10);
    ck_assert_int_eq(fclose(status), 0);
    ck_assert_uint_gt(kilobytes, 0);
    return kilobytes * 1024;
}
