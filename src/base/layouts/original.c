#include "base/layouts/original.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/layouts/scaled_rows.h"
#include "base/system/fork.h"
#include "base/system/pages.h"

struct sg_original {
    void *bytes;
    size_t size;
    pthread_mutex_t lock;
    const sg_backing *backing;
    size_t holders;
    bool is_absent;
    atomic_bool is_kept;
};

sg_error *sg_original_create(void *bytes, size_t size, sg_original **original) {
    *original = malloc(sizeof **original);
    if (!*original) return sg_out_of_memory();
    **original = (sg_original){bytes, size, PTHREAD_MUTEX_INITIALIZER};
    return NULL;
}

void sg_original_free(sg_original *original) {
    if (original) pthread_mutex_destroy(&original->lock);
    free(original);
}

static void restore(const sg_original *o) {
    o->backing->unpack(o->backing, o->bytes);
    if (o->backing->scales) sg_scaled_rows_undo(o->backing->scales, o->bytes);
}

/* Makes the pages follow the other fields, and unlocks. */
static void settle(sg_original *o) {
    bool is_needed = o->holders > 0 || !o->backing;
    if (!is_needed && !o->is_absent) sg_discard_pages(o->bytes, o->size);
    if (o->backing && is_needed && o->is_absent) restore(o);
    o->is_absent = !is_needed;
    pthread_mutex_unlock(&o->lock);
}

void sg_original_hold(sg_original *original) {
    if (!original) return;
    pthread_mutex_lock(&original->lock);
    original->holders++;
    settle(original);
}

void sg_original_let_go(sg_original *original) {
    if (!original) return;
    pthread_mutex_lock(&original->lock);
    original->holders--;
    settle(original);
}

sg_error *sg_original_keep(sg_original *original) {
    if (!original || atomic_load(&original->is_kept)) return NULL;
    if (!sg_hold_forks()) return sg_fork_refusal();
    sg_original_hold(original);
    atomic_store(&original->is_kept, true);
    return sg_allow_forks(NULL);
}

void sg_original_abandon(sg_original *original) {
    if (!original) return;
    pthread_mutex_lock(&original->lock);
    original->backing = NULL;
    settle(original);
}

void sg_original_back(sg_original *original, const sg_backing *backing) {
    if (!original) return;
    pthread_mutex_lock(&original->lock);
    if (!original->backing) original->backing = backing;
    settle(original);
}

void sg_original_withdraw(sg_original *original, const sg_backing *backing) {
    if (!original) return;
    pthread_mutex_lock(&original->lock);
    if (original->backing == backing) {
        if (original->is_absent) restore(original);
        original->backing = NULL;
    }
    settle(original);
}
