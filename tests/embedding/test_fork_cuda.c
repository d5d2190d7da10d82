/* Needs a GPU or the shim. */
#include "child.h"
#include "support/models.h"

static const char doubler[] =
    SYMBOL(VARIABLE("data") NODE("_mul_scalar", "twice", "'scalar':'2'", "[0,0]"), "[1,0]", NUMPY_MODE);

typedef struct scene {
    sg_model *model, *unused_model;
    sg_session *session;
    sg_tensor *x, *on_gpu;
} scene;

static bool doubles_on(const scene *s, const char *device) {
    sg_session *session;
    bool works = !sg_session_create(s->model, &SESSION_OPTIONS(.device = device, .threads = 1), &session) &&
                 !RUN(session, s->x) && sg_tensor_get(sg_session_output(session, 0), 0) == 6;
    sg_session_free(session);
    return works;
}

static bool uses_the_gpu(void *s) {
    return doubles_on(s, "cuda");
}

static void tear_down(scene *s) {
    sg_tensor_free(s->x);
    sg_tensor_free(s->on_gpu);
    sg_session_free(s->session);
    sg_model_free(s->model);
    sg_model_free(s->unused_model);
}

static bool is_lost(sg_error *error) {
    return fails_with(error, SG_ERR_DEVICE, "forked after its parent had used it");
}

static bool has_only_the_cpu(void *context) {
    scene *s = context;
    sg_session *session;
    sg_tensor *tensor;
    bool right = is_lost(RUN(s->session, s->x)) && is_lost(sg_session_copy(s->session, s->on_gpu, s->x)) &&
                 is_lost(sg_session_create_tensor(s->session, SG_FLOAT32, 0, NULL, &tensor)) &&
                 is_lost(sg_session_create(s->model, &SESSION_OPTIONS(.device = "cuda"), &session)) &&
                 is_lost(sg_session_create(s->unused_model, &SESSION_OPTIONS(.device = "cuda"), &session)) &&
                 doubles_on(s, "cpu");
    sg_session_trim(s->session);
    tear_down(s);
    return right;
}

START_TEST(a_child_has_the_gpu_unless_its_parent_has_used_it) {
    scene s = {load(doubler, NULL), load(doubler, NULL), .x = floats(SG_SHAPE(1), VALUES(3))};
    assert_in_child(uses_the_gpu, &s);
    ASSERT_OK(sg_session_create(s.model, &SESSION_OPTIONS(.device = "cuda"), &s.session));
    ASSERT_OK(sg_session_create_tensor(s.session, SG_FLOAT32, 1, (int64_t[]){1}, &s.on_gpu));
    ASSERT_OK(RUN(s.session, s.x));
    assert_in_child(has_only_the_cpu, &s);
    ck_assert(uses_the_gpu(&s));
    tear_down(&s);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_child_has_the_gpu_unless_its_parent_has_used_it);
}
