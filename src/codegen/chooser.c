#include "codegen/chooser.h"

#include <string.h>

static bool is_remembered(const sg_choice *choice, const sg_kernel_offer *offer) {
    size_t length = strlen(offer->name);
    return choice->remembered && strncmp(choice->remembered, offer->name, length) == 0 &&
           (offer->is_library || choice->remembered[length] == '\0');
}

static bool ranks_before(const sg_choice *choice, int one, int other) {
    const sg_kernel_offer *a = &choice->offers[one], *b = &choice->offers[other];
    if (is_remembered(choice, a) != is_remembered(choice, b)) return is_remembered(choice, a);
    if (a->preferred != b->preferred) return a->preferred;
    return a->cost == b->cost ? one < other : a->cost < b->cost;
}

int sg_next_offer(const sg_choice *choice, int declined) {
    int best = SG_NO_OFFER;
    for (int i = 0; i < choice->count; i++) {
        if (declined != SG_NO_OFFER && !ranks_before(choice, declined, i)) continue;
        if (best == SG_NO_OFFER || ranks_before(choice, i, best)) best = i;
    }
    return best;
}

int sg_best_offer(const sg_choice *choice) {
    return sg_next_offer(choice, SG_NO_OFFER);
}
