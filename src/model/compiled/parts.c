/* Finds the target parts of a compiled file that this build made from this portable part. */
#include <string.h>

#include "model/compiled/build_id.h"
#include "model/compiled/compiled.h"

void sg_compiled_add_note(sg_compiled *compiled, sg_part_note kind) {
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

const char *sg_compiled_machine(const sg_compiled *compiled, const sg_section *s) {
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
        sealed |= sg_compiled_machine(compiled, s) != NULL;
    }
    if (any && !sealed) sg_compiled_add_note(compiled, SG_NOTE_OTHER_BUILD);
    for (const sg_section *s = file->sections; sealed && s < file->sections + file->count; s++)
        if (sg_section_is(s, SG_SECTION_PART))
            SG_TRY(sg_names_add(&compiled->parts, s->label, s->label_bytes, s));
    return NULL;
}
