#include "codegen/schedule/slots.h"

enum { MOST_COMPARED = 24, MOST_SIZE_RATIO = 16 };

/* Lower is better. A small buffer stays out of a large slot, which it might keep from a large one. */
static int64_t misfit(const sg_slot *slot, int64_t bytes) {
    if (slot->taken_bytes == bytes) return 0;
    if (slot->bytes / MOST_SIZE_RATIO > bytes || bytes / MOST_SIZE_RATIO > slot->bytes) return INT64_MAX;
    return slot->bytes >= bytes ? 1 + slot->bytes - bytes : MOST_SIZE_RATIO * bytes + bytes - slot->bytes;
}

/* A tie goes to the slot that was freed last, since it may still be in the cache. */
sg_slot *sg_slots_take(sg_slots *slots, int64_t bytes, bool (*suits)(void *context, int32_t previous),
                       void *context) {
    sg_slot **best = NULL, **link = &slots->free, *slot;
    int64_t least = INT64_MAX;
    for (int i = 0; *link && i < MOST_COMPARED; i++, link = &(*link)->next_free) {
        if (misfit(*link, bytes) >= least || (suits && !suits(context, (*link)->buffer))) continue;
        least = misfit(*link, bytes);
        best = link;
    }
    if (best) {
        slot = *best;
        *best = slot->next_free;
    } else {
        slot = SG_NEW(slots->arena, sg_slot, 1);
        if (!slot) return NULL;
        *slot = (sg_slot){.buffer = SG_NO_BUFFER, .next = slots->all};
        slots->all = slot;
    }
    slot->bytes = sg_max(slot->bytes, bytes);
    slot->taken_bytes = bytes;
    slot->is_free = false;
    return slot;
}

void sg_slots_give_back(sg_slots *slots, sg_slot *slot) {
    if (slot->is_free) return;
    slot->is_free = true;
    slot->next_free = slots->free;
    slots->free = slot;
}

int64_t sg_slots_lay_out(sg_slots *slots) {
    int64_t end = 0;
    for (sg_slot *slot = slots->all; slot; slot = slot->next) {
        slot->offset = end;
        end += slot->bytes;
    }
    return end;
}
