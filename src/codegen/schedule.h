/* Turns an IR into steps over strided views of buffers, and places the buffers in one arena. Both backends
 * start from it and steer it through a policy.
 *
 * Views become strides. Where strides cannot express one, or an operand does not lie as the policy needs, a
 * copying map is added. Pad, concat and update become maps into parts of a buffer, or vanish when producers
 * can write there themselves. Constants and empty results get no steps.
 *
 * A schedule borrows its IR and is immutable once made. */
#pragma once

#include "base/system/deadline.h"
#include "ir/ir.h"

typedef enum sg_buffer_kind {
    SG_BUFFER_ARENA,
    SG_BUFFER_INPUT,
    SG_BUFFER_OUTPUT,
    SG_BUFFER_CONSTANT
} sg_buffer_kind;

typedef struct sg_buffer {
    sg_buffer_kind kind;
    /* Which input or output; for a constant, the IR value whose dense, row-major bytes these are. The backend
     * fetches those from sg_weights if a step reads them. */
    int32_t index;
    size_t bytes;
    size_t offset; /* in the arena */
} sg_buffer;

#define SG_NO_BUFFER (-1)

typedef struct sg_view {
    int32_t buffer; /* SG_NO_BUFFER for an absent optional input */
    /* The IR value that the view shows, or SG_NO_VALUE for a part of one. A backend that packs a constant
     * operand itself asks sg_weights for this value and leaves the buffer alone. */
    sg_value value;
    bool constant;  /* lies in a constant's buffer */
    sg_dtype dtype; /* as stored; a float32 value may be stored in 16 bits */
    sg_shape shape;
    int64_t offset, stride[SG_MAX_RANK]; /* in elements; a stride may be 0 or negative */
} sg_view;

typedef struct sg_step {
    /* The IR's node, or a map that the schedule made; such a map has only prim, source and expr. */
    const sg_node *node;
    int32_t input_count, output_count;
    sg_view *inputs, *outputs; /* in the node's order */
    int32_t scratch;           /* an arena buffer that only this step uses, or SG_NO_BUFFER */
    /* The input that the result overwrites in place, or -1. It is a map's input or an `overwritable` one.
     */
    int32_t overwritten_input;
    /* The earlier steps that must finish first, because of data or of reused memory, latest first. Waits that
     * follow from other waits are left out, within the last thousand steps or so. */
    int32_t after_count;
    const int32_t *after;
} sg_step;

typedef struct sg_schedule {
    sg_arena arena;
    const sg_ir *ir;
    int32_t step_count, buffer_count;
    sg_step *steps;
    sg_buffer *buffers;
    size_t arena_bytes;
} sg_schedule;

typedef enum sg_layout {
    SG_LAYOUT_STRIDED,       /* any strides; for a result, also a part of a larger buffer */
    SG_LAYOUT_DENSE,         /* without gaps or repeats, with the axes in any order */
    SG_LAYOUT_ROW_MAJOR,     /* dense, in the logical order */
    SG_LAYOUT_CHANNELS_LAST, /* dense, with axis 1 innermost */
    SG_LAYOUT_UNIT_CHANNELS, /* axis 1 has stride 1; other strides are free but not negative */
    SG_LAYOUT_UNIT_LAST,     /* the last axis has stride 1; likewise */
} sg_layout;

typedef struct sg_need {
    sg_layout layout;
    sg_dtype dtype; /* how it must be stored; SG_DTYPE_UNKNOWN for any way */
    /* With UNIT_*: the offset and the other strides are multiples of this many elements. A buffer
     * made to meet it gets gaps, which may be read but hold no defined values, and are never written. 0
     * means 1. */
    int alignment;
    bool packed;       /* of a constant input: the backend packs it itself, so it is never copied */
    bool overwritable; /* of an input: the result may take its place, element for element */
} sg_need;

enum { SG_LONGEST_CHAIN = 3 };

typedef struct sg_policy {
    void *context;
    /* How a node's operands must lie. The arrays arrive zeroed: any strides, any storage. */
    void (*needs)(void *context, const sg_ir *ir, const sg_node *node, sg_need *inputs, sg_need *outputs);
    /* Optional; called once for each step, in order, when its views are final but have no place in the arena
     * yet. */
    sg_error *(*scratch_bytes)(void *context, const sg_ir *ir, const sg_step *step, size_t *bytes);
    /* float16 or bfloat16: store float32 activations so, where they leave or enter a conv, deconv, matmul or
     * attention, or only pass between those. Never indices, coordinates or the IR's inputs and outputs. */
    sg_dtype narrow_storage;
    /* Independent steps run concurrently, so memory is not reused where that would serialise them. */
    bool concurrent;
    /* Threads divide each buffer evenly, so it is placed where each part is likely to be in the cache of the
     * core that writes it. The arena may grow for that. `concurrent` then holds for small steps alone. */
    bool divides_buffers;
    size_t buffer_alignment;
    /* Optional: how many of these nodes, from the first, the backend runs as one step. Each is the first
     * input of the next and has no other reader, and all but the last have only constants as their other
     * inputs. The step's node is a copy of the last node, changed to read the first node's input. */
    int (*chain_length)(void *context, const sg_ir *ir, const sg_node *const *nodes, int count);
    /* That copy also gets the earlier nodes' other inputs, in order, after its own. */
    bool chains_keep_inputs;
    const sg_deadline *deadline; /* optional */
} sg_policy;

sg_error *sg_schedule_create(const sg_ir *ir, const sg_policy *policy, sg_schedule **schedule);
void sg_schedule_free(sg_schedule *schedule);
/* The host memory that the schedule itself takes. */
size_t sg_schedule_bytes(const sg_schedule *schedule);
void sg_schedule_print(const sg_schedule *schedule, sg_text *text);

/* The IR's nodes that a step's node stands for, in order. A map that the schedule made has none. */
int sg_chained_nodes(const sg_ir *ir, const sg_node *node, const sg_node *nodes[SG_LONGEST_CHAIN]);
/* The distinct bytes that a step reads and writes. */
double sg_step_bytes(const sg_step *step);
/* With those of the nodes chained to it. */
double sg_step_flops(const sg_ir *ir, const sg_step *step);
/* The names of the graph nodes whose work it does, chained ones too. NULL when memory runs out. */
const char *sg_step_sources(sg_arena *arena, const sg_ir *ir, const sg_step *step);
/* For views of one shape: drops axes of size 1, orders the rest by the first view's strides, largest first,
 * and merges neighbours wherever all views allow. The result has rank 1 or more. */
void sg_views_simplify(sg_view *views, int count);
