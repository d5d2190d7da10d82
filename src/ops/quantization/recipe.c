#include "ops/quantization/recipe.h"

#include <string.h>

#include "ir/emit.h"
#include "ops/layers/quantize.h"
#include "ops/quantization/uses.h"

typedef struct entry {
    sg_coded_weight weight;
    bool is_dynamic;
} entry;

static const entry *find_entry(const sg_recipe *recipe, const char *name) {
    return sg_names_find(&recipe->weights, name, strlen(name));
}

const sg_coded_weight *sg_recipe_weight(const sg_recipe *recipe, const char *name) {
    const entry *found = find_entry(recipe, name);
    return found ? &found->weight : NULL;
}

/* ---- What each layer and each value gets ---- */

typedef struct treatment {
    const sg_input_scale *scale;
    bool is_dynamic;
} treatment;

static treatment treatment_of(const sg_recipe *recipe, const sg_ir *ir, const sg_node *node) {
    sg_weight_use use;
    if (node->input_count < 2 || !sg_find_weight_use(ir, node, 1, &use) || !use.is_product)
        return (treatment){0};
    const entry *found = find_entry(recipe, use.parameter->attrs.constant.name);
    if (!found || !sg_channels_equal(found->weight.channels, use.channels)) return (treatment){0};
    sg_hash key = sg_layer_key(found->weight.name, node->source);
    return (treatment){sg_names_find(&recipe->layers, (const char *)&key, sizeof key),
                       found->is_dynamic && node->prim == SG_PRIM_MATMUL};
}

/* A value that only quantised convolutions and residual sums read is rounded once, where it is made, so that
 * it is never stored as floats. */
typedef struct demand {
    const sg_input_scale *scale;
    bool needs_floats;
    bool is_rounded;
} demand;

static void merge_demand(demand *into, demand from) {
    bool differs = into->scale && from.scale &&
                   (into->scale->scale != from.scale->scale || into->scale->zero != from.scale->zero);
    into->needs_floats |= from.needs_floats || differs;
    if (from.scale) into->scale = from.scale;
}

/* Whether each result is an element of the input, or zero. */
static bool only_moves(const sg_node *node) {
    return node->prim == SG_PRIM_RESHAPE || node->prim == SG_PRIM_PERMUTE ||
           (node->prim == SG_PRIM_PAD && node->attrs.pad.value.real == 0);
}

static demand demand_of(const sg_recipe *recipe, const sg_ir *ir, const sg_node *reader,
                        const demand *demands) {
    /* Rounding is monotonic, so it may come before a maximum. */
    if (only_moves(reader) || (reader->prim == SG_PRIM_POOL && reader->attrs.pool.kind == SG_POOL_MAX))
        return demands[reader->first_output];
    if (reader->prim == SG_PRIM_MAP && reader->expr.count == 3 && reader->expr.at[2].fn == SG_FN_ADD)
        return (demand){0};
    const sg_input_scale *scale =
        reader->prim == SG_PRIM_CONV ? treatment_of(recipe, ir, reader).scale : NULL;
    return (demand){scale, !scale};
}

static void find_demands(const sg_recipe *recipe, const sg_ir *ir, demand *demands) {
    for (int32_t i = 0; i < ir->output_count; i++) demands[ir->outputs[i]].needs_floats = true;
    for (int32_t n = ir->node_count - 1; n >= 0; n--) {
        const sg_node *node = &ir->nodes[n];
        demand wanted = demand_of(recipe, ir, node, demands);
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] != SG_NO_VALUE && !ir->values[node->inputs[i]].constant)
                merge_demand(&demands[node->inputs[i]], wanted);
    }
}

/* ---- Rewriting ---- */

static sg_value round_to_scale(sg_builder *b, sg_value x, const sg_input_scale *fixed) {
    sg_value scale = sg_scalar(b, SG_FLOAT32, fixed->scale), zero = sg_scalar(b, SG_UINT8, fixed->zero);
    return sg_dequantize(b, sg_quantize(b, x, scale, zero, SG_UINT8, 0, UINT8_MAX), scale, zero);
}

static sg_value round_rows(sg_builder *b, sg_value x) {
    sg_coded_tensor rows = sg_quantize_dynamically(b, x, SG_AXIS(sg_rank_of(b, x) - 1));
    return sg_dequantize(b, rows.codes, rows.scale, rows.zero);
}

static void copy_node(sg_builder *b, const sg_recipe *recipe, const sg_ir *ir, const sg_node *node,
                      const demand *demands, sg_value *renamed) {
    sg_builder_set_source(b, node->source);
    bool is_parameter = node->prim == SG_PRIM_CONSTANT && node->attrs.constant.name;
    const sg_coded_weight *weight = is_parameter ? sg_recipe_weight(recipe, node->attrs.constant.name) : NULL;
    if (weight) {
        if (!sg_type_equal(&weight->type, sg_ir_type(ir, node->first_output)))
            sg_builder_fail(b, SG_ERR_INVALID, "its quantised values have another shape or dtype");
        renamed[node->first_output] = sg_decode_weight(b, weight);
        return;
    }
    treatment how = treatment_of(recipe, ir, node);
    if (!(how.scale || how.is_dynamic) || demands[node->inputs[0]].is_rounded) {
        sg_emit_copy(b, ir, node, renamed);
        return;
    }
    sg_value *input = &renamed[node->inputs[0]], for_others = *input;
    *input = how.scale ? round_to_scale(b, *input, how.scale) : round_rows(b, *input);
    sg_emit_copy(b, ir, node, renamed);
    *input = for_others;
}

static void apply(const sg_ir_edit *edit, sg_builder *b, const sg_ir *ir, sg_value *renamed) {
    const sg_recipe *recipe = (const sg_recipe *)edit;
    demand *demands = sg_builder_scratch(b, (size_t)ir->value_count, sizeof *demands);
    if (!demands) return;
    find_demands(recipe, ir, demands);
    for (const sg_node *node = ir->nodes; node < ir->nodes + ir->node_count && !sg_builder_failed(b);
         node++) {
        copy_node(b, recipe, ir, node, demands, renamed);
        for (sg_value y = node->first_output; y < node->first_output + node->output_count; y++) {
            if (!demands[y].scale || demands[y].needs_floats) continue;
            if (!only_moves(node) || !demands[node->inputs[0]].is_rounded)
                renamed[y] = round_to_scale(b, renamed[y], demands[y].scale);
            demands[y].is_rounded = true;
        }
    }
}

/* ---- Making one ---- */

sg_error *sg_recipe_add_weight(sg_recipe *recipe, const sg_coded_weight *weight, bool is_dynamic) {
    entry *kept = SG_NEW(&recipe->arena, entry, 1);
    if (!kept) return sg_out_of_memory();
    kept->weight = *weight;
    kept->is_dynamic = is_dynamic;
    recipe->edit.apply = apply;
    return sg_names_add(&recipe->weights, weight->name, strlen(weight->name), kept);
}

sg_error *sg_recipe_add_layer(sg_recipe *recipe, const char *weight, const char *layer,
                              sg_input_scale scale) {
    struct {
        sg_hash key;
        sg_input_scale scale;
    } *kept = sg_arena_alloc(&recipe->arena, 1, sizeof *kept);
    if (!kept) return sg_out_of_memory();
    kept->key = sg_layer_key(weight, layer);
    kept->scale = scale;
    return sg_names_add(&recipe->layers, (const char *)&kept->key, sizeof kept->key, &kept->scale);
}

void sg_recipe_release(sg_recipe *recipe) {
    sg_names_release(&recipe->weights);
    sg_names_release(&recipe->layers);
    sg_arena_release(&recipe->arena);
    *recipe = (sg_recipe){0};
}
