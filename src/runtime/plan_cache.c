#include "runtime/plan_cache.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct sg_pinned_plan {
    sg_hash key;
    void *plan; /* NULL while it is being made */
    void (*destroy)(void *plan);
    size_t bytes, pins;
    struct sg_pinned_plan *newer;
} entry;

struct sg_plan_cache {
    pthread_mutex_t lock;
    pthread_cond_t settled; /* a plan was made, or failed */
    entry *oldest;
    size_t bytes, count, most_bytes, most_plans;
};

sg_error *sg_plan_cache_create(size_t most_bytes, size_t most_plans, sg_plan_cache **cache) {
    *cache = malloc(sizeof **cache);
    if (!*cache) return sg_out_of_memory();
    **cache = (sg_plan_cache){.lock = PTHREAD_MUTEX_INITIALIZER,
                              .settled = PTHREAD_COND_INITIALIZER,
                              .most_bytes = most_bytes,
                              .most_plans = most_plans};
    return NULL;
}

static void destroy_all(entry *list) {
    for (entry *next; list; list = next) {
        next = list->newer;
        list->destroy(list->plan);
        free(list);
    }
}

void sg_plan_cache_free(sg_plan_cache *cache) {
    if (!cache) return;
    destroy_all(cache->oldest);
    pthread_cond_destroy(&cache->settled);
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

/* The link that points at the key's entry, or at the end of the list. */
static entry **link_to(sg_plan_cache *cache, sg_hash key) {
    entry **link = &cache->oldest;
    while (*link && !sg_hash_equal((*link)->key, key)) link = &(*link)->newer;
    return link;
}

static void take_out(sg_plan_cache *cache, const entry *gone) {
    *link_to(cache, gone->key) = gone->newer;
    cache->bytes -= gone->bytes;
    cache->count--;
}

static void append(sg_plan_cache *cache, entry *newest) {
    newest->newer = NULL;
    *link_to(cache, newest->key) = newest;
    cache->bytes += newest->bytes;
    cache->count++;
}

/* Destroying a plan may wait for a device, so that happens after the lock is let go. */
static void trim_and_unlock(sg_plan_cache *cache, size_t most_plans) {
    entry *dropped = NULL, *next = cache->oldest;
    while (next && (cache->bytes > cache->most_bytes || cache->count > most_plans)) {
        entry *candidate = next;
        next = candidate->newer;
        if (candidate->pins) continue;
        take_out(cache, candidate);
        candidate->newer = dropped;
        dropped = candidate;
    }
    pthread_mutex_unlock(&cache->lock);
    destroy_all(dropped);
}

/* Called, and returns, with the lock held. */
static sg_error *make_entry(sg_plan_cache *cache, sg_hash key, const sg_plan_maker *maker, entry **made) {
    entry *fresh = malloc(sizeof *fresh);
    if (!fresh) return sg_out_of_memory();
    *fresh = (entry){.key = key, .destroy = maker->destroy, .pins = 1};
    append(cache, fresh);

    void *plan = NULL;
    size_t bytes = 0;
    pthread_mutex_unlock(&cache->lock);
    sg_error *error = maker->make(maker->context, &plan, &bytes);
    pthread_mutex_lock(&cache->lock);

    pthread_cond_broadcast(&cache->settled);
    take_out(cache, fresh);
    if (error) {
        free(fresh);
        return error;
    }
    fresh->plan = plan;
    fresh->bytes = bytes;
    append(cache, fresh);
    *made = fresh;
    return NULL;
}

sg_error *sg_plan_cache_pin(sg_plan_cache *cache, sg_hash key, const sg_plan_maker *maker,
                            sg_pinned_plan **pinned) {
    sg_error *error = NULL;
    pthread_mutex_lock(&cache->lock);
    while ((*pinned = *link_to(cache, key)) && !(*pinned)->plan)
        pthread_cond_wait(&cache->settled, &cache->lock);
    if (*pinned)
        (*pinned)->pins++;
    else
        error = make_entry(cache, key, maker, pinned);
    trim_and_unlock(cache, cache->most_plans);
    return error;
}

void sg_plan_cache_unpin(sg_plan_cache *cache, sg_pinned_plan *pinned) {
    pthread_mutex_lock(&cache->lock);
    pinned->pins--;
    take_out(cache, pinned);
    append(cache, pinned);
    trim_and_unlock(cache, cache->most_plans);
}

void sg_plan_cache_trim(sg_plan_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    trim_and_unlock(cache, 0);
}

const void *sg_pinned_plan_get(const sg_pinned_plan *pinned) {
    return pinned->plan;
}
