#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "codegen/backend.h"
#include "codegen/weights.h"
#include "ir/builder.h"
#include "support/testing.h"

enum { BARE, RESHAPED, FOLDED, OWNED, COUNTING, OUTPUT_COUNT };

static float parameter_values[6] = {1, 2, 3, 4, 5, 6};
static sg_weights *weights;
static sg_ir *ir;

static sg_ir *build_constants(void) {
    const sg_tensor parameter = {.type = {SG_FLOAT32, SG_SHAPE(2, 3)}, .data = parameter_values};
    sg_builder *b = NULL;
    ASSERT_OK(sg_builder_create(&b));
    sg_value outputs[OUTPUT_COUNT];
    outputs[BARE] = sg_parameter(b, &parameter, "w");
    outputs[RESHAPED] = sg_reshape(b, outputs[BARE], SG_SHAPE(6));
    outputs[OWNED] = sg_constant(b, SG_FLOAT32, SG_SHAPE(3), (float[]){10, 20, 30});
    outputs[COUNTING] = sg_iota(b, SG_FLOAT32, 3);
    outputs[FOLDED] =
        sg_swap_axes(b, sg_add(b, sg_mul(b, outputs[BARE], outputs[COUNTING]), outputs[OWNED]), 0, 1);
    sg_ir *built = NULL;
    ASSERT_OK(sg_builder_finish(b, outputs, OUTPUT_COUNT, &built));
    return built;
}

static sg_error *compile_without_constants(sg_device *device, const sg_ir *part,
                                           const sg_compile_options *options, sg_program **program) {
    for (sg_value value = 0; value < part->value_count; value++) ck_assert(!part->values[value].constant);
    return sg_reference_backend.compile(device, part, options, program);
}

static void set_up(void) {
    static sg_backend evaluator;
    evaluator = sg_reference_backend;
    evaluator.compile = compile_without_constants;
    ASSERT_OK(sg_weights_create(&evaluator, &weights));
    ir = build_constants();
}

static void tear_down(void) {
    ck_assert_uint_eq(sg_weights_bytes(weights), 0);
    sg_weights_free(weights);
    sg_ir_free(ir);
}

static sg_weight *acquire(int output, const sg_packing *packing) {
    sg_weight *weight = NULL;
    ASSERT_OK(sg_weights_acquire(weights, ir, ir->outputs[output], packing, &weight));
    return weight;
}

/* Packs a tensor as its first element. */
typedef struct packer {
    atomic_int packed, released;
    int failures_left;
    sem_t *started, *may_finish; /* optional */
} packer;

static sg_error *pack_first(void *context, const sg_tensor *dense, void **packed, size_t *bytes) {
    packer *p = context;
    if (p->started) sem_post(p->started);
    if (p->may_finish) sem_wait(p->may_finish);
    if (p->failures_left-- > 0) return sg_fail(SG_ERR_MEMORY, "no room to pack");
    *bytes = sizeof(float);
    *packed = malloc(*bytes);
    if (!*packed) return sg_out_of_memory();
    memcpy(*packed, dense->data, *bytes);
    p->packed++;
    return NULL;
}

static void release_packed(void *owner, void *packed) {
    ((packer *)owner)->released++;
    free(packed);
}

static sg_packing packing_by(packer *p, uint64_t key) {
    return (sg_packing){
        .key = {key, 0}, .pack = pack_first, .context = p, .release = release_packed, .owner = p};
}

START_TEST(a_parameter_is_not_copied) {
    for (int output = BARE; output <= RESHAPED; output++) {
        sg_weight *weight = acquire(output, &(sg_packing){0});
        ck_assert_ptr_eq(sg_weight_data(weight), parameter_values);
        sg_weight_release(weight);
    }
}
END_TEST

START_TEST(weights_are_computed_and_outlive_their_ir) {
    const float expected[][6] = {
        [FOLDED] = {10, 10, 22, 25, 36, 42}, [OWNED] = {10, 20, 30}, [COUNTING] = {0, 1, 2}};
    sg_weight *weight = acquire(_i, &(sg_packing){0});
    sg_ir_free(ir);
    ir = build_constants();
    size_t bytes = (_i == FOLDED ? 6 : 3) * sizeof(float);
    ck_assert_uint_eq(sg_weights_bytes(weights), bytes);
    ck_assert_mem_eq(sg_weight_data(weight), expected[_i], bytes);
    sg_weight *again = acquire(_i, &(sg_packing){0});
    ck_assert_ptr_eq(again, weight);
    sg_weight_release(again);
    sg_weight_release(weight);
}
END_TEST

START_TEST(each_packing_lives_as_long_as_its_holders) {
    enum { PACKINGS = 300 };
    packer p = {0};
    sg_weight *held[PACKINGS];
    for (int round = 0; round < 2; round++) {
        for (int key = 0; key < PACKINGS; key++) {
            sg_packing packing = packing_by(&p, (uint64_t)key);
            held[key] = acquire(FOLDED, &packing);
        }
    }
    ck_assert_int_eq(p.packed, PACKINGS);
    ck_assert_float_eq(*(float *)sg_weight_data(held[0]), 10);
    for (int round = 0; round < 2; round++) {
        for (int key = 0; key < PACKINGS; key++) sg_weight_release(held[key]);
        ck_assert_int_eq(p.released, round * PACKINGS);
    }
}
END_TEST

typedef struct request {
    pthread_t thread;
    const sg_packing *packing;
    sg_weight *weight;
    sg_error *error;
} request;

static void *serve_request(void *argument) {
    request *r = argument;
    r->error = sg_weights_acquire(weights, ir, ir->outputs[FOLDED], r->packing, &r->weight);
    return NULL;
}

/* With _i at 1, the first builder fails and the second takes over. */
START_TEST(a_weight_being_built_blocks_only_those_who_want_it) {
    sem_t started, may_finish;
    sem_init(&started, 0, 0);
    sem_init(&may_finish, 0, 0);
    packer slow = {.failures_left = _i, .started = &started, .may_finish = &may_finish}, quick = {0};
    const sg_packing slow_packing = packing_by(&slow, 1), quick_packing = packing_by(&quick, 2);
    request first = {.packing = &slow_packing}, second = first;
    ck_assert_int_eq(pthread_create(&first.thread, NULL, serve_request, &first), 0);
    sem_wait(&started);
    ck_assert_int_eq(pthread_create(&second.thread, NULL, serve_request, &second), 0);
    sg_weight_release(acquire(FOLDED, &quick_packing));
    sem_post(&may_finish);
    sem_post(&may_finish);
    pthread_join(first.thread, NULL);
    pthread_join(second.thread, NULL);

    ck_assert_int_eq(slow.packed, 1);
    ASSERT_OK(second.error);
    if (_i) ASSERT_FAILS(first.error, SG_ERR_MEMORY, "no room to pack");
    ck_assert_ptr_eq(first.weight, _i ? NULL : second.weight);
    sg_weight_release(first.weight);
    sg_weight_release(second.weight);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_parameter_is_not_copied);
    tcase_add_loop_test(tests, weights_are_computed_and_outlive_their_ir, FOLDED, OUTPUT_COUNT);
    tcase_add_test(tests, each_packing_lives_as_long_as_its_holders);
    tcase_add_loop_test(tests, a_weight_being_built_blocks_only_those_who_want_it, 0, 2);
}
