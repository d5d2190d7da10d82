#include "base/string_pool.h"

#include <stdlib.h>
#include <string.h>

enum { SMALLEST_BLOCK_WORDS = 32, LARGEST_BLOCK_WORDS = 1 << 19 };

typedef struct sg_string_block {
    struct sg_string_block *next;
    size_t used, capacity;
    uint64_t words[];
} block;

void *sg_string_pack(void *to, sg_string string) {
    static const sg_string_record empty;
    return mempcpy(to, string ? string : &empty, sg_string_record_bytes(string));
}

/* Blocks double the pool up to a bound. A spare one that is too small is replaced, not skipped, so that a
 * pool that is cleared and refilled does not pile them up. */
static block *next_block(sg_string_pool *pool, size_t words) {
    block **link = pool->current ? &pool->current->next : &pool->first, *spare = *link;
    if (spare && spare->capacity >= words) return spare;
    size_t capacity = pool->bytes / sizeof(uint64_t) + SMALLEST_BLOCK_WORDS;
    if (capacity > LARGEST_BLOCK_WORDS) capacity = LARGEST_BLOCK_WORDS;
    if (capacity < words) capacity = words;
    block *fresh = malloc(sizeof *fresh + capacity * sizeof(uint64_t));
    if (!fresh) return NULL;
    *fresh = (block){.next = spare ? spare->next : NULL, .capacity = capacity};
    pool->bytes += (capacity - (spare ? spare->capacity : 0)) * sizeof(uint64_t);
    free(spare);
    return *link = fresh;
}

sg_string_record *sg_string_pool_take(sg_string_pool *pool, size_t length) {
    if (length > PTRDIFF_MAX / 2) return NULL;
    size_t words = 1 + sg_string_word_count(length);
    block *room = pool->current;
    if (!room || room->capacity - room->used < words) {
        room = next_block(pool, words);
        if (!room) return NULL;
        room->used = 0;
        pool->current = room;
    }
    uint64_t *record = room->words + room->used;
    room->used += words;
    record[words - 1] = 0;
    record[0] = length;
    return (sg_string_record *)record;
}

sg_error *sg_string_pool_add(sg_string_pool *pool, const char *bytes, size_t length, sg_string *string) {
    *string = NULL;
    if (length == 0) return NULL;
    sg_string_record *record = sg_string_pool_take(pool, length);
    if (!record) return sg_out_of_memory();
    memcpy(record->words, bytes, length);
    *string = record;
    return NULL;
}

sg_error *sg_string_pool_copy(sg_string_pool *pool, sg_string *to, const sg_string *from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        sg_error *error =
            sg_string_pool_add(pool, sg_string_bytes(from[i]), sg_string_length(from[i]), &to[i]);
        if (!error) continue;
        while (i < count) to[i++] = NULL;
        return error;
    }
    return NULL;
}

void sg_string_pool_clear(sg_string_pool *pool) {
    pool->current = NULL;
}

void sg_string_pool_release(sg_string_pool *pool) {
    for (block *at = pool->first, *next; at; at = next) {
        next = at->next;
        free(at);
    }
    *pool = (sg_string_pool){0};
}
