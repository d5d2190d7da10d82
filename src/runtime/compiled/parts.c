/* The target parts of a compiled file. A part's label is a hash of this build's sources, the portable part,
 * the machine as its backend describes it, and the backend's own key. So a part that does not fit is never
 * found. */
#include <string.h>

#include "base/system/thread_pool.h"
#include "runtime/compiled/build_id.h"
#include "runtime/compiled/state.h"

typedef struct target_store {
    sg_store store; /* first, so that it points to the whole */
    sg_compiled *compiled;
    sg_hash fit;
} target_store;

static void add_note(sg_compiled *compiled, sg_late_note kind) {
    const char *text = compiled->note_texts[kind];
    for (int i = 0; i < SG_NOTE_KINDS; i++) {
        const char *found = NULL;
        if (atomic_compare_exchange_strong(&compiled->notes[i], &found, text) || found == text) return;
    }
}

const char *sg_compiled_note(const sg_compiled *compiled, size_t index) {
    return compiled && index < SG_NOTE_KINDS ? compiled->notes[index] : NULL;
}

static sg_hash seal_of(const sg_sgm *file) {
    sg_hash seal = sg_hash_string((sg_hash){0}, sg_build_id);
    for (const sg_section *s = file->sections; s < file->sections + file->count; s++) {
        if (sg_section_is(s, SG_SECTION_TARGET) || sg_section_is(s, SG_SECTION_PART)) continue;
        const uint64_t content[] = {s->bytes, s->checksum};
        seal = sg_hash_bytes(sg_hash_string(seal, s->type), s->label, s->label_bytes);
        seal = sg_hash_bytes(seal, content, sizeof content);
    }
    return seal;
}

/* The machine that a target section of this build and model describes; NULL for any other section. */
static const char *sealed_machine(const sg_compiled *compiled, const sg_section *s) {
    bool sealed = sg_section_is(s, SG_SECTION_TARGET) && s->label_bytes > sizeof(sg_hash) &&
                  !s->label[s->label_bytes - 1] && memcmp(s->label, &compiled->seal, sizeof(sg_hash)) == 0;
    return sealed ? s->label + sizeof(sg_hash) : NULL;
}

sg_error *sg_compiled_index_parts(sg_compiled *compiled) {
    static const char *const causes[SG_NOTE_KINDS] = {
        [SG_NOTE_OTHER_BUILD] = "come from another build of symgraph or another model",
        [SG_NOTE_OTHER_MACHINE] = "were made for another kind of machine",
        [SG_NOTE_DAMAGE] = "are in part damaged or unusable"};
    for (int i = 0; i < SG_NOTE_KINDS; i++) {
        compiled->note_texts[i] = sg_arena_format(
            &compiled->arena, "the target parts of %s %s, and are rebuilt; compile it again to start faster",
            compiled->name, causes[i]);
        if (!compiled->note_texts[i]) return sg_out_of_memory();
    }
    const sg_sgm *file = &compiled->file;
    compiled->seal = seal_of(file);
    bool any = false, sealed = false;
    for (const sg_section *s = file->sections; s < file->sections + file->count; s++) {
        any |= sg_section_is(s, SG_SECTION_TARGET);
        sealed |= sealed_machine(compiled, s) != NULL;
    }
    if (any && !sealed) add_note(compiled, SG_NOTE_OTHER_BUILD);
    for (const sg_section *s = file->sections; sealed && s < file->sections + file->count; s++)
        if (sg_section_is(s, SG_SECTION_PART))
            SG_TRY(sg_names_add(&compiled->parts, s->label, s->label_bytes, s));
    return NULL;
}

/* ---- The store ---- */

static sg_compiled *file_of(const sg_store *store) {
    return ((const target_store *)store)->compiled;
}

static sg_hash label_of(const sg_store *store, sg_hash key) {
    return sg_hash_bytes(((const target_store *)store)->fit, &key, sizeof key);
}

static const sg_section *section_of(const sg_store *store, sg_hash key) {
    sg_hash label = label_of(store, key);
    return sg_names_find(&file_of(store)->parts, (const char *)&label, sizeof label);
}

static void reject(const sg_store *store) {
    add_note(file_of(store), SG_NOTE_DAMAGE);
}

static const void *find(const sg_store *store, sg_hash key, size_t *bytes) {
    const sg_section *section = section_of(store, key);
    if (!section) return NULL;
    *bytes = section->bytes;
    if (sg_compiled_intact(file_of(store), section)) return section->data;
    reject(store);
    return NULL;
}

static sg_error *write_part(sg_compiled *compiled, sg_hash label, const void *data, size_t bytes) {
    sg_sections *written = compiled->written;
    if (sg_names_find(&compiled->written_parts, (const char *)&label, sizeof label)) return NULL;
    const void *copy = sg_arena_copy(&written->arena, data, bytes, 1);
    if (!copy) return sg_out_of_memory();
    SG_TRY(sg_sections_add(written, SG_SECTION_PART, &label, sizeof label, copy, bytes));
    return sg_names_add(&compiled->written_parts, written->at[written->count - 1].label, sizeof label, copy);
}

static sg_error *keep(const sg_store *store, sg_hash key, const void *data, size_t bytes) {
    sg_compiled *compiled = file_of(store);
    if (!compiled->written) return NULL;
    pthread_mutex_lock(&compiled->writing);
    sg_error *error = write_part(compiled, label_of(store, key), data, bytes);
    pthread_mutex_unlock(&compiled->writing);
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

sg_error *sg_compiled_read_ahead(const sg_store *store, sg_hash plan_key, int threads,
                                 sg_error *(*work)(void *context), void *context) {
    enum { LEAST_BYTES = 4 << 20 }; /* that repay waking the threads */
    if (!store) return work(context);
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

/* Parts for another backend are no news, but parts that miss on this one are. */
static bool is_for_other_machine(const sg_compiled *compiled, const char *backend, const char *machine) {
    bool same_backend = false;
    for (size_t i = 0; i < compiled->file.count; i++) {
        const char *stored = sealed_machine(compiled, &compiled->file.sections[i]);
        if (stored && strcmp(stored, machine) == 0) return false;
        same_backend |= stored && strncmp(stored, backend, strlen(backend)) == 0;
    }
    return same_backend;
}

static sg_error *attach(sg_compiled *compiled, const sg_target *target, sg_text *label) {
    sg_text_append(label, (const char *)&compiled->seal, sizeof compiled->seal);
    sg_text_add(label, "%s ", target->backend->name);
    target->backend->describe(target->device, label);
    SG_TRY(sg_text_error(label));
    target_store *store = SG_NEW(&compiled->arena, target_store, 1);
    if (!store) return sg_out_of_memory();
    *store = (target_store){{find, reject, keep, check_parameter, evict, compiled->written != NULL},
                            compiled,
                            sg_hash_bytes((sg_hash){0}, label->chars, label->length)};
    sg_weights_use_store(target->weights, &store->store);
    if (is_for_other_machine(compiled, target->backend->name, label->chars + sizeof compiled->seal))
        add_note(compiled, SG_NOTE_OTHER_MACHINE);
    if (!compiled->written) return NULL;
    return sg_sections_add(compiled->written, SG_SECTION_TARGET, label->chars, label->length + 1, NULL, 0);
}

sg_error *sg_compiled_attach(sg_compiled *compiled, const sg_target *target) {
    /* Such a backend reads parameters without asking. */
    if (!target->backend->describe) return sg_compiled_check_parameters(compiled);
    sg_text label = {0};
    sg_error *error = attach(compiled, target, &label);
    sg_text_release(&label);
    return error;
}
