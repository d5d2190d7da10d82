/* What the files of this folder share: the inside of sg_compiled, and the sections' types and labels. */
#ifndef SG_RUNTIME_COMPILED_STATE_H
#define SG_RUNTIME_COMPILED_STATE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/names.h"
#include "runtime/compiled/compiled.h"

#define SG_SECTION_GRAPH "graph"
#define SG_SECTION_FILE "file"
#define SG_SECTION_WEIGHT "weight"
#define SG_SECTION_UNUSED_WEIGHT "unused-weight"
#define SG_SECTION_INPUT "input"
#define SG_SECTION_OUTPUT "output"
#define SG_SECTION_FACT "fact"
#define SG_SECTION_POOLING "pool-rounds-up"
#define SG_SECTION_TARGET "target"
#define SG_SECTION_PART "part"

/* A zeroed list is empty. It owns the labels that sg_sections_add copies, and borrows the data. */
typedef struct sg_sections {
    sg_arena arena;
    sg_section *at;
    size_t count, capacity;
} sg_sections;

typedef enum sg_late_note {
    SG_NOTE_OTHER_BUILD,
    SG_NOTE_OTHER_MACHINE,
    SG_NOTE_DAMAGE,
    SG_NOTE_KINDS
} sg_late_note;

enum { SG_UNCHECKED, SG_INTACT, SG_DAMAGED };

struct sg_compiled {
    sg_arena arena;
    sg_sgm file;
    const char *name;
    atomic_uchar *verdicts; /* by section: what its checksum showed */
    bool checks_late;       /* large weights are checked when they are first read, not at load */

    sg_contents *files; /* the graph first */
    const char **inputs, **outputs;
    sg_fact *facts;
    size_t file_count, input_count, output_count, fact_count;
    bool pooling_rounds_up;

    sg_hash seal;   /* of this build and the portable part */
    sg_names parts; /* from keys to sections; empty unless a target bears the seal */
    const char *note_texts[SG_NOTE_KINDS];
    const char *_Atomic notes[SG_NOTE_KINDS];

    /* Set while the file is being made: where the target parts go. */
    sg_sections *written;
    sg_names written_parts;
    pthread_mutex_t writing;
};

/* ---- sections.c ---- */

/* Computes the checksum. All types but the target parts' are required. */
sg_error *sg_sections_add(sg_sections *list, const char *type, const void *label, size_t label_bytes,
                          const void *data, size_t bytes);
sg_error *sg_sections_add_named(sg_sections *list, const char *type, const char *name, const void *data,
                                size_t bytes);
sg_error *sg_sections_add_typed(sg_sections *list, const char *type, const char *name, const sg_type *fact,
                                const void *data, size_t bytes);
void sg_sections_release(sg_sections *list);

bool sg_section_is(const sg_section *section, const char *type);
/* Both point into the label. */
sg_error *sg_section_name(const sg_section *section, const char **name);
sg_error *sg_section_fact(const sg_section *section, sg_fact *fact);

/* ---- open.c ---- */

/* A compiled file that exists only as these sections, whose labels and data it borrows. Its backends add
 * their parts to `written`, unless that is NULL. */
sg_error *sg_compiled_draft(const sg_sections *portable, sg_sections *written, sg_compiled **compiled);
/* Reads the section the first time only. */
bool sg_compiled_intact(const sg_compiled *compiled, const sg_section *section);
/* The section whose data begins there; NULL if there is none, or if no check is put off. */
const sg_section *sg_compiled_section_at(const sg_compiled *compiled, const void *data);

/* ---- parts.c ---- */

sg_error *sg_compiled_index_parts(sg_compiled *compiled);

#endif
