#include "base/names.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { FIRST_CAPACITY = 128, GROWTH = 4 };

typedef struct sg_name_slot {
    const char *name;
    size_t length;
    uint64_t hash;
    const void *value;
} slot;

/* The seed is an address, which differs from process to process, so that a file cannot bring names that are
 * known to collide. */
static slot key_of(const char *name, size_t length, const void *value) {
    static const char seed;
    return (slot){name, length, XXH3_64bits_withSeed(name, length, (uintptr_t)&seed), value};
}

/* The slot that holds the key's name, or the free one where it belongs. */
static slot *probe(const sg_names *names, const slot *key) {
    for (size_t i = key->hash;; i++) {
        slot *at = &names->slots[i & (names->capacity - 1)];
        if (!at->value) return at;
        if (at->hash == key->hash && at->length == key->length && !memcmp(at->name, key->name, key->length))
            return at;
    }
}

static sg_error *grow(sg_names *names) {
    sg_names grown = {.count = names->count};
    grown.capacity = names->capacity ? names->capacity * GROWTH : FIRST_CAPACITY;
    grown.slots = calloc(grown.capacity, sizeof(slot));
    if (!grown.slots) return sg_out_of_memory();
    for (size_t i = 0; i < names->capacity; i++)
        if (names->slots[i].value) *probe(&grown, &names->slots[i]) = names->slots[i];
    free(names->slots);
    *names = grown;
    return NULL;
}

sg_error *sg_names_add(sg_names *names, const char *name, size_t length, const void *value) {
    if (names->count >= names->capacity / 2) SG_TRY(grow(names));
    slot key = key_of(name, length, value);
    slot *at = probe(names, &key);
    if (at->value) return NULL;
    *at = key;
    names->count++;
    return NULL;
}

const void *sg_names_find(const sg_names *names, const char *name, size_t length) {
    if (!names->count) return NULL;
    slot key = key_of(name, length, NULL);
    return probe(names, &key)->value;
}

void sg_names_release(sg_names *names) {
    free(names->slots);
    *names = (sg_names){0};
}
