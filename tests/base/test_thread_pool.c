#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system/affinity.h"
#include "base/system/fork.h"
#include "base/system/thread_pool.h"
#include "support/testing.h"

enum { ITEMS = 101, THREADS = 4 };

typedef struct tally {
    int visits[ITEMS], owner[ITEMS];
    atomic_int inside[THREADS], clashes;
} tally;

static void count(const void *context, int64_t item, int thread) {
    tally *t = (tally *)context;
    t->clashes += t->inside[thread]++;
    t->visits[item]++;
    t->owner[item] = thread;
    t->inside[thread]--;
}

static bool counts_each_item_once(int threads, int items) {
    tally t = {0};
    sg_parallel_for(threads, items, count, &t);
    bool right = t.clashes == 0 && t.owner[0] == 0;
    for (int i = 0; i < ITEMS; i++) right &= t.visits[i] == (i < items) && t.owner[i] < threads;
    return right;
}

static void count_within(const void *context, int64_t item, int thread) {
    (void)thread;
    ((bool *)context)[item] = counts_each_item_once(THREADS, ITEMS);
}

static void *count_often(void *right) {
    for (int i = 0; i < 200; i++) *(bool *)right &= counts_each_item_once(1 + i % THREADS, i % (ITEMS + 1));
    return NULL;
}

START_TEST(each_item_runs_once_from_many_callers_and_when_nested) {
    pthread_t callers[3];
    bool right[] = {true, true, true}, nested[8] = {0};
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(pthread_create(&callers[i], NULL, count_often, &right[i]), 0);
    sg_parallel_for(THREADS, 8, count_within, nested);
    for (int i = 0; i < 3; i++) pthread_join(callers[i], NULL);
    for (int i = 0; i < 3; i++) ck_assert(right[i]);
    for (int i = 0; i < 8; i++) ck_assert(nested[i]);
}
END_TEST

typedef struct meeting {
    atomic_bool has_worker;
    pthread_t worker;
    cpu_set_t cores;
    sigset_t blocked;
} meeting;

/* The caller stays until the worker has come, which a real job must not do. */
static void meet(const void *context, int64_t part, int thread) {
    (void)part;
    meeting *m = (meeting *)context;
    if (thread == 1) {
        sigset_t held;
        sigemptyset(&held);
        sigaddset(&held, SIGUSR1);
        pthread_sigmask(SIG_UNBLOCK, &held, &m->blocked);
        sched_getaffinity(0, sizeof m->cores, &m->cores);
        m->worker = pthread_self();
        m->has_worker = true;
    }
    while (!m->has_worker) usleep(100);
}

static void meet_worker(sg_team *team, meeting *m) {
    ck_assert_int_eq(sg_team_resize(team, 2, false), 2);
    sg_team_run(team, 2, meet, m);
}

static atomic_bool is_held;

static void hold(int number) {
    (void)number;
    for (is_held = true; is_held;) continue;
}

START_TEST(nobody_waits_for_a_worker_that_has_lost_its_core) {
    sg_team team = {0};
    meeting m = {0};
    meet_worker(&team, &m);
    ck_assert(sigismember(&m.blocked, SIGTERM) && !sigismember(&m.blocked, SIGSEGV));
    ck_assert(signal(SIGUSR1, hold) != SIG_ERR);
    ck_assert_int_eq(pthread_kill(m.worker, SIGUSR1), 0);
    while (!is_held) usleep(100);
    tally t = {0};
    sg_team_run(&team, 2, count, &t);
    ck_assert_int_eq(sg_team_resize(&team, 2, true), 1);
    ck_assert_int_eq(sg_team_resize(&team, 2, false), 2);
    is_held = false;
    while (sg_team_resize(&team, 2, true) < 2) usleep(100);
    sg_team_release(&team);
    for (int i = 0; i < 2; i++) ck_assert(t.visits[i] == 1 && t.owner[i] == 0);
}
END_TEST

/* To the caller, a worker that sleeps looks like one that has lost its core. */
static void sleep_until_moved(const void *context, int64_t part, int thread) {
    meet(context, part, thread);
    cpu_set_t cores;
    while (thread == 1 && sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) > 1)
        usleep(200);
}

START_TEST(a_worker_that_is_held_up_in_its_part_borrows_the_callers_core) {
    sg_team team = {0};
    meeting before = {0}, after = {0};
    ck_assert_int_eq(sg_team_resize(&team, 2, false), 2);
    sg_team_run(&team, 2, sleep_until_moved, &before);
    meet_worker(&team, &after);
    sg_team_release(&team);
    ck_assert(CPU_EQUAL(&before.cores, &after.cores));
}
END_TEST

static meeting meet_on(const cpu_set_t *cores) {
    ck_assert_int_eq(sched_setaffinity(0, sizeof *cores, cores), 0);
    sg_team team = {0};
    meeting m = {0};
    meet_worker(&team, &m);
    sg_team_release(&team);
    return m;
}

START_TEST(a_worker_follows_its_callers_cores) {
    cpu_set_t all, one = {0};
    ck_assert(sg_usable_cores(&all));
    CPU_SET(sched_getcpu(), &one);
    meeting narrow = meet_on(&one), wide = meet_on(&all);
    ck_assert(pthread_equal(narrow.worker, wide.worker));
    ck_assert(CPU_EQUAL(&narrow.cores, &one) && CPU_EQUAL(&wide.cores, &all));
}
END_TEST

static void use_a_worker(void) {
    sg_team team = {0};
    meet_worker(&team, &(meeting){0});
    sg_team_release(&team);
}

START_TEST(both_sides_of_a_fork_get_workers) {
    use_a_worker();
    unsigned generation = sg_fork_generation();
    pid_t child = fork();
    use_a_worker();
    if (child == 0) _exit(sg_fork_generation() != generation + 1);
    int status = 1;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, each_item_runs_once_from_many_callers_and_when_nested);
    tcase_add_test(tests, nobody_waits_for_a_worker_that_has_lost_its_core);
    tcase_add_test(tests, a_worker_that_is_held_up_in_its_part_borrows_the_callers_core);
    tcase_add_test(tests, a_worker_follows_its_callers_cores);
    tcase_add_test(tests, both_sides_of_a_fork_get_workers);
}
