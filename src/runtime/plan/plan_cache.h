/* A least-recently-used cache that owns a model's plans. Safe on any thread. A plan is made outside the lock,
 * so only threads that want the same plan wait for it. */
#pragma once

#include "base/hash.h"
#include "base/system/deadline.h"

typedef struct sg_plan_cache sg_plan_cache;
/* A plan that stays in the cache until it is unpinned. */
typedef struct sg_pinned_plan sg_pinned_plan;

typedef struct sg_plan_maker {
    sg_error *(*make)(void *context, void **plan, size_t *bytes);
    void (*destroy)(void *plan);
    void *context;
    const sg_deadline *deadline; /* optional: ends the wait for another thread that is making the plan */
} sg_plan_maker;

/* Plans that nobody has pinned are dropped while the cache is over a limit. `most_passing` counts only those.
 */
sg_error *sg_plan_cache_create(size_t most_bytes, size_t most_plans, size_t most_passing,
                               sg_plan_cache **cache);
/* All plans must have been unpinned. */
void sg_plan_cache_free(sg_plan_cache *cache);

/* Finds or makes the plan for `key`. A failure is not remembered. */
sg_error *sg_plan_cache_pin(sg_plan_cache *cache, sg_hash key, const sg_plan_maker *maker,
                            sg_pinned_plan **pinned);
/* Pins the plan if it is there and finished; else NULL. */
sg_pinned_plan *sg_plan_cache_find(sg_plan_cache *cache, sg_hash key);
void sg_plan_cache_unpin(sg_plan_cache *cache, sg_pinned_plan *pinned);
/* A passing plan is unlikely to be wanted again. Only the latest few are kept, and they are dropped first. */
void sg_plan_cache_set_passing(sg_plan_cache *cache, sg_pinned_plan *pinned, bool is_passing);
/* Returns the uses of the plan's key so far. The count outlives the plan, until another key takes its place.
 */
size_t sg_plan_cache_count_use(sg_plan_cache *cache, const sg_pinned_plan *pinned);
void sg_plan_cache_forget_uses(sg_plan_cache *cache, const sg_pinned_plan *pinned);
/* Drops every plan that nobody has pinned. */
void sg_plan_cache_trim(sg_plan_cache *cache);
const void *sg_pinned_plan_get(const sg_pinned_plan *pinned);
