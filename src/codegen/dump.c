#include "codegen/dump.h"

#include <stdio.h>
#include <string.h>

#include "codegen/backend.h"

sg_error *sg_dump_text(sg_dump *dump, sg_text **text, const char *format, ...) {
    char name[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    sg_dump_file *file = (sg_dump_file *)sg_names_find(&dump->by_name, name, strlen(name));
    if (!file) {
        file = SG_NEW(&dump->arena, sg_dump_file, 1);
        if (!file || !(file->name = sg_arena_string(&dump->arena, name))) return sg_out_of_memory();
        SG_TRY(sg_names_add(&dump->by_name, file->name, strlen(name), file));
        file->older = dump->newest;
        dump->newest = file;
    }
    *text = &file->text;
    return NULL;
}

sg_error *sg_dump_ir(void *dump, const char *stage, const sg_ir *ir) {
    if (!dump) return NULL;
    sg_text *text = NULL;
    SG_TRY(sg_dump_text(dump, &text, "%02d-%s.ir", ((sg_dump *)dump)->ir_count++, stage));
    sg_ir_print(ir, text);
    return NULL;
}

/* The steps that use a buffer, counted from 1. */
typedef struct lifetime {
    int32_t first, last;
} lifetime;

static void note_use(lifetime *lifetimes, int32_t buffer, int32_t step) {
    if (buffer == SG_NO_BUFFER) return;
    if (!lifetimes[buffer].first) lifetimes[buffer].first = step + 1;
    lifetimes[buffer].last = step + 1;
}

static sg_error *print_memory(sg_dump *dump, const sg_schedule *schedule, sg_text *text) {
    lifetime *lifetimes = SG_NEW(&dump->arena, lifetime, schedule->buffer_count);
    if (!lifetimes) return sg_out_of_memory();
    for (int32_t s = 0; s < schedule->step_count; s++) {
        const sg_step *step = &schedule->steps[s];
        for (int32_t i = 0; i < step->input_count; i++) note_use(lifetimes, step->inputs[i].buffer, s);
        for (int32_t i = 0; i < step->output_count; i++) note_use(lifetimes, step->outputs[i].buffer, s);
        note_use(lifetimes, step->scratch, s);
    }
    sg_text_add(text, "program %d: an arena of %zu bytes\n%12s %12s %6s %6s  %s\n", dump->program_count,
                schedule->arena_bytes, "offset", "bytes", "first", "last", "holds");
    for (int32_t b = 0; b < schedule->buffer_count; b++) {
        const sg_buffer *buffer = &schedule->buffers[b];
        if (buffer->kind != SG_BUFFER_ARENA || !lifetimes[b].first) continue;
        const sg_step *step = &schedule->steps[lifetimes[b].first - 1];
        sg_text_add(text, "%12zu %12zu %6d %6d  %s of %s\n", buffer->offset, buffer->bytes,
                    lifetimes[b].first - 1, lifetimes[b].last - 1, step->scratch == b ? "scratch" : "result",
                    step->node->source ? step->node->source : "a copy");
    }
    return NULL;
}

sg_error *sg_dump_program(sg_dump *dump, const sg_schedule *schedule, const sg_program_report *report) {
    if (!dump) return NULL;
    sg_text *steps = NULL, *memory = NULL;
    SG_TRY(sg_dump_text(dump, &steps, "steps.txt"));
    SG_TRY(sg_dump_text(dump, &memory, "memory.txt"));
    sg_text_add(steps, "program %d: ", dump->program_count);
    sg_schedule_print(schedule, steps);
    for (int32_t s = 0; s < report->step_count; s++)
        sg_text_add(steps, "step %d runs as %s\n", s, report->steps[s].implementation);
    SG_TRY(print_memory(dump, schedule, memory));
    dump->program_count++;
    return NULL;
}

void sg_dump_release(sg_dump *dump) {
    for (sg_dump_file *file = dump->newest; file; file = file->older) sg_text_release(&file->text);
    sg_names_release(&dump->by_name);
    sg_arena_release(&dump->arena);
}
