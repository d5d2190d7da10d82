/* Many sessions on one model. These run under ThreadSanitizer too; see race_detection.c. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "codegen/constants.h"
#include "codegen/weights.h"
#include "network.h"
#include "runtime/session/session.h"

enum { WORKERS = 4, SHAPES = 10 };

static sg_tensor *image_number(int shape) {
    return make_image(1 + shape % 3, 4 + 3 * shape, 33 - 3 * shape);
}

typedef struct worker {
    const sg_model *model;
    sg_tensor *const *images, *const *expected;
    int threads, first, stride, wrong_runs;
} worker;

static void *work(void *context) {
    worker *w = context;
    for (int round = 0; round < 2; round++) {
        sg_session *session = open_session(w->model, SESSION_OPTIONS(.threads = w->threads));
        for (int run = 0; run < SHAPES; run++) {
            int shape = (w->first + run * w->stride) % SHAPES;
            sg_tensor *scores = classify(session, w->images[shape]);
            w->wrong_runs += !same_bits(scores, w->expected[shape]);
            sg_tensor_free(scores);
            if (run == w->first) sg_session_trim(session);
            if (run == w->stride) sg_model_trim(w->model);
        }
        sg_session_free(session);
    }
    return NULL;
}

/* Each expected result comes from a model that has seen no other shape. */
START_TEST(any_order_on_any_thread_gives_the_bits_of_a_lone_run) {
    int team = 1 + _i;
    sg_tensor *images[SHAPES], *expected[SHAPES];
    for (int i = 0; i < SHAPES; i++) {
        sg_model *alone = load_network(0);
        sg_session *session = open_session(alone, SESSION_OPTIONS(.threads = team));
        images[i] = image_number(i);
        expected[i] = classify(session, images[i]);
        sg_session_free(session);
        sg_model_free(alone);
    }
    sg_model *shared = load_network(_i ? 0 : 1);
    pthread_t threads[WORKERS];
    worker workers[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        workers[i] = (worker){shared, images, expected, team, i / 2 * 5, (int[]){1, 1, 7, 9}[i]};
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (int i = 0; i < WORKERS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < WORKERS; i++) ck_assert_int_eq(workers[i].wrong_runs, 0);
    for (int i = 0; i < SHAPES; i++) {
        sg_tensor_free(images[i]);
        sg_tensor_free(expected[i]);
    }
    sg_model_free(shared);
}

static void *load_and_run_alone(void *result) {
    sg_model *model = load_network(0);
    sg_session *session;
    ASSERT_OK(sg_session_create(model, NULL, &session));
    sg_tensor *image = make_image(1, 32, 32);
    *(sg_tensor **)result = classify(session, image);
    sg_tensor_free(image);
    sg_session_free(session);
    sg_model_free(model);
    return NULL;
}

/* Default sessions divide the cores by the number of runs in progress. */
START_TEST(models_load_at_once_and_share_the_cores) {
    pthread_t threads[WORKERS];
    sg_tensor *results[WORKERS], *expected;
    for (int i = 0; i < WORKERS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, load_and_run_alone, (void *)&results[i]), 0);
    for (int i = 0; i < WORKERS; i++) pthread_join(threads[i], NULL);
    load_and_run_alone((void *)&expected);
    for (int i = 0; i < WORKERS; i++) {
        ck_assert(same_bits(results[i], expected));
        sg_tensor_free(results[i]);
    }
    sg_tensor_free(expected);
}

/* ---- The linker sends the weight store's evaluations through here, to be counted or stalled. ---- */

static atomic_int evaluations;
static _Thread_local bool stalls;
static sem_t stalled, may_go_on;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
__typeof__(sg_evaluate_constant) __real_sg_evaluate_constant, __wrap_sg_evaluate_constant;
sg_error *__wrap_sg_evaluate_constant(const sg_backend *evaluator, sg_weights *weights, const sg_ir *ir,
                                      sg_value value, const sg_deadline *deadline, sg_budget *budget,
                                      sg_tensor **tensor) {
    atomic_fetch_add_explicit(&evaluations, 1, memory_order_relaxed);
    if (stalls) {
        stalls = false;
        sem_post(&stalled);
        sem_wait(&may_go_on);
    }
    return __real_sg_evaluate_constant(evaluator, weights, ir, value, deadline, budget, tensor);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* The cache keeps nothing, and the session lets go of plans all the time. */
START_TEST(new_shapes_and_sessions_reuse_the_packed_weights) {
    sg_model *model = load_plain_network(1);
    sg_session *sessions[] = {open_session(model, SESSION_OPTIONS()), open_session(model, SESSION_OPTIONS())};
    size_t bytes = 0;
    for (int i = 0; i < 24; i++) {
        sg_tensor *image = make_image(1 + i % 2, 24 + i, 48 - i);
        evaluations = 0;
        ASSERT_OK(sg_session_prepare(sessions[i % 2], (const sg_tensor *[]){image}, 1));
        ck_assert_msg(i == 0 ? evaluations > 0 : evaluations == 0, "shape %d packed %d weights", i,
                      evaluations);
        if (i == 0) bytes = sg_weights_bytes(sessions[0]->settings.target->weights);
        sg_tensor_free(image);
    }
    ck_assert_uint_eq(sg_weights_bytes(sessions[0]->settings.target->weights), bytes);
    sg_session_free(sessions[0]);
    sg_session_free(sessions[1]);
    sg_model_free(model);
}

/* data + its positions, squared: each length needs a constant of its own. */
static const char positions[] =
    SYMBOL(VARIABLE("data") NODE("_contrib_arange_like", "place", "", "[0,0]")
               NODE("square", "table", "", "[1,0]") NODE("elemwise_add", "y", "", "[0,0],[2,0]"),
           "[3,0]", VERSION(10901));

static bool adds_positions(const sg_model *model, int64_t length) {
    sg_session *session = open_session(model, SESSION_OPTIONS());
    sg_tensor *zeros = floats(SG_SHAPE(length), NULL), *y = classify(session, zeros);
    bool right = y && sg_tensor_get(y, 30) == 900;
    sg_tensor_free(y);
    sg_tensor_free(zeros);
    sg_session_free(session);
    return right;
}

static void *plan_slowly(void *model) {
    stalls = true;
    return adds_positions(model, 5001) ? model : NULL;
}

static pthread_t stall_a_plan(sg_model *model) {
    pthread_t thread;
    sem_init(&stalled, 0, 0);
    sem_init(&may_go_on, 0, 0);
    ck_assert_int_eq(pthread_create(&thread, NULL, plan_slowly, model), 0);
    sem_wait(&stalled);
    return thread;
}

static void let_it_finish(pthread_t thread) {
    void *result;
    sem_post(&may_go_on);
    pthread_join(thread, &result);
    ck_assert_ptr_nonnull(result);
}

/* If the stalled plan held a lock, this would never end. */
START_TEST(a_plan_in_the_making_holds_up_no_other_shape) {
    sg_model *model = load(positions, NULL);
    ck_assert(adds_positions(model, 5000));
    pthread_t thread = stall_a_plan(model);
    ck_assert(adds_positions(model, 5000));
    ck_assert(adds_positions(model, 5002));
    sg_model_trim(model);
    let_it_finish(thread);
    sg_model_free(model);
}

/* A session with the same settings waits for the plan, and one with others for its constant. */
START_TEST(a_deadline_ends_the_wait_for_another_threads_plan) {
    sg_model *model = load(positions, NULL);
    pthread_t thread = stall_a_plan(model);
    sg_session *session = open_session(model, SESSION_OPTIONS(.strict_indices = _i));
    sg_tensor *x = floats(SG_SHAPE(5001), NULL);
    ASSERT_FAILS(sg_session_run(session, (const sg_tensor *[]){x}, 1, NULL, 0, RUN_OPTIONS(.timeout_ms = 30)),
                 SG_ERR_DEADLINE, "while planning");
    let_it_finish(thread);
    ASSERT_OK(RUN(session, x));
    ck_assert_double_eq(sg_tensor_get(sg_session_output(session, 0), 30), 900);
    sg_tensor_free(x);
    sg_session_free(session);
    sg_model_free(model);
}

/* Each attempt gets a little further than the last. */
START_TEST(planning_may_be_stopped_anywhere) {
    sg_model *model = load_network(0), *undisturbed = load_network(0);
    sg_session *session = open_session(model, SESSION_OPTIONS()),
               *other = open_session(undisturbed, SESSION_OPTIONS());
    sg_tensor *image = make_image(1, 24, 24), *expected = classify(other, image);
    int stopped = 0;
    sg_run_options *options = RUN_OPTIONS(.timeout_ms = 0.002);
    for (sg_error *error;
         (error = sg_session_run(session, (const sg_tensor *[]){image}, 1, NULL, 0, options));
         options->timeout_ms *= 1.05) {
        ck_assert_int_eq(sg_error_code(error), SG_ERR_DEADLINE);
        if (strstr(sg_error_message(error), "while planning")) {
            ck_assert_uint_eq(sg_weights_bytes(session->settings.target->weights), 0);
            stopped++;
        }
        sg_error_free(error);
    }
    ck_assert_int_gt(stopped, 0);
    ck_assert(same_bits(sg_session_output(session, 0), expected));
    sg_tensor_free(expected);
    sg_tensor_free(image);
    sg_session_free(other);
    sg_session_free(session);
    sg_model_free(undisturbed);
    sg_model_free(model);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, any_order_on_any_thread_gives_the_bits_of_a_lone_run, 0, 2);
    tcase_add_test(tests, models_load_at_once_and_share_the_cores);
    tcase_add_test(tests, new_shapes_and_sessions_reuse_the_packed_weights);
    tcase_add_test(tests, a_plan_in_the_making_holds_up_no_other_shape);
    tcase_add_loop_test(tests, a_deadline_ends_the_wait_for_another_threads_plan, 0, 2);
    tcase_add_test(tests, planning_may_be_stopped_anywhere);
}
