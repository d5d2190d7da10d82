#include "ir/passes/family/family.h"

#include <stdlib.h>

#include "base/names.h"
#include "ir/emit.h"

enum { FIXED = -1 };

/* The sizes of one form, over all witnesses. */
typedef struct record {
    int32_t count;
    int64_t *first;   /* in the first witness */
    sg_hash *history; /* of its values in all witnesses */
    /* The class, as the first size of the unoptimised form that has the same history; or FIXED. */
    int32_t *leader;
} record;

struct sg_family {
    sg_arena arena;
    bool is_broken;
    record before, after; /* the passes */
    sg_ir *result;        /* of the first witness */
    sg_signature result_signature;
};

sg_error *sg_family_create(sg_family **family) {
    *family = calloc(1, sizeof **family);
    return *family ? NULL : sg_out_of_memory();
}

void sg_family_free(sg_family *family) {
    if (!family) return;
    sg_ir_free(family->result);
    sg_signature_release(&family->result_signature);
    sg_arena_release(&family->arena);
    free(family);
}

bool sg_family_is_broken(const sg_family *family) {
    return family->is_broken;
}

/* ---- Nodes that compute with sizes ---- */

typedef struct survey {
    const sg_ir *ir;
    const sg_signature *signature;
    const record *sizes;
} survey;

/* The number itself if it is fixed, and else a negative one that names its class. */
static int64_t term_at(const survey *s, int32_t size) {
    return s->sizes->leader[size] == FIXED ? s->sizes->first[size] : -1 - s->sizes->leader[size];
}

static sg_shape terms_of(const survey *s, sg_value value) {
    sg_shape terms = sg_ir_type(s->ir, value)->shape;
    int32_t first = s->signature->first_size[value];
    for (int axis = 0; first != SG_NO_SIZES && axis < terms.rank; axis++)
        terms.dim[axis] = term_at(s, first + axis);
    return terms;
}

/* Multiplies neighbouring fixed sizes, and drops the ones. */
static sg_shape merge_fixed(sg_shape terms) {
    sg_shape merged = {0};
    for (int axis = 0; axis < terms.rank; axis++) {
        if (terms.dim[axis] >= 0 && merged.rank > 0 && merged.dim[merged.rank - 1] >= 0)
            merged.dim[merged.rank - 1] *= terms.dim[axis];
        else if (terms.dim[axis] != 1)
            merged.dim[merged.rank++] = terms.dim[axis];
    }
    return merged;
}

/* Whether it cuts, joins or regroups an axis that changes. */
static bool computes_with_sizes(const survey *s, const sg_node *node) {
    sg_prim prim = node->prim;
    if (prim != SG_PRIM_RESHAPE && (prim < SG_PRIM_SLICE || prim > SG_PRIM_UPDATE)) return false;
    sg_shape result = terms_of(s, node->first_output);
    if (prim == SG_PRIM_RESHAPE) {
        sg_shape from = merge_fixed(terms_of(s, node->inputs[0])), to = merge_fixed(result);
        return !sg_shape_equal(&from, &to);
    }
    bool slices = prim == SG_PRIM_SLICE || prim == SG_PRIM_UPDATE;
    int32_t first_begin = s->signature->first_size[node->first_output] + result.rank;
    for (int i = 0; i < node->input_count; i++) {
        sg_shape input = terms_of(s, node->inputs[i]);
        for (int axis = 0; axis < result.rank; axis++) {
            int64_t begin = slices ? term_at(s, first_begin + axis) : 0;
            bool changes = input.dim[axis] < 0 || result.dim[axis] < 0 || begin < 0;
            if (changes && (input.dim[axis] != result.dim[axis] || begin != 0)) return true;
        }
    }
    return false;
}

/* The nodes that a pass may look through on its way from one view to another. */
static bool is_transparent(sg_prim prim) {
    return prim == SG_PRIM_MAP || prim == SG_PRIM_SOFTMAX || prim == SG_PRIM_REDUCE ||
           (prim >= SG_PRIM_RESHAPE && prim <= SG_PRIM_UPDATE);
}

/* `origins` is zeroed, and gets for each value the node whose arithmetic reaches it. */
static bool arithmetic_meets(const survey *s, const sg_node **origins) {
    for (const sg_node *node = s->ir->nodes; node < s->ir->nodes + s->ir->node_count; node++) {
        if (!is_transparent(node->prim) || s->signature->first_size[node->first_output] == SG_NO_SIZES)
            continue;
        const sg_node *origin = NULL;
        for (int i = 0; i < node->input_count; i++) {
            const sg_node *reaching = origins[node->inputs[i]];
            if (origin && reaching && reaching != origin) return true;
            if (reaching) origin = reaching;
        }
        if (computes_with_sizes(s, node)) {
            if (origin) return true;
            origin = node;
        }
        origins[node->first_output] = origin;
    }
    return false;
}

/* Whether it is a slice that starts inside an axis, and that axis or that start changes. */
static bool has_changing_offset(const survey *s, const sg_node *node) {
    if (node->prim != SG_PRIM_SLICE) return false;
    sg_shape input = terms_of(s, node->inputs[0]);
    int32_t first_begin = s->signature->first_size[node->first_output] + input.rank;
    for (int axis = 0; axis < input.rank; axis++) {
        int64_t begin = term_at(s, first_begin + axis);
        if (begin < 0 || (begin > 0 && input.dim[axis] < 0)) return true;
    }
    return false;
}

/* Slices also move in front of products and normalisations. `origins` is zeroed, and gets for each value a
 * slice with such an offset that reaches it. */
static bool offsets_meet(const survey *s, const sg_node **origins) {
    for (const sg_node *node = s->ir->nodes; node < s->ir->nodes + s->ir->node_count; node++) {
        bool is_passed = is_transparent(node->prim) || node->prim == SG_PRIM_MATMUL ||
                         node->prim == SG_PRIM_ATTENTION || node->prim == SG_PRIM_NORMALIZE;
        if (!is_passed || s->signature->first_size[node->first_output] == SG_NO_SIZES) continue;
        const sg_node **origin = &origins[node->first_output];
        for (int i = 0; !*origin && i < node->input_count; i++) *origin = origins[node->inputs[i]];
        if (!has_changing_offset(s, node)) continue;
        if (*origin) return true;
        *origin = node;
    }
    return false;
}

static sg_error *check_arithmetic(sg_family *family, const sg_ir *ir, const sg_signature *signature) {
    const sg_node **origins = calloc(2 * (size_t)ir->value_count + 1, sizeof *origins);
    if (!origins) return sg_out_of_memory();
    survey s = {ir, signature, &family->before};
    family->is_broken |= arithmetic_meets(&s, origins) || offsets_meet(&s, origins + ir->value_count);
    free(origins);
    return NULL;
}

/* Flags, by leader, the classes of the slices' offsets. Returns whether all were flagged already. */
static bool flag_offsets(const survey *s, bool *flags) {
    bool were_flagged = true;
    for (const sg_node *node = s->ir->nodes; node < s->ir->nodes + s->ir->node_count; node++) {
        if (node->prim != SG_PRIM_SLICE || s->signature->first_size[node->first_output] == SG_NO_SIZES)
            continue;
        int rank = sg_ir_type(s->ir, node->first_output)->shape.rank;
        const int32_t *leaders = s->sizes->leader + s->signature->first_size[node->first_output] + rank;
        for (int axis = 0; axis < rank; axis++) {
            if (leaders[axis] == FIXED) continue;
            were_flagged &= flags[leaders[axis]];
            flags[leaders[axis]] = true;
        }
    }
    return were_flagged;
}

/* An offset that the passes computed can equal some other size by chance. */
static sg_error *check_offsets(sg_family *family, const sg_ir *ir, const sg_signature *signature) {
    if (family->is_broken) return NULL;
    bool *flags = calloc((size_t)family->before.count + 1, sizeof *flags);
    if (!flags) return sg_out_of_memory();
    flag_offsets(&(survey){ir, signature, &family->before}, flags);
    family->is_broken =
        !flag_offsets(&(survey){family->result, &family->result_signature, &family->after}, flags);
    free(flags);
    return NULL;
}

/* ---- Learning ---- */

static sg_error *begin_record(sg_arena *arena, const sg_signature *signature, record *r) {
    size_t count = (size_t)signature->size_count;
    *r = (record){signature->size_count, sg_arena_copy(arena, signature->sizes, count, sizeof *r->first),
                  SG_NEW(arena, sg_hash, count), SG_NEW(arena, int32_t, count)};
    if (!r->first || !r->history || !r->leader) return sg_out_of_memory();
    for (size_t i = 0; i < count; i++) r->leader[i] = FIXED;
    return NULL;
}

/* `leaders` maps a history to the entry of `before.history` that has it first. */
static sg_error *extend_record(sg_family *family, record *r, const int64_t *sizes, sg_names *leaders) {
    for (int32_t i = 0; i < r->count; i++) {
        sg_hash *history = &r->history[i];
        *history = sg_hash_int(*history, sizes[i]);
        if (r->leader[i] == FIXED && sizes[i] == r->first[i]) continue;
        const sg_hash *leader = sg_names_find(leaders, (const char *)history, sizeof *history);
        if (!leader && r == &family->after) {
            family->is_broken = true;
            return NULL;
        }
        if (!leader) SG_TRY(sg_names_add(leaders, (const char *)history, sizeof *history, history));
        r->leader[i] = (int32_t)((leader ? leader : history) - family->before.history);
    }
    return NULL;
}

static sg_error *learn(sg_family *family, const sg_ir *ir, const sg_signature *signature, const sg_ir *result,
                       const sg_signature *result_signature) {
    if (!family->result) {
        SG_TRY(sg_ir_copy(result, &family->result));
        SG_TRY(sg_signature_make(family->result, &family->result_signature));
        SG_TRY(begin_record(&family->arena, signature, &family->before));
        SG_TRY(begin_record(&family->arena, result_signature, &family->after));
    }
    family->is_broken =
        !result_signature->exists || !sg_hash_equal(result_signature->form, family->result_signature.form);
    if (family->is_broken) return NULL;
    sg_names leaders = {0};
    sg_error *error = extend_record(family, &family->before, signature->sizes, &leaders);
    if (!error) error = extend_record(family, &family->after, result_signature->sizes, &leaders);
    sg_names_release(&leaders);
    if (!error) error = check_arithmetic(family, ir, signature);
    return error ? error : check_offsets(family, ir, signature);
}

sg_error *sg_family_learn(sg_family *family, const sg_ir *ir, const sg_signature *signature,
                          const sg_ir *result) {
    if (family->is_broken) return NULL;
    sg_signature result_signature;
    sg_error *error = sg_signature_make(result, &result_signature);
    if (!error) error = learn(family, ir, signature, result, &result_signature);
    sg_signature_release(&result_signature);
    family->is_broken |= error != NULL;
    return error;
}

/* ---- Serving ---- */

static int64_t size_for(const record *r, int32_t index, const sg_signature *member) {
    return r->leader[index] == FIXED ? r->first[index] : member->sizes[r->leader[index]];
}

static void emit_resized(sg_builder *b, const sg_family *family, const sg_signature *member,
                         const sg_node *node, sg_value *renamed) {
    sg_node copy = *node;
    sg_value *inputs = sg_builder_scratch(b, (size_t)node->input_count, sizeof *inputs);
    if (sg_builder_failed(b)) return;
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i] == SG_NO_VALUE ? SG_NO_VALUE : renamed[node->inputs[i]];
    copy.inputs = inputs;
    const int32_t *first_size = &family->result_signature.first_size[node->first_output];
    sg_type type = *sg_ir_type(family->result, node->first_output);
    for (int axis = 0; axis < type.shape.rank; axis++)
        type.shape.dim[axis] = size_for(&family->after, *first_size + axis, member);
    int last = node->output_count - 1;
    int32_t first_attribute =
        first_size[last] + sg_ir_type(family->result, node->first_output + last)->shape.rank;
    int64_t *attributes[SG_MOST_ATTRIBUTE_SIZES];
    for (int i = 0, count = sg_attribute_sizes(&copy, type.shape.rank, attributes); i < count; i++)
        *attributes[i] = size_for(&family->after, first_attribute + i, member);
    sg_builder_set_source(b, node->source);
    sg_value first = sg_emit(b, &copy, &type);
    if (sg_builder_failed(b)) return;
    for (int i = 0; i <= last; i++) renamed[node->first_output + i] = first + i;
    if (!sg_type_equal(sg_ir_type(sg_builder_ir(b), first), &type))
        sg_builder_fail(b, SG_ERR_INVALID, "a result does not have its class's size");
}

static void emit_member(sg_builder *b, const sg_family *family, const sg_signature *member,
                        sg_value *renamed) {
    const sg_ir *result = family->result;
    for (const sg_node *node = result->nodes; node < result->nodes + result->node_count; node++) {
        if (node->output_count && family->result_signature.first_size[node->first_output] != SG_NO_SIZES)
            emit_resized(b, family, member, node, renamed);
        else
            sg_emit_copy(b, result, node, renamed);
    }
}

sg_error *sg_family_instantiate(const sg_family *family, const sg_ir *ir, const sg_signature *signature,
                                sg_ir **result) {
    *result = NULL;
    if (family->is_broken || !family->result) return NULL;
    for (int32_t i = 0; i < family->before.count; i++)
        if (signature->sizes[i] != size_for(&family->before, i, signature)) return NULL;
    sg_builder *b;
    SG_TRY(sg_builder_create(&b));
    sg_builder_expect(b, family->result->value_count);
    sg_value *renamed = sg_builder_scratch(b, (size_t)family->result->value_count, sizeof *renamed);
    sg_value *outputs = sg_builder_scratch(b, (size_t)ir->output_count, sizeof *outputs);
    if (!sg_builder_failed(b)) emit_member(b, family, signature, renamed);
    for (int32_t i = 0; !sg_builder_failed(b) && i < ir->output_count; i++)
        outputs[i] = renamed[family->result->outputs[i]];
    sg_error *error = sg_builder_finish(b, outputs, outputs ? ir->output_count : 0, result);
    if (sg_error_code(error) == SG_ERR_MEMORY) return error;
    /* The builder has checked every node at the new sizes. If one does not hold, the passes must run. */
    sg_error_free(error);
    return NULL;
}
