#include "serve/models/pool.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "serve/clock.h"
#include "serve/log.h"

/* A request that is faster than the first limit runs on the thread that read it, which saves two thread
 * switches. If such a run exceeds the second limit, it is stopped and given to a worker. */
static const double quick_seconds = 250e-6, most_direct_seconds = 2e-3;

/* What a worker is doing with a slot. */
typedef struct assignment {
    task *first; /* NULL if no worker has the slot */
    double started;
} assignment;

static const char stopping_reason[] = "the server is stopping", gone_reason[] = "the client has gone";

struct pool {
    const serve_options *options;
    pthread_t *workers;
    int worker_count;
    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t wake;
    LIST_HEAD(, lane) lanes; /* those that hold a task */
    size_t waiting;
    /* A slot is the right to use the instance of that number, of any model. */
    int *free_slots;
    size_t free_count;
    assignment *assignments; /* by slot */
    double hurried_at;       /* 0 until the drain */
    bool stopping;
};

static lane *lane_of(const task *t) {
    return &t->model->lane;
}

static void link_task(pool *p, task **at, task *t) {
    lane *l = lane_of(t);
    if (!l->first) LIST_INSERT_HEAD(&p->lanes, l, link);
    t->next = *at;
    *at = t;
    if (!t->next) l->end = &t->next;
    t->model->metrics.tallies[QUEUE_LENGTH] = ++l->length;
    p->waiting++;
}

static task *unlink_task(pool *p, task **at) {
    task *t = *at;
    lane *l = lane_of(t);
    *at = t->next;
    if (!t->next) l->end = at;
    if (!l->first) LIST_REMOVE(l, link);
    t->next = NULL;
    t->model->metrics.tallies[QUEUE_LENGTH] = --l->length;
    p->waiting--;
    return t;
}

/* Where the lane's next work starts: its oldest task, unless that is waiting for a batch to fill. Then `*due`
 * is lowered to the end of that wait, and a task that runs alone may pass. NULL if there is nothing to do
 * yet. */
static task **next_in_lane(const pool *p, lane *l, double now, double *due) {
    const serve_model *model = &l->first->model->given;
    double deadline = l->first->queued_at + model->max_delay_ms / 1e3;
    if (!l->first->rows || p->hurried_at > 0 || now >= deadline) return &l->first;
    int64_t rows = 0;
    for (task **at = &l->first; *at; at = &(*at)->next) {
        if (!(*at)->rows) return at;
        rows += (*at)->rows;
        if (rows >= model->max_batch) return &l->first;
    }
    *due = fmin(*due, deadline);
    return NULL;
}

static task **next_work(const pool *p, double *due) {
    task **oldest = NULL;
    double now = p->waiting ? now_seconds() : 0;
    for (lane *l = LIST_FIRST(&p->lanes); l; l = LIST_NEXT(l, link)) {
        task **at = next_in_lane(p, l, now, due);
        if (at && (!oldest || (*at)->queued_at < (*oldest)->queued_at)) oldest = at;
    }
    return oldest;
}

/* That task, and those after it that fit into its batch. */
static task *take_work(pool *p, task **at) {
    task *first = unlink_task(p, at), *last = first;
    int64_t room = first->rows ? first->model->given.max_batch - first->rows : 0;
    while (room > 0 && *at) {
        if ((*at)->rows && (*at)->rows <= room) {
            last = last->next = unlink_task(p, at);
            room -= last->rows;
        } else {
            at = &(*at)->next;
        }
    }
    return first;
}

static uint64_t *quick_entry(const task *t) {
    return &lane_of(t)->quick[t->shape_key % QUICK_SHAPES];
}

static void remember_pace(const task *t, bool quick) {
    if (quick && t->reply.status == STATUS_OK)
        *quick_entry(t) = t->shape_key;
    else if (!quick && *quick_entry(t) == t->shape_key)
        *quick_entry(t) = 0;
}

static void wait_until(pool *p, double due) {
    if (due > (double)INT32_MAX) {
        pthread_cond_wait(&p->wake, &p->lock);
        return;
    }
    struct timespec until = {(time_t)due, (long)((due - floor(due)) * 1e9)};
    pthread_cond_timedwait(&p->wake, &p->lock, &until);
}

static void abandon_all(task *first, const char *reason) {
    for (task *t = first; t; t = t->next) t->abandoned = reason;
}

/* The one that this thread had last, if it is free: that session's memory is still in this core's cache. */
static int take_slot(pool *p) {
    static _Thread_local int latest;
    size_t at = 0;
    while (at + 1 < p->free_count && p->free_slots[at] != latest) at++;
    latest = p->free_slots[at];
    p->free_slots[at] = p->free_slots[--p->free_count];
    return latest;
}

/* Called with the lock held, which it releases during the run. */
static void work_on(pool *p, task *first) {
    int slot = take_slot(p);
    double taken = now_seconds();
    p->assignments[slot] = (assignment){first, taken};
    if (lane_of(first)->closed) abandon_all(first, stopping_reason);
    if (p->waiting) pthread_cond_signal(&p->wake);
    pthread_mutex_unlock(&p->lock);
    /* Parsing may show that it belongs in a batch. */
    bool was_parsed = first->parsed, valid = was_parsed || (!task_give_up(first) && task_parse(first)),
         goes_back = !was_parsed && valid && first->rows;
    for (task *t = first; t && !goes_back; t = t->next)
        metrics_time(&t->model->metrics, QUEUE_TIME, taken - t->queued_at);
    if (valid && !goes_back) execute(first, &first->model->instances[slot]);
    bool quick = now_seconds() - taken < quick_seconds;
    pthread_mutex_lock(&p->lock);
    p->assignments[slot].first = NULL;
    sg_session_clear_interrupt(first->model->instances[slot].session); /* one may have come after the run */
    p->free_slots[p->free_count++] = slot;
    if (goes_back) {
        task **at = &lane_of(first)->first;
        while (*at && (*at)->queued_at < first->queued_at) at = &(*at)->next;
        link_task(p, at, first);
        return;
    }
    if (valid && !first->rows) remember_pace(first, quick);
    pthread_mutex_unlock(&p->lock);
    for (task *t = first, *next; t; t = next) {
        next = t->next;
        t->hand_back(t);
    }
    pthread_mutex_lock(&p->lock);
}

static void *work(void *argument) {
    pool *p = argument;
    pthread_mutex_lock(&p->lock);
    while (!p->stopping) {
        double due = INFINITY;
        task **at = p->free_count ? next_work(p, &due) : NULL;
        if (at)
            work_on(p, take_work(p, at));
        else
            wait_until(p, due);
    }
    pthread_mutex_unlock(&p->lock);
    return NULL;
}

/* Runs a quick task on the calling thread, unless it would overtake a waiting one. The run may be stopped and
 * repeated, so it must have no side effects. Called with the lock held, which it releases during the run. */
static bool run_directly(pool *p, task *t) {
    double due = INFINITY;
    if (!t->parsed || t->rows || *quick_entry(t) != t->shape_key || !p->free_count || next_work(p, &due) ||
        sg_model_has_effects(t->model->given.model))
        return false;
    int slot = take_slot(p);
    pthread_mutex_unlock(&p->lock);
    double start = now_seconds();
    bool done = execute_within(t, &t->model->instances[slot], most_direct_seconds);
    bool quick = now_seconds() - start < 2 * quick_seconds;
    t->model->metrics.tallies[DIRECT_RUNS] += done;
    pthread_mutex_lock(&p->lock);
    p->free_slots[p->free_count++] = slot;
    remember_pace(t, quick);
    return done;
}

bool pool_submit(pool *p, task *t) {
    /* A small file may hold a large image. */
    if (body_is_small(&t->body) && !sg_model_image_options(t->model->given.model) && !task_parse(t))
        return false;
    pthread_mutex_lock(&p->lock);
    lane *l = lane_of(t);
    bool done = run_directly(p, t),
         queued = !done && l->length < (size_t)p->options->max_queue + p->free_count;
    if (queued) {
        t->queued_at = now_seconds();
        link_task(p, l->first ? l->end : &l->first, t);
    }
    bool has_work = p->waiting && p->free_count;
    pthread_mutex_unlock(&p->lock);
    if (has_work) pthread_cond_signal(&p->wake);
    if (!done && !queued)
        reply_error(&t->reply, STATUS_UNAVAILABLE, "the queue is full: %d requests are waiting",
                    p->options->max_queue);
    return queued;
}

static void interrupt(const pool *p, int slot) {
    sg_session_interrupt(p->assignments[slot].first->model->instances[slot].session);
}

bool pool_drop(pool *p, task *t) {
    t->model->metrics.tallies[DROPPED_REQUESTS]++;
    pthread_mutex_lock(&p->lock);
    t->abandoned = gone_reason;
    task **at = &lane_of(t)->first;
    while (*at && *at != t) at = &(*at)->next;
    bool was_waiting = *at;
    if (was_waiting) unlink_task(p, at);
    for (int slot = 0; !was_waiting && slot < p->options->sessions; slot++)
        if (p->assignments[slot].first && !task_any_wanted(p->assignments[slot].first)) interrupt(p, slot);
    pthread_mutex_unlock(&p->lock);
    return was_waiting && task_give_up(t);
}

void pool_hurry(pool *p) {
    pthread_mutex_lock(&p->lock);
    p->hurried_at = now_seconds();
    pthread_cond_broadcast(&p->wake);
    pthread_mutex_unlock(&p->lock);
}

void pool_end_long_runs(pool *p) {
    pthread_mutex_lock(&p->lock);
    for (int slot = 0; p->hurried_at > 0 && slot < p->options->sessions; slot++) {
        const assignment *a = &p->assignments[slot];
        if (!a->first || now_seconds() < fmax(a->started, p->hurried_at) + p->options->drain_seconds)
            continue;
        lane_of(a->first)->closed = true;
        abandon_all(a->first, stopping_reason);
        interrupt(p, slot);
    }
    pthread_mutex_unlock(&p->lock);
}

size_t pool_busy_count(pool *p) {
    pthread_mutex_lock(&p->lock);
    size_t count = (size_t)p->options->sessions - p->free_count;
    pthread_mutex_unlock(&p->lock);
    return count;
}

static bool equip(pool *p) {
    size_t slots = (size_t)p->options->sessions;
    p->free_slots = calloc(slots, sizeof *p->free_slots);
    p->workers = calloc(slots, sizeof *p->workers);
    p->assignments = calloc(slots, sizeof *p->assignments);
    if (!log_allocation(p->assignments) || !log_allocation(p->free_slots) || !log_allocation(p->workers))
        return false;
    for (; p->free_count < slots; p->free_count++) p->free_slots[p->free_count] = (int)p->free_count;
    for (; p->worker_count < p->options->sessions; p->worker_count++) {
        int error = pthread_create(&p->workers[p->worker_count], NULL, work, p);
        if (error) return log_line("cannot start a thread: %s", strerror(error));
    }
    return true;
}

pool *pool_start(const serve_options *options) {
    pool *p = malloc(sizeof *p);
    if (!log_allocation(p)) return NULL;
    *p = (pool){options, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&p->wake, &monotonic);
    if (equip(p)) return p;
    pool_stop(p);
    return NULL;
}

void pool_stop(pool *p) {
    if (!p) return;
    pthread_mutex_lock(&p->lock);
    p->stopping = true;
    pthread_cond_broadcast(&p->wake);
    pthread_mutex_unlock(&p->lock);
    for (int i = 0; i < p->worker_count; i++) pthread_join(p->workers[i], NULL);
    free(p->free_slots);
    free(p->assignments);
    free(p->workers);
    free(p);
}
