#include <limits.h>
#include <sched.h>

#include "runtime/session/cores.h"
#include "support/testing.h"

#define CGROUPS SG_SOURCE_ROOT "/tests/runtime/cgroups"

START_TEST(the_tightest_quota_counts_rounded_up) {
    ck_assert_int_eq(sg_cgroup_cores(CGROUPS "/version2", CGROUPS), 3);
    ck_assert_int_eq(sg_cgroup_cores(CGROUPS "/version1", CGROUPS), 1);
    ck_assert_int_eq(sg_cgroup_cores(CGROUPS "/unlimited", CGROUPS), INT_MAX);
    ck_assert_int_eq(sg_cgroup_cores(CGROUPS "/missing", CGROUPS), INT_MAX);
}

START_TEST(affinity_counts) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    ck_assert_int_eq(sg_default_threads(), 1);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, the_tightest_quota_counts_rounded_up);
    tcase_add_test(tests, affinity_counts);
}
