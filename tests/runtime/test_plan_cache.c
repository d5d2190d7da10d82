#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "runtime/plan/plan_cache.h"
#include "support/testing.h"

/* Stands for a plan of 10 bytes, and counts what happens to it. */
typedef struct item {
    atomic_int made, destroyed;
    bool fails;
    sem_t *started, *may_end;
} item;

static sg_error *make(void *context, void **plan, size_t *bytes) {
    item *it = context;
    if (it->started) sem_post(it->started);
    if (it->may_end) sem_wait(it->may_end);
    if (it->fails) return sg_fail(SG_ERR_INVALID, "it does not fit");
    it->made++;
    *plan = it;
    *bytes = 10;
    return NULL;
}

static void destroy(void *plan) {
    ((item *)plan)->destroyed++;
}

static sg_error *pin(sg_plan_cache *cache, item *it, sg_pinned_plan **pinned) {
    return sg_plan_cache_pin(cache, (sg_hash){(uintptr_t)it}, &(sg_plan_maker){make, destroy, it}, pinned);
}

static void use(sg_plan_cache *cache, item *it) {
    sg_pinned_plan *pinned;
    ASSERT_OK(pin(cache, it, &pinned));
    ck_assert_ptr_eq(sg_pinned_plan_get(pinned), it);
    sg_plan_cache_unpin(cache, pinned);
}

START_TEST(the_least_recently_used_plan_goes_first) {
    sg_plan_cache *cache;
    item a = {0}, b = {0}, c = {0};
    ASSERT_OK(_i ? sg_plan_cache_create(25, 100, 8, &cache) : sg_plan_cache_create(1000, 2, 8, &cache));
    use(cache, &a);
    use(cache, &b);
    use(cache, &a);
    use(cache, &c);
    ck_assert(a.made == 1 && a.destroyed == 0 && b.destroyed == 1 && c.destroyed == 0);
    use(cache, &b);
    ck_assert(b.made == 2 && a.destroyed == 1);
    sg_plan_cache_free(cache);
    ck_assert(b.destroyed == 2 && c.destroyed == 1);
}

START_TEST(a_pinned_plan_stays_and_a_failure_does_not) {
    sg_plan_cache *cache;
    sg_pinned_plan *first, *second;
    item a = {.fails = true}, b = {0};
    ASSERT_OK(sg_plan_cache_create(1, 1, 8, &cache));
    ASSERT_FAILS(pin(cache, &a, &first), SG_ERR_INVALID, "does not fit");
    a.fails = false;
    ASSERT_OK(pin(cache, &a, &first));
    ASSERT_OK(pin(cache, &a, &second));
    use(cache, &b);
    sg_plan_cache_unpin(cache, first);
    ck_assert(a.made == 1 && a.destroyed == 0 && b.destroyed == 1);
    sg_plan_cache_unpin(cache, second);
    ck_assert_int_eq(a.destroyed, 1);
    sg_plan_cache_free(cache);
}

typedef struct asker {
    sg_plan_cache *cache;
    item *wanted;
} asker;

static void *ask(void *context) {
    const asker *a = context;
    sg_pinned_plan *pinned;
    sg_error *error = pin(a->cache, a->wanted, &pinned);
    if (!error) sg_plan_cache_unpin(a->cache, pinned);
    return error;
}

START_TEST(making_a_plan_holds_up_only_those_who_want_it) {
    sem_t started, may_end;
    sem_init(&started, 0, 0);
    sem_init(&may_end, 0, 0);
    item slow = {.started = &started, .may_end = &may_end}, quick = {0};
    asker both = {.wanted = &slow};
    ASSERT_OK(sg_plan_cache_create(1000, 100, 8, &both.cache));
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) ck_assert_int_eq(pthread_create(&threads[i], NULL, ask, &both), 0);
    sem_wait(&started);
    use(both.cache, &quick); /* this would never return if the lock were held */
    for (int i = 0; i < 2; i++) sem_post(&may_end);
    for (int i = 0; i < 2; i++) {
        void *error;
        pthread_join(threads[i], &error);
        ASSERT_OK(error);
    }
    ck_assert_int_eq(slow.made, 1);
    sg_plan_cache_free(both.cache);
}

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, the_least_recently_used_plan_goes_first, 0, 2);
    tcase_add_test(tests, a_pinned_plan_stays_and_a_failure_does_not);
    tcase_add_test(tests, making_a_plan_holds_up_only_those_who_want_it);
}
