/* The arena as slots, each of which holds one buffer at a time, at its centre. Writing to memory that another
 * core has cached is slow. In a slot, the first half of every buffer falls on first halves of earlier ones,
 * and with buffers of one size every part falls on the same part. Slots live in the given arena. One thread
 * at a time. */
#pragma once

#include "codegen/schedule.h"

typedef struct sg_slot {
    int64_t offset, bytes;
    int32_t buffer; /* the latest to lie here, which the caller sets; at first SG_NO_BUFFER */
    /* The rest is private. */
    int64_t taken_bytes;
    bool is_free;
    struct sg_slot *next, *next_free;
} sg_slot;

/* Starts zeroed but for `arena`. */
typedef struct sg_slots {
    sg_arena *arena;
    sg_slot *all, *free;
} sg_slots;

/* `suits` is optional, and judges a slot by its latest buffer. NULL when memory runs out. */
sg_slot *sg_slots_take(sg_slots *slots, int64_t bytes, bool (*suits)(void *context, int32_t previous),
                       void *context);
/* Does nothing to a slot that is free. */
void sg_slots_give_back(sg_slots *slots, sg_slot *slot);
/* Once all have been taken: sets the offsets, and returns the total size. */
int64_t sg_slots_lay_out(sg_slots *slots);
