/* How work and cores are shared among threads. */
#include <unistd.h>

#include "codegen/cpu/threads/parallel.h"
#include "codegen/cpu/threads/work_stealing.h"
#include "support/testing.h"

enum { ITEMS = 101, THREADS = 4 };

typedef struct tally {
    atomic_int visits[ITEMS], done;
    int owner[ITEMS];
    sg_float_mode mode[ITEMS];
    bool first_item_waits;
} tally;

static void count(const void *context, int64_t begin, int64_t end, int thread) {
    tally *t = (tally *)context;
    for (int64_t i = begin; i < end; i++) {
        while (i == 0 && t->first_item_waits && t->done < ITEMS - 1) usleep(100);
        t->visits[i]++;
        t->owner[i] = thread;
        t->mode[i] = sg_get_float_mode();
        t->done++;
    }
}

static void count_range(const void *context, sg_item_range range) {
    count(context, range.begin, range.end, range.thread);
}

/* So many cycles have the loop cut its ranges short. */
static int team_that_runs(sg_cpu_run *run, bool steals) {
    tally t = {0};
    sg_workload work = {THREADS, ITEMS, 5e8};
    if (steals)
        sg_parallel_stealing(run, work, 2, count_range, &t);
    else
        sg_parallel(run, work, count, &t);
    for (int i = 0; i < ITEMS; i++) {
        ck_assert_int_eq(t.visits[i], 1);
        ck_assert_int_le(t.owner[i], run->team.worker_count);
    }
    return run->team.worker_count + 1;
}

START_TEST(others_steal_the_items_of_a_thread_that_is_held_up_and_compute_in_its_mode) {
    tally t = {.first_item_waits = true};
    sg_cpu_run run = sg_begin_run(false, NULL);
    sg_workload work = {THREADS, ITEMS};
    ck_assert_int_eq(sg_loop_threads(&run, work), THREADS);
    sg_set_float_mode(SG_MODE_FLUSHING);
    sg_parallel_stealing(&run, work, SG_ONE_BY_ONE, count_range, &t);
    sg_end_run(&run);
    for (int i = 0; i < ITEMS; i++) ck_assert(t.visits[i] == 1 && t.mode[i] == SG_MODE_FLUSHING);
}
END_TEST

START_TEST(runs_that_share_the_cores_divide_them) {
    const int expected[] = {4, 2, 1, 1, 1};
    sg_cpu_run others[SG_COUNT_OF(expected)];
    for (int rivals = 0; rivals < (int)SG_COUNT_OF(expected); rivals++) {
        for (int i = 0; i < rivals; i++) others[i] = sg_begin_run(true, NULL);
        sg_cpu_run run = sg_begin_run(false, NULL);
        ck_assert_int_eq(team_that_runs(&run, _i), THREADS);
        sg_end_run(&run);

        run = sg_begin_run(true, NULL);
        ck_assert_int_eq(team_that_runs(&run, _i), expected[rivals]);
        for (int i = 0; i < rivals; i++) sg_end_run(&others[i]);
        ck_assert_int_eq(team_that_runs(&run, _i), THREADS);
        sg_end_run(&run);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, others_steal_the_items_of_a_thread_that_is_held_up_and_compute_in_its_mode);
    tcase_add_loop_test(tests, runs_that_share_the_cores_divide_them, 0, 2);
}
