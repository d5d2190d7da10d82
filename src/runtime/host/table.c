/* A static table never changes once it is initialised, so it is then read without the lock. A key that is a
 * vector becomes one string of its elements' words or records. */
#include "runtime/host/table.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/host/hash_map.h"
#include "runtime/host/summary.h"

struct sg_table {
    const char *name;
    sg_table_facts facts;
    size_t key_width, value_width; /* in elements */
    sg_row_layout row;
    pthread_rwlock_t lock;
    atomic_bool sealed;
    sg_hash_map map;
};

static sg_error *about(const sg_table *table, sg_error *error) {
    return sg_error_context(error, "table '%s'", table->name);
}

static sg_error *init_map(const sg_table *table, size_t expected, sg_hash_map *map) {
    bool string_keys = table->facts.key.dtype == SG_STRING || table->key_width > 1;
    return sg_hash_map_init(map, string_keys, table->row, expected);
}

sg_error *sg_table_create(const char *name, const sg_table_facts *facts, sg_table **table) {
    sg_row_layout row = {.strings = facts->value.dtype == SG_STRING};
    *table = NULL;
    SG_TRY(sg_type_bytes(&facts->value, &row.bytes));
    sg_table *made = malloc(sizeof *made);
    if (!made) return sg_out_of_memory();
    /* By default, a steady stream of readers would keep a writer waiting for ever. */
    *made = (sg_table){name,
                       *facts,
                       (size_t)sg_shape_count(&facts->key.shape),
                       (size_t)sg_shape_count(&facts->value.shape),
                       row,
                       PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    sg_error *error = init_map(made, 0, &made->map);
    if (error)
        free(made);
    else
        *table = made;
    return error;
}

void sg_table_free(sg_table *table) {
    if (!table) return;
    sg_hash_map_release(&table->map);
    pthread_rwlock_destroy(&table->lock);
    free(table);
}

const char *sg_table_name(const sg_table *table) {
    return table->name;
}

const sg_table_facts *sg_table_describe(const sg_table *table) {
    return &table->facts;
}

static bool is_static(const sg_table *table) {
    return table->facts.kind == SG_TABLE_STATIC;
}

bool sg_table_is_sealed(const sg_table *table) {
    return atomic_load_explicit(&table->sealed, memory_order_acquire);
}

sg_error *sg_table_check_initialised(const sg_table *table) {
    if (!is_static(table) || sg_table_is_sealed(table)) return NULL;
    return sg_fail(SG_ERR_INVALID, "the table '%s' was never initialised", table->name);
}

static sg_error *begin_reading(sg_table *table) {
    if (is_static(table)) return sg_table_check_initialised(table);
    pthread_rwlock_rdlock(&table->lock);
    return NULL;
}

static void end_reading(sg_table *table) {
    if (!is_static(table)) pthread_rwlock_unlock(&table->lock);
}

/* ---- Keys ---- */

static size_t key_count(const sg_table *table, const sg_tensor *keys) {
    return (size_t)sg_tensor_count(keys) / table->key_width;
}

static sg_string join_key(const sg_table *table, const sg_tensor *keys, size_t key, sg_string_pool *pool) {
    size_t width = table->key_width, first = key * width, bytes = 0;
    const sg_string *strings = keys->type.dtype == SG_STRING ? (const sg_string *)keys->data + first : NULL;
    for (size_t i = 0; i < width; i++)
        bytes += strings ? sg_string_record_bytes(strings[i]) : sizeof(int64_t);
    sg_string_record *joined = sg_string_pool_take(pool, bytes);
    if (!joined) return NULL;
    void *end = joined->words;
    for (size_t i = 0; i < width; i++) {
        if (strings)
            end = sg_string_pack(end, strings[i]);
        else
            joined->words[i] =
                (uint64_t)sg_number_load(keys->type.dtype, keys->data, (int64_t)(first + i)).integer;
    }
    return joined;
}

static sg_error *map_keys(const sg_table *table, const sg_tensor *keys, sg_string_pool *pool,
                          sg_keys *mapped) {
    *mapped = (sg_keys){keys->type.dtype, keys->data, key_count(table, keys)};
    if (table->key_width == 1 || mapped->count == 0) return NULL;
    sg_string_record *room = sg_string_pool_take(pool, mapped->count * sizeof(sg_string));
    if (!room) return sg_out_of_memory();
    *mapped = (sg_keys){SG_STRING, room->words, mapped->count};
    for (size_t i = 0; i < mapped->count; i++) {
        sg_string joined = join_key(table, keys, i, pool);
        if (!joined) return sg_out_of_memory();
        memcpy(&room->words[i], (const void *)&joined, sizeof room->words[i]);
    }
    return NULL;
}

static bool is_key(const sg_tensor *keys, size_t index, const sg_tensor *key, size_t width) {
    for (size_t i = 0, at = index * width; i < width; i++, at++) {
        bool same = keys->type.dtype == SG_STRING ? sg_string_equal(((const sg_string *)keys->data)[at],
                                                                    ((const sg_string *)key->data)[i])
                    : keys->type.dtype == SG_INT32
                        ? ((const int32_t *)keys->data)[at] == ((const int32_t *)key->data)[i]
                        : ((const int64_t *)keys->data)[at] == ((const int64_t *)key->data)[i];
        if (!same) return false;
    }
    return true;
}

/* We need no reserved keys, but a model that uses one fails in TensorFlow. */
static sg_error *usable_keys(const sg_table *table, const sg_tensor *keys, sg_string_pool *pool,
                             sg_keys *mapped) {
    for (int which = 0; which < SG_RESERVED_KEY_COUNT; which++) {
        const sg_tensor *reserved = table->facts.reserved[which];
        for (size_t i = 0, count = reserved ? key_count(table, keys) : 0; i < count; i++)
            if (is_key(keys, i, reserved, table->key_width))
                return about(table, sg_fail(SG_ERR_INVALID, "key %zu is its %s, which may not be used", i,
                                            which ? "deleted_key" : "empty_key"));
    }
    return map_keys(table, keys, pool, mapped);
}

/* ---- Finding and changing ---- */

sg_error *sg_table_find(sg_table *table, const sg_tensor *keys, const sg_tensor *defaults, void *values,
                        sg_string_pool *pool) {
    sg_keys mapped = {0};
    SG_TRY(usable_keys(table, keys, pool, &mapped));
    /* TensorFlow's static table accepts a default for each key, but uses the first. */
    bool one_default = (size_t)sg_tensor_count(defaults) == table->value_width || is_static(table);
    SG_TRY(begin_reading(table));
    sg_hash_map_find(&table->map, mapped, defaults->data, one_default ? 0 : table->row.bytes, values);
    sg_error *error = table->row.strings && !is_static(table)
                          ? sg_string_pool_copy(pool, values, values, mapped.count * table->value_width)
                          : NULL;
    end_reading(table);
    return error;
}

sg_error *sg_table_insert(sg_table *table, const sg_tensor *keys, const sg_tensor *values,
                          sg_string_pool *pool) {
    sg_keys mapped = {0};
    SG_TRY(usable_keys(table, keys, pool, &mapped));
    pthread_rwlock_wrlock(&table->lock);
    sg_error *error = sg_hash_map_insert(&table->map, mapped, values->data);
    pthread_rwlock_unlock(&table->lock);
    return about(table, error);
}

sg_error *sg_table_remove(sg_table *table, const sg_tensor *keys, sg_string_pool *pool) {
    sg_keys mapped = {0};
    SG_TRY(usable_keys(table, keys, pool, &mapped));
    pthread_rwlock_wrlock(&table->lock);
    sg_hash_map_remove(&table->map, mapped);
    pthread_rwlock_unlock(&table->lock);
    return NULL;
}

static sg_error *check_agreement(const sg_hash_map *map, const sg_tensor *keys, sg_keys mapped,
                                 const sg_tensor *values) {
    size_t differing = sg_hash_map_first_difference(map, mapped, values->data);
    if (differing == mapped.count) return NULL;
    sg_text key = {0};
    sg_summarise_element(&key, keys, (int64_t)differing);
    sg_error *error =
        sg_fail(SG_ERR_INVALID, "its initialisers disagree about the key %s", sg_text_chars(&key));
    sg_text_release(&key);
    return error;
}

/* A dense table's export from TensorFlow holds its free buckets too, under the reserved keys. */
static sg_error *fill(const sg_table *table, const sg_tensor *keys, const sg_tensor *values,
                      sg_string_pool *pool, sg_hash_map *map, sg_keys *mapped) {
    SG_TRY(map_keys(table, keys, pool, mapped));
    SG_TRY(init_map(table, mapped->count, map));
    SG_TRY(sg_hash_map_insert(map, *mapped, values->data));
    for (int which = 0; which < SG_RESERVED_KEY_COUNT && table->facts.reserved[which]; which++) {
        sg_keys reserved;
        SG_TRY(map_keys(table, table->facts.reserved[which], pool, &reserved));
        sg_hash_map_remove(map, reserved);
    }
    bool repeats = is_static(table) && map->count < mapped->count;
    return repeats ? check_agreement(map, keys, *mapped, values) : NULL;
}

sg_error *sg_table_import(sg_table *table, const sg_tensor *keys, const sg_tensor *values,
                          sg_string_pool *pool) {
    sg_hash_map spare = {0};
    sg_keys mapped = {0};
    sg_error *error = fill(table, keys, values, pool, &spare, &mapped);
    pthread_rwlock_wrlock(&table->lock);
    if (!error && sg_table_is_sealed(table)) {
        error =
            spare.count == table->map.count
                ? check_agreement(&table->map, keys, mapped, values)
                : sg_fail(SG_ERR_INVALID, "it was already initialised with %zu keys, and is now given %zu",
                          table->map.count, spare.count);
    } else if (!error) {
        sg_hash_map old = table->map;
        table->map = spare;
        spare = old;
        atomic_store(&table->sealed, is_static(table));
    }
    pthread_rwlock_unlock(&table->lock);
    sg_hash_map_release(&spare);
    return about(table, error);
}

/* ---- The whole table ---- */

sg_error *sg_table_size(sg_table *table, int64_t *size) {
    SG_TRY(begin_reading(table));
    *size = (int64_t)table->map.count;
    end_reading(table);
    return NULL;
}

static void split_key(const sg_table *table, const sg_map_item *item, size_t index, sg_tensor *keys) {
    size_t width = table->key_width;
    const char *part = sg_string_bytes(item->string);
    for (size_t i = 0, at = index * width; i < width; i++, at++) {
        if (keys->type.dtype == SG_STRING) {
            sg_string string = width == 1 ? item->string : sg_string_unpack(part);
            ((sg_string *)keys->data)[at] = string;
            if (width > 1) part += sg_string_record_bytes(string);
        } else {
            sg_number key = {.integer = width == 1 ? item->integer : (int64_t)item->string->words[i]};
            sg_number_store(keys->type.dtype, keys->data, (int64_t)at, key);
        }
    }
}

static sg_error *own_strings(sg_tensor *tensor) {
    return tensor->type.dtype == SG_STRING ? sg_tensor_assign_strings(tensor, tensor->data) : NULL;
}

static sg_error *copy_out(const sg_table *table, sg_tensor **keys, sg_tensor **values) {
    size_t count = table->map.count;
    sg_type key_type = sg_table_rows(&table->facts, &table->facts.key, (int64_t)count);
    sg_type value_type = sg_table_rows(&table->facts, &table->facts.value, (int64_t)count);
    SG_TRY(sg_tensor_allocate(&key_type, keys));
    SG_TRY(sg_tensor_allocate(&value_type, values));
    sg_map_item *items = calloc(count + 1, sizeof *items);
    if (!items) return sg_out_of_memory();
    sg_hash_map_list(&table->map, items);
    for (size_t i = 0; i < count; i++) {
        split_key(table, &items[i], i, *keys);
        memcpy((char *)(*values)->data + i * table->row.bytes, items[i].row, table->row.bytes);
    }
    free(items);
    SG_TRY(own_strings(*keys));
    return own_strings(*values);
}

sg_error *sg_table_export(sg_table *table, sg_tensor **keys, sg_tensor **values) {
    *keys = *values = NULL;
    SG_TRY(begin_reading(table));
    sg_error *error = copy_out(table, keys, values);
    end_reading(table);
    return about(table, error);
}
