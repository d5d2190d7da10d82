/* How work and cores are shared among threads. */
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "codegen/cpu/runs.h"
#include "support/testing.h"

enum { ITEMS = 101, THREADS = 4 };

typedef struct tally {
    atomic_int visits[ITEMS], done, team;
    int owner[ITEMS];
    bool first_item_waits;
} tally;

static void count(const void *context, int64_t begin, int64_t end, int thread) {
    tally *t = (tally *)context;
    t->team = omp_get_num_threads();
    for (int64_t i = begin; i < end; i++) {
        while (i == 0 && t->first_item_waits && t->done < ITEMS - 1) usleep(100);
        t->visits[i]++;
        t->owner[i] = thread;
        t->done++;
    }
}

static void count_run(const void *context, sg_item_run run) {
    count(context, run.begin, run.end, run.thread);
}

static int team_that_runs(int which) {
    tally t = {0};
    if (which)
        sg_parallel_runs(THREADS, ITEMS, 2, count_run, &t);
    else
        sg_parallel(THREADS, ITEMS, count, &t);
    for (int i = 0; i < ITEMS; i++) {
        ck_assert_int_eq(t.visits[i], 1);
        ck_assert_int_lt(t.owner[i], t.team);
    }
    return t.team;
}

START_TEST(others_take_over_the_items_of_a_thread_that_is_held_up) {
    tally t = {.first_item_waits = true};
    sg_parallel_runs(THREADS, ITEMS, SG_ONE_BY_ONE, count_run, &t);
    for (int i = 0; i < ITEMS; i++) ck_assert_int_eq(t.visits[i], 1);
}
END_TEST

static pthread_t worker;
static atomic_bool has_worker, is_held;

static void meet_worker(const void *context, int64_t begin, int64_t end, int thread) {
    (void)context, (void)begin, (void)end;
    if (thread == 1) {
        worker = pthread_self();
        has_worker = true;
    }
    while (!has_worker) usleep(100);
}

static void hold(int number) {
    (void)number;
    for (is_held = true; is_held;) continue;
}

/* The first pause is long enough for the worker to fall asleep. */
static void go_on_without_worker(void *context) {
    usleep(10000);
    sg_parallel(2, 2, meet_worker, NULL);
    ck_assert(signal(SIGUSR1, hold) != SIG_ERR);
    ck_assert_int_eq(pthread_kill(worker, SIGUSR1), 0);
    while (!is_held) usleep(100);
    sg_parallel(2, ITEMS, count, context);
    is_held = false;
}

START_TEST(nobody_waits_for_a_worker_that_has_lost_its_core) {
    tally t = {0};
    sg_keep_team(2, go_on_without_worker, &t);
    for (int i = 0; i < ITEMS; i++) ck_assert(t.visits[i] == 1 && t.owner[i] == 0);
}
END_TEST

static pthread_barrier_t meeting;

static void *stay_in_a_run(void *unused) {
    sg_begin_run(true);
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    sg_end_run();
    return unused;
}

START_TEST(runs_that_share_the_cores_divide_them) {
    const int expected[] = {4, 2, 1, 1, 1};
    pthread_t others[SG_COUNT_OF(expected)];
    for (int rivals = 0; rivals < (int)SG_COUNT_OF(expected); rivals++) {
        pthread_barrier_init(&meeting, NULL, (unsigned)rivals + 1);
        for (int i = 0; i < rivals; i++)
            ck_assert_int_eq(pthread_create(&others[i], NULL, stay_in_a_run, NULL), 0);
        pthread_barrier_wait(&meeting);
        sg_begin_run(false);
        ck_assert_int_eq(team_that_runs(_i), THREADS);
        sg_end_run();

        sg_begin_run(true);
        ck_assert_int_eq(team_that_runs(_i), expected[rivals]);
        sg_lent_team lent = sg_lend_team(THREADS);
        ck_assert_int_eq(lent.has_turn, rivals > 0);
        sg_reclaim_team(lent);
        pthread_barrier_wait(&meeting);
        for (int i = 0; i < rivals; i++) pthread_join(others[i], NULL);
        ck_assert_int_eq(team_that_runs(_i), THREADS);
        sg_end_run();
        pthread_barrier_destroy(&meeting);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, others_take_over_the_items_of_a_thread_that_is_held_up);
    tcase_add_test(tests, nobody_waits_for_a_worker_that_has_lost_its_core);
    tcase_add_loop_test(tests, runs_that_share_the_cores_divide_them, 0, 2);
}
