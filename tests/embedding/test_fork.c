#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "base/system/fork.h"
#include "child.h"
#include "network.h"
#include "support/threads.h"

enum { TEAM = 2, SHAPES = 12, BUSY_THREADS = 2 };

typedef struct scene {
    sg_model *model;
    sg_session *session, *busy[BUSY_THREADS];
    sg_tensor *images[SHAPES], *expected[SHAPES];
    atomic_bool done;
    atomic_int started, wrong_runs;
} scene;

static void set_up(scene *s) {
    *s = (scene){.model = load_network(1)};
    s->session = open_session(s->model, SESSION_OPTIONS(.threads = TEAM));
    for (int i = 0; i < SHAPES; i++) {
        s->images[i] = make_image(1, 24 + 2 * i, 24);
        s->expected[i] = classify(s->session, s->images[i]);
    }
}

static void tear_down(scene *s) {
    for (int i = 0; i < SHAPES; i++) {
        sg_tensor_free(s->images[i]);
        sg_tensor_free(s->expected[i]);
    }
    sg_session_free(s->session);
    sg_model_free(s->model);
}

/* Allocates only inside the library: AddressSanitizer's own allocator may not survive a fork. */
static bool gives_expected(const scene *s, sg_session *session, int shape) {
    sg_error *error = RUN(session, s->images[shape]);
    sg_error_free(error);
    return !error && same_bits(sg_session_output(session, 0), s->expected[shape]);
}

/* Among these shapes is any that another thread was planning at the fork. */
static bool runs_and_plans(void *context) {
    const scene *s = context;
    bool works = true;
    for (int shape = 0; shape < SHAPES; shape++) works &= gives_expected(s, s->session, shape);
    for (int i = 0; i < BUSY_THREADS && s->busy[i]; i++) works &= gives_expected(s, s->busy[i], i);
    return works;
}

static bool starts_from_the_model(void *model) {
    sg_session *session;
    sg_tensor *image = make_image(1, 32, 32);
    return !sg_session_create(model, &SESSION_OPTIONS(.threads = TEAM), &session) && classify(session, image);
}

START_TEST(a_server_can_load_and_then_fork) {
    int threads = threads_in_process();
    sg_model *model = load_network(0);
    ck_assert_int_eq(threads_in_process(), threads);
    assert_in_child(starts_from_the_model, model);
    sg_model_free(model);
}

START_TEST(a_child_forked_after_a_warm_up_works_and_so_does_its_parent) {
    scene s;
    set_up(&s);
    for (int round = 0; round < 2; round++) {
        ck_assert_int_ge(threads_in_process(), TEAM);
        assert_in_child(runs_and_plans, &s);
        ck_assert(runs_and_plans(&s));
    }
    tear_down(&s);
}

static void *keep_busy(void *context) {
    scene *s = context;
    int index = s->started++;
    /* The first cycles through more shapes than a session keeps, and so never stops planning. */
    for (int run = 0; !s->done; run++)
        s->wrong_runs += !gives_expected(s, s->busy[index], index ? 0 : run % SHAPES);
    return NULL;
}

START_TEST(other_threads_may_be_running_and_planning) {
    scene s;
    pthread_t threads[BUSY_THREADS];
    set_up(&s);
    for (int i = 0; i < BUSY_THREADS; i++)
        s.busy[i] = open_session(s.model, SESSION_OPTIONS(.threads = TEAM));
    for (int i = 0; i < BUSY_THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, keep_busy, &s), 0);
    while (s.started < BUSY_THREADS) sched_yield();
    for (int round = 0; round < 12; round++) assert_in_child(runs_and_plans, &s);
    s.done = true;
    for (int i = 0; i < BUSY_THREADS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < BUSY_THREADS; i++) sg_session_free(s.busy[i]);
    ck_assert_int_eq(s.wrong_runs, 0);
    tear_down(&s);
}

static sem_t entered, may_leave;

static void *stay_in_a_call(void *unused) {
    bool held = sg_hold_forks();
    sem_post(&entered);
    sem_wait(&may_leave);
    if (held) sg_allow_forks(NULL);
    return unused;
}

static bool refuses_everything(void *context) {
    scene *s = context;
    sg_session *session;
    sg_model *model;
    bool refused =
        fails_with(RUN(s->session, s->images[0]), SG_ERR_UNSUPPORTED, "forked during a call") &&
        fails_with(sg_session_create(s->model, NULL, &session), SG_ERR_UNSUPPORTED, "forked") &&
        fails_with(sg_model_load_memory("{}", 2, NULL, 0, NULL, &model), SG_ERR_UNSUPPORTED, "forked");
    sg_session_trim(s->session);
    sg_model_trim(s->model);
    tear_down(s);
    return refused;
}

START_TEST(a_call_that_never_ends_hangs_neither_process) {
    scene s;
    pthread_t thread;
    set_up(&s);
    sem_init(&entered, 0, 0);
    sem_init(&may_leave, 0, 0);
    ck_assert_int_eq(pthread_create(&thread, NULL, stay_in_a_call, NULL), 0);
    sem_wait(&entered);
    assert_in_child(refuses_everything, &s);
    sem_post(&may_leave);
    pthread_join(thread, NULL);
    ck_assert(runs_and_plans(&s));
    assert_in_child(runs_and_plans, &s);
    tear_down(&s);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_server_can_load_and_then_fork);
    tcase_add_test(tests, a_child_forked_after_a_warm_up_works_and_so_does_its_parent);
    tcase_add_test(tests, other_threads_may_be_running_and_planning);
    tcase_add_test(tests, a_call_that_never_ends_hangs_neither_process);
}
