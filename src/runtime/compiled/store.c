/* A part's label is a hash of this build's sources, the portable part, the machine as its backend describes
 * it, and the backend's own key. So a part that does not fit is never found. */
#include "runtime/compiled/store.h"

#include <string.h>

#include "base/system/thread_pool.h"
#include "codegen/weights.h"

static sg_compiled *file_of(const sg_store *store) {
    return ((const sg_file_store *)store)->compiled;
}

static sg_hash label_of(const sg_store *store, sg_hash key) {
    return sg_hash_bytes(((const sg_file_store *)store)->machine_key, &key, sizeof key);
}

static const sg_section *section_of(const sg_store *store, sg_hash key) {
    sg_hash label = label_of(store, key);
    return sg_names_find(&file_of(store)->parts, (const char *)&label, sizeof label);
}

static void reject(const sg_store *store) {
    sg_compiled_add_note(file_of(store), SG_NOTE_DAMAGE);
}

static const void *find(const sg_store *store, sg_hash key, size_t *bytes) {
    const sg_section *section = section_of(store, key);
    if (!section) return NULL;
    *bytes = section->bytes;
    if (sg_compiled_intact(file_of(store), section)) return section->data;
    reject(store);
    return NULL;
}

static sg_error *write_part(sg_part_writer *writer, sg_hash label, const void *data, size_t bytes) {
    sg_sections *sections = writer->sections;
    if (sg_names_find(&writer->labels, (const char *)&label, sizeof label)) return NULL;
    const void *copy = sg_arena_copy(&sections->arena, data, bytes, 1);
    if (!copy) return sg_out_of_memory();
    SG_TRY(sg_sections_add(sections, SG_SECTION_PART, &label, sizeof label, copy, bytes));
    return sg_names_add(&writer->labels, sections->at[sections->count - 1].label, sizeof label, copy);
}

static sg_error *keep(const sg_store *store, sg_hash key, const void *data, size_t bytes) {
    sg_part_writer *writer = ((const sg_file_store *)store)->writer;
    if (!writer) return NULL;
    pthread_mutex_lock(&writer->lock);
    sg_error *error = write_part(writer, label_of(store, key), data, bytes);
    pthread_mutex_unlock(&writer->lock);
    return error;
}

static sg_error *check_parameter(const sg_store *store, const void *data) {
    return sg_compiled_check_parameter(file_of(store), data);
}

static void evict(const sg_store *store, const void *data) {
    const sg_section *section = sg_compiled_section_at(file_of(store), data);
    if (section) sg_sgm_evict(&file_of(store)->file, section);
}

static size_t unchecked_part_bytes(const sg_compiled *compiled) {
    size_t bytes = 0;
    for (size_t i = 0; i < compiled->file.count; i++)
        if (compiled->verdicts[i] == SG_UNCHECKED &&
            sg_section_is(&compiled->file.sections[i], SG_SECTION_PART))
            bytes += compiled->file.sections[i].bytes;
    return bytes;
}

typedef struct read_ahead {
    const sg_compiled *compiled;
    sg_error *(*work)(void *context);
    void *context;
    sg_error **error;
} read_ahead;

/* Item 0, which stays on the calling thread, is the work. The others are the sections. */
static void work_or_read(const void *context, int64_t item, int thread) {
    (void)thread;
    const read_ahead *r = context;
    const sg_section *sections = r->compiled->file.sections;
    if (item == 0)
        *r->error = r->work(r->context);
    else if (sg_section_is(&sections[item - 1], SG_SECTION_PART))
        sg_compiled_intact(r->compiled, &sections[item - 1]);
}

sg_error *sg_file_store_read_ahead(const sg_store *store, sg_hash plan_key, int threads,
                                   sg_error *(*work)(void *context), void *context) {
    enum { LEAST_BYTES = 4 << 20 }; /* less is not worth waking the threads for */
    /* Only a store that this file made lies in an sg_file_store. */
    if (!store || store->find != find) return work(context);
    const sg_compiled *compiled = file_of(store);
    sg_hash mark = sg_hash_string(plan_key, "plan");
    SG_TRY(keep(store, mark, "", 0));
    if (threads == 1 || !section_of(store, mark) || unchecked_part_bytes(compiled) < LEAST_BYTES)
        return work(context);
    sg_error *error = NULL;
    sg_parallel_for(threads, 1 + (int64_t)compiled->file.count, work_or_read,
                    &(read_ahead){compiled, work, context, &error});
    return error;
}

/* Parts for another backend deserve no note, but parts for this backend on another machine do. */
static bool is_for_other_machine(const sg_compiled *compiled, const char *backend, const char *machine) {
    bool same_backend = false;
    for (size_t i = 0; i < compiled->file.count; i++) {
        const char *stored = sg_compiled_machine(compiled, &compiled->file.sections[i]);
        if (stored && strcmp(stored, machine) == 0) return false;
        same_backend |= stored && strncmp(stored, backend, strlen(backend)) == 0;
    }
    return same_backend;
}

static sg_error *open_store(sg_file_store *store, const sg_backend *backend, const sg_device *device,
                            sg_text *label) {
    sg_compiled *compiled = store->compiled;
    sg_text_append(label, (const char *)&compiled->seal, sizeof compiled->seal);
    sg_text_add(label, "%s ", backend->name);
    backend->describe(device, label);
    SG_TRY(sg_text_error(label));
    store->store = (sg_store){find, reject, keep, check_parameter, evict, store->writer != NULL};
    store->machine_key = sg_hash_bytes((sg_hash){0}, label->chars, label->length);
    if (is_for_other_machine(compiled, backend->name, label->chars + sizeof compiled->seal))
        sg_compiled_add_note(compiled, SG_NOTE_OTHER_MACHINE);
    if (!store->writer) return NULL;
    return sg_sections_add(store->writer->sections, SG_SECTION_TARGET, label->chars, label->length + 1, NULL,
                           0);
}

sg_error *sg_file_store_open(sg_file_store *store, const sg_backend *backend, const sg_device *device,
                             sg_weights *weights) {
    /* A backend without a store reads parameters without having them checked first. */
    if (!backend->describe) return sg_compiled_check_parameters(store->compiled);
    sg_text label = {0};
    sg_error *error = open_store(store, backend, device, &label);
    sg_text_release(&label);
    if (!error) sg_weights_use_store(weights, &store->store);
    return error;
}
