#include "base/arena.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Many arenas hold a few bytes for a moment, and allocators are fastest for blocks of up to 1 KiB. */
enum { FIRST_BLOCK_BYTES = 992, LARGEST_BLOCK_BYTES = 1 << 20, ALIGNMENT = _Alignof(max_align_t) };

typedef struct sg_arena_block {
    struct sg_arena_block *older;
    size_t used, capacity;
    _Alignas(ALIGNMENT) unsigned char bytes[];
} block;

/* It gets a block of its own, and fills it. */
static bool is_large(size_t bytes) {
    return bytes >= LARGEST_BLOCK_BYTES;
}

static block *add_block(sg_arena *arena, size_t bytes) {
    size_t capacity = arena->newest ? arena->newest->capacity * 2 : FIRST_BLOCK_BYTES;
    if (capacity > LARGEST_BLOCK_BYTES) capacity = LARGEST_BLOCK_BYTES;
    if (capacity < bytes) capacity = bytes;
    /* A large request's pages come zeroed from the system. Others are zeroed as they are handed out. */
    block *fresh = is_large(bytes) ? calloc(1, sizeof *fresh + capacity) : malloc(sizeof *fresh + capacity);
    if (!fresh) return NULL;
    fresh->older = arena->newest;
    fresh->used = 0;
    fresh->capacity = capacity;
    arena->newest = fresh;
    return fresh;
}

static void *take(sg_arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4) return NULL;
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    block *current = arena->newest;
    if (!current || current->capacity - current->used < bytes) current = add_block(arena, bytes);
    if (!current) return NULL;
    void *items = current->bytes + current->used;
    current->used += bytes;
    return items;
}

void *sg_arena_alloc(sg_arena *arena, size_t count, size_t size) {
    void *items = take(arena, count, size);
    return !items || is_large(count * size) ? items : memset(items, 0, count * size);
}

void *sg_arena_copy(sg_arena *arena, const void *items, size_t count, size_t size) {
    void *copy = take(arena, count, size);
    if (copy && count) memcpy(copy, items, count * size);
    return copy;
}

char *sg_arena_string(sg_arena *arena, const char *text) {
    return sg_arena_copy(arena, text, strlen(text) + 1, 1);
}

char *sg_arena_format(sg_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : sg_arena_alloc(arena, (size_t)length + 1, 1);
    if (!text) return NULL;
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

size_t sg_arena_bytes(const sg_arena *arena) {
    size_t bytes = 0;
    for (const block *b = arena->newest; b; b = b->older) bytes += sizeof *b + b->capacity;
    return bytes;
}

void sg_arena_release(sg_arena *arena) {
    while (arena->newest) {
        block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
}

bool sg_reserve(void *array, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity) return true;
    size_t grown = needed > *capacity * 2 ? needed : *capacity * 2, bytes;
    if (grown < 8) grown = 8;
    if (__builtin_mul_overflow(grown, item_size, &bytes) || bytes == 0) return false;
    void *items;
    memcpy(&items, array, sizeof items);
    items = realloc(items, bytes);
    if (!items) return false;
    memcpy(array, &items, sizeof items);
    *capacity = grown;
    return true;
}
