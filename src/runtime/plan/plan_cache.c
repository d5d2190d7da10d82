#include "runtime/plan/plan_cache.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct sg_pinned_plan {
    sg_hash key; /* first, so that an entry compares as its key */
    void *plan;  /* NULL while it is being made */
    void (*destroy)(void *plan);
    size_t bytes, pins;
    bool is_passing;
    struct sg_pinned_plan *older, *newer; /* among those without pins */
} entry;

/* Plans without pins. */
typedef struct idle_list {
    entry *oldest, *newest;
    size_t count;
} idle_list;

enum { TALLIES = 1024 };

typedef struct tally {
    uint64_t key;
    size_t uses;
} tally;

/* One run may pin a plan for each of thousands of stages, so nothing walks over the pinned ones. */
struct sg_plan_cache {
    pthread_mutex_t lock;
    pthread_cond_t settled; /* a plan was made, or failed */
    void *by_key;           /* a tree of tsearch */
    idle_list lasting, passing;
    tally tallies[TALLIES];
    size_t bytes, count, most_bytes, most_plans, most_passing;
};

sg_error *sg_plan_cache_create(size_t most_bytes, size_t most_plans, size_t most_passing,
                               sg_plan_cache **cache) {
    *cache = malloc(sizeof **cache);
    if (!*cache) return sg_out_of_memory();
    **cache = (sg_plan_cache){.lock = PTHREAD_MUTEX_INITIALIZER,
                              .settled = PTHREAD_COND_INITIALIZER,
                              .most_bytes = most_bytes,
                              .most_plans = most_plans,
                              .most_passing = most_passing};
    return NULL;
}

void sg_plan_cache_free(sg_plan_cache *cache) {
    if (!cache) return;
    sg_plan_cache_trim(cache);
    pthread_cond_destroy(&cache->settled);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

static int compare_keys(const void *a, const void *b) {
    return memcmp(a, b, sizeof(sg_hash));
}

static entry *find(const sg_plan_cache *cache, sg_hash key) {
    entry *const *found = tfind(&key, &cache->by_key, compare_keys);
    return found ? *found : NULL;
}

static void add_idle(sg_plan_cache *cache, entry *e) {
    idle_list *list = e->is_passing ? &cache->passing : &cache->lasting;
    e->older = list->newest;
    e->newer = NULL;
    *(e->older ? &e->older->newer : &list->oldest) = e;
    list->newest = e;
    list->count++;
}

static void remove_idle(sg_plan_cache *cache, const entry *e) {
    idle_list *list = e->is_passing ? &cache->passing : &cache->lasting;
    *(e->older ? &e->older->newer : &list->oldest) = e->newer;
    *(e->newer ? &e->newer->older : &list->newest) = e->older;
    list->count--;
}

static entry *next_to_drop(const sg_plan_cache *cache, size_t most_plans) {
    if (cache->bytes > cache->most_bytes || cache->count > most_plans)
        return cache->passing.oldest ? cache->passing.oldest : cache->lasting.oldest;
    return cache->passing.count > cache->most_passing ? cache->passing.oldest : NULL;
}

/* Destroying a plan may wait for a device, so that happens after the lock is let go. */
static void trim_and_unlock(sg_plan_cache *cache, size_t most_plans) {
    entry *dropped = NULL;
    for (entry *gone; (gone = next_to_drop(cache, most_plans));) {
        remove_idle(cache, gone);
        tdelete(gone, &cache->by_key, compare_keys);
        cache->bytes -= gone->bytes;
        cache->count--;
        gone->newer = dropped;
        dropped = gone;
    }
    pthread_mutex_unlock(&cache->lock);
    for (entry *next; dropped; dropped = next) {
        next = dropped->newer;
        dropped->destroy(dropped->plan);
        free(dropped);
    }
}

/* Called, and returns, with the lock held. */
static sg_error *make_entry(sg_plan_cache *cache, sg_hash key, const sg_plan_maker *maker, entry **made) {
    entry *fresh = malloc(sizeof *fresh);
    if (fresh) *fresh = (entry){.key = key, .destroy = maker->destroy, .pins = 1};
    if (!fresh || !tsearch(fresh, &cache->by_key, compare_keys)) {
        free(fresh);
        return sg_out_of_memory();
    }

    void *plan = NULL;
    pthread_mutex_unlock(&cache->lock);
    sg_error *error = maker->make(maker->context, &plan, &fresh->bytes);
    pthread_mutex_lock(&cache->lock);

    pthread_cond_broadcast(&cache->settled);
    if (error) {
        tdelete(fresh, &cache->by_key, compare_keys);
        free(fresh);
        return error;
    }
    fresh->plan = plan;
    cache->bytes += fresh->bytes;
    cache->count++;
    *made = fresh;
    return NULL;
}

sg_error *sg_plan_cache_pin(sg_plan_cache *cache, sg_hash key, const sg_plan_maker *maker,
                            sg_pinned_plan **pinned) {
    sg_error *error = NULL;
    pthread_mutex_lock(&cache->lock);
    while (!error && (*pinned = find(cache, key)) && !(*pinned)->plan)
        error = sg_deadline_wait(maker->deadline, &cache->settled, &cache->lock);
    if (error)
        *pinned = NULL;
    else if (!*pinned)
        error = make_entry(cache, key, maker, pinned);
    else if ((*pinned)->pins++ == 0)
        remove_idle(cache, *pinned);
    trim_and_unlock(cache, cache->most_plans);
    return error;
}

sg_pinned_plan *sg_plan_cache_find(sg_plan_cache *cache, sg_hash key) {
    pthread_mutex_lock(&cache->lock);
    entry *found = find(cache, key);
    if (found && !found->plan) found = NULL;
    if (found && found->pins++ == 0) remove_idle(cache, found);
    pthread_mutex_unlock(&cache->lock);
    return found;
}

void sg_plan_cache_set_passing(sg_plan_cache *cache, sg_pinned_plan *pinned, bool is_passing) {
    pthread_mutex_lock(&cache->lock);
    pinned->is_passing = is_passing;
    pthread_mutex_unlock(&cache->lock);
}

size_t sg_plan_cache_count_use(sg_plan_cache *cache, const sg_pinned_plan *pinned) {
    pthread_mutex_lock(&cache->lock);
    tally *own = &cache->tallies[pinned->key.high % TALLIES];
    if (own->key != pinned->key.low) *own = (tally){pinned->key.low};
    size_t uses = ++own->uses;
    pthread_mutex_unlock(&cache->lock);
    return uses;
}

void sg_plan_cache_forget_uses(sg_plan_cache *cache, const sg_pinned_plan *pinned) {
    pthread_mutex_lock(&cache->lock);
    cache->tallies[pinned->key.high % TALLIES] = (tally){0};
    pthread_mutex_unlock(&cache->lock);
}

void sg_plan_cache_unpin(sg_plan_cache *cache, sg_pinned_plan *pinned) {
    pthread_mutex_lock(&cache->lock);
    if (--pinned->pins == 0) add_idle(cache, pinned);
    trim_and_unlock(cache, cache->most_plans);
}

void sg_plan_cache_trim(sg_plan_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    trim_and_unlock(cache, 0);
}

const void *sg_pinned_plan_get(const sg_pinned_plan *pinned) {
    return pinned->plan;
}
