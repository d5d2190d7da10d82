#include "infer/worklist.h"

enum { WORD_BITS = 64 };

static uint64_t bit_of(int32_t index) {
    return (uint64_t)1 << ((uint32_t)index % WORD_BITS);
}

bool sg_worklist_init(sg_worklist *list, int32_t node_count, sg_arena *arena) {
    *list = (sg_worklist){0};
    int32_t words = node_count;
    do {
        words = words / WORD_BITS + 1;
        list->bits[list->levels] = SG_NEW(arena, uint64_t, words);
        if (!list->bits[list->levels++]) return false;
    } while (words > 1);
    return true;
}

void sg_worklist_add(sg_worklist *list, int32_t node) {
    for (int level = 0; level < list->levels; level++, node /= WORD_BITS)
        list->bits[level][node / WORD_BITS] |= bit_of(node);
}

static int32_t first_in_sweep(const sg_worklist *list, int32_t word_index, uint64_t word) {
    return word_index * WORD_BITS +
           (list->descending ? WORD_BITS - 1 - __builtin_clzll(word) : __builtin_ctzll(word));
}

/* The nearest node at or past the position, in the sweep's direction. */
static int32_t find_next(const sg_worklist *list) {
    int32_t index = list->position;
    for (int level = 0; level < list->levels; level++, index /= WORD_BITS) {
        uint64_t own = bit_of(index), ahead = list->descending ? own - 1 : ~(own | (own - 1));
        uint64_t word = list->bits[level][index / WORD_BITS] & (level ? ahead : ahead | own);
        if (!word) continue;
        index = first_in_sweep(list, index / WORD_BITS, word);
        while (level--) index = first_in_sweep(list, index, list->bits[level][index]);
        return index;
    }
    return -1;
}

int32_t sg_worklist_take(sg_worklist *list) {
    if (!list->bits[list->levels - 1][0]) return -1;
    int32_t node = find_next(list);
    if (node < 0) {
        list->descending = !list->descending;
        node = find_next(list);
    }
    list->position = node;
    for (int32_t level = 0, index = node; level < list->levels; level++, index /= WORD_BITS) {
        list->bits[level][index / WORD_BITS] &= ~bit_of(index);
        if (list->bits[level][index / WORD_BITS]) break;
    }
    return node;
}
