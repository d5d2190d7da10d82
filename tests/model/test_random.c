/* Made-up weights and inputs. */
#include <math.h>

#include "base/text/text.h"
#include "support/models.h"

/* A symbol under construction; node 0 is the data. */
typedef struct net {
    sg_text nodes;
    int count;
} net;

/* Adds a node with `weights` new variables after its inputs; `second` is -1 if there is only one. */
static int add(net *n, const char *op, const char *attrs, int first, int second, int weights) {
    int variable = n->count;
    for (int i = 0; i < weights; i++) sg_text_add(&n->nodes, VARIABLE("v%d"), n->count++);
    sg_text_add(&n->nodes, "{'op':'%s','name':'n%d','attrs':{%s},'inputs':[[%d,0]", op, n->count, attrs,
                first);
    if (second >= 0) sg_text_add(&n->nodes, ",[%d,0]", second);
    for (int i = 0; i < weights; i++) sg_text_add(&n->nodes, ",[%d,0]", variable + i);
    sg_text_add(&n->nodes, "]},");
    return n->count++;
}

static int convolve(net *n, int x, const char *attrs) {
    return add(n, "BatchNorm", "'fix_gamma':'0'", add(n, "Convolution", attrs, x, -1, 2), -1, 4);
}

static const char full[] = "'kernel':'(3,3)','pad':'(1,1)','num_filter':'64'";

static int residual_block(net *n, int x) {
    int branch = convolve(n, add(n, "relu", "", convolve(n, x, full), -1, 0), full);
    return add(n, "Activation", "'act_type':'relu'", add(n, "elemwise_add", "", x, branch, 0), -1, 0);
}

static int separable_block(net *n, int x) {
    static const char relu6[] = "'a_min':'0','a_max':'6'";
    x = convolve(n, x, "'kernel':'(3,3)','pad':'(1,1)','num_filter':'64','num_group':'64'");
    x = convolve(n, add(n, "clip", relu6, x, -1, 0), "'kernel':'(1,1)','num_filter':'64'");
    return add(n, "clip", relu6, x, -1, 0);
}

static int transformer_block(net *n, int x) {
    int wide = add(n, "FullyConnected", "'num_hidden':'64','flatten':'0'", x, -1, 2);
    int branch = add(n, "FullyConnected", "'num_hidden':'16','flatten':'0'",
                     add(n, "LeakyReLU", "'act_type':'gelu'", wide, -1, 0), -1, 2);
    return add(n, "LayerNorm", "", add(n, "elemwise_add", "", x, branch, 0), -1, 2);
}

static const struct {
    int (*block)(net *n, int x);
    int depth;
} networks[] = {{residual_block, 25}, {separable_block, 13}, {transformer_block, 24}};

static sg_tensor *random_input(const sg_model *model, size_t input, uint64_t seed) {
    sg_inference *inference;
    sg_tensor *tensor;
    ASSERT_OK(sg_model_infer(model, NULL, 0, &inference));
    ASSERT_OK(sg_inference_random_input(inference, input, seed, &tensor));
    sg_inference_free(inference);
    return tensor;
}

/* Of a - b, or of a alone. */
static double root_mean_square(const sg_tensor *a, const sg_tensor *b) {
    double sum = 0;
    for (int64_t i = 0; i < sg_tensor_count(a); i++)
        sum += pow(sg_tensor_get(a, i) - (b ? sg_tensor_get(b, i) : 0), 2);
    return sqrt(sum / (double)sg_tensor_count(a));
}

START_TEST(a_deep_network_keeps_its_scale_and_still_hears_its_input) {
    net n = {.count = 1};
    int x = 0;
    for (int i = 0; i < networks[_i].depth; i++) x = networks[_i].block(&n, x);
    sg_text symbol = {0};
    sg_text_add(&symbol, SYMBOL(VARIABLE("data") "%s", "[%d,0]", VERSION(10901)), n.nodes.chars, x);
    sg_model *model = load_seeded(symbol.chars, FACT("data", 1, 64, 16, 16));
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *first = random_input(model, 0, 1), *second = random_input(model, 0, 2);
    sg_tensor *answer = floats(SG_SHAPE(1, 64, 16, 16), NULL);
    ASSERT_OK(sg_session_run(session, (const sg_tensor *[]){first}, 1, &answer, 1, NULL));
    ASSERT_OK(RUN(session, second));
    double scale = root_mean_square(answer, NULL),
           change = root_mean_square(answer, sg_session_output(session, 0));
    ck_assert_msg(scale > 0.1 && scale < 20, "the scale is %g", scale);
    /* Above float16's tolerance, or a wrong first layer would pass a comparison. */
    ck_assert_msg(change > 0.02 * scale, "another input changes the result by only %g", change / scale);
    sg_tensor_free(first);
    sg_tensor_free(second);
    sg_tensor_free(answer);
    sg_session_free(session);
    sg_model_free(model);
    sg_text_release(&symbol);
    sg_text_release(&n.nodes);
}

START_TEST(weights_depend_on_the_seed_but_not_on_the_batch_or_the_outputs) {
    sg_model *base = load_seeded(CLASSIFIER, FACT("data", 1, 5000));
    sg_fact batched = FACT("data", SG_UNKNOWN, 5000);
    sg_model *cut = load(CLASSIFIER, LOAD_OPTIONS(.facts = &batched, .fact_count = 1, .random_weights = true,
                                                  .outputs = NAMES("fc"), .output_count = 1));
    sg_model *reseeded = load(CLASSIFIER, LOAD_OPTIONS(.facts = &batched, .fact_count = 1,
                                                       .random_weights = true, .weights_seed = 1));
    const sg_tensor *weight = sg_model_parameter(base, 0);
    ck_assert_double_eq_tol(root_mean_square(weight, NULL) * sqrt(5000), 1, 0.02);
    ck_assert_double_eq(root_mean_square(weight, sg_model_parameter(cut, 0)), 0);
    ck_assert_double_eq_tol(root_mean_square(weight, sg_model_parameter(reseeded, 0)) * sqrt(5000), sqrt(2),
                            0.04);
    sg_model_free(base);
    sg_model_free(cut);
    sg_model_free(reseeded);
    ASSERT_FAILS(try_load(CLASSIFIER, LOAD_OPTIONS(.random_weights = true), &base), SG_ERR_INVALID,
                 "give the shape of 'data'");
}

START_TEST(indices_lie_in_their_table_and_sequences_are_full) {
    static const char text[] = SYMBOL(
        VARIABLE("words") NODE("transpose", "by_batch", "", "[0,0]") VARIABLE("table")
            NODE("Embedding", "embed", "'input_dim':'7','output_dim':'2'", "[1,0],[2,0]") VARIABLE("lengths")
                NODE("SequenceMask", "mask", "'use_sequence_length':'1','axis':'1'", "[3,0],[4,0]"),
        "[5,0]", VERSION(10901));
    sg_model *model = load_seeded(text, FACT("words", 100, 3));
    sg_tensor *words = random_input(model, 0, 0), *lengths = random_input(model, 1, 0);
    unsigned seen = 0;
    for (int64_t i = 0; i < 300; i++) {
        double word = sg_tensor_get(words, i);
        ck_assert(word >= 0 && word < 7 && word == floor(word));
        seen |= 1U << (int)word;
    }
    ck_assert_uint_eq(seen, 0x7F);
    assert_values(lengths, SG_SHAPE(3), VALUES(100, 100, 100));
    sg_tensor_free(words);
    sg_tensor_free(lengths);
    sg_model_free(model);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_deep_network_keeps_its_scale_and_still_hears_its_input, 0,
                        SG_COUNT_OF(networks));
    tcase_add_test(tests, weights_depend_on_the_seed_but_not_on_the_batch_or_the_outputs);
    tcase_add_test(tests, indices_lie_in_their_table_and_sequences_are_full);
}
