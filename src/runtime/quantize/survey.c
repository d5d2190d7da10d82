/* Finds the weights that can be quantised, from the primitives that read them. */
#include <string.h>

#include "ops/quantization/uses.h"
#include "runtime/quantize/quantizer.h"
#include "runtime/quantize/rounding.h"

/* Smaller tensors save nothing, and are often exact constants, such as a colour matrix or anchor boxes. */
enum { LEAST_ELEMENTS = 64, LEAST_PER_CHANNEL = 8, LEAST_TABLE_ELEMENTS = 4096 };

sg_error *sg_survey_begin(sg_quantizer *q) {
    const sg_listing *parameters = &q->model->lists[SG_LIST_PARAMETERS];
    q->candidates = SG_NEW(&q->arena, sg_candidate, parameters->count);
    if (!q->candidates) return sg_out_of_memory();
    for (const sg_listed *p = parameters->at; p < parameters->at + parameters->count; p++) {
        const sg_tensor *values = sg_model_bound(q->model, p->entry)->tensor;
        if (!sg_dtype_is_float(values->type.dtype) || sg_tensor_count(values) < LEAST_ELEMENTS) continue;
        sg_candidate *c = &q->candidates[q->candidate_count++];
        *c = (sg_candidate){values, {p->name, values->type, 8}};
        SG_TRY(sg_names_add(&q->by_name, p->name, strlen(p->name), c));
    }
    return NULL;
}

static sg_candidate *candidate_of(const sg_quantizer *q, const sg_node *node) {
    const char *name = node->prim == SG_PRIM_CONSTANT ? node->attrs.constant.name : NULL;
    return name ? (sg_candidate *)sg_names_find(&q->by_name, name, strlen(name)) : NULL;
}

sg_calibrated_layer *sg_surveyed_layer(const sg_quantizer *q, const sg_ir *ir, const sg_node *node) {
    sg_weight_use use;
    if (node->input_count < 2 || !sg_find_weight_use(ir, node, 1, &use) || !use.is_product) return NULL;
    sg_hash key = sg_layer_key(use.parameter->attrs.constant.name, node->source);
    return (sg_calibrated_layer *)sg_names_find(&q->layers, (const char *)&key, sizeof key);
}

static sg_error *note_use(sg_quantizer *q, sg_candidate *c, const sg_ir *ir, const sg_node *node,
                          const sg_weight_use *use) {
    /* Where readers disagree about the channels, the first product decides. */
    if (!c->bytes.channels.count || (use->is_product && !c->layers)) c->bytes.channels = use->channels;
    c->is_looked_up |= node->prim == SG_PRIM_GATHER;
    if (!use->is_product || !sg_channels_equal(c->bytes.channels, use->channels) ||
        sg_surveyed_layer(q, ir, node))
        return NULL;
    sg_calibrated_layer *layer = SG_NEW(&q->arena, sg_calibrated_layer, 1);
    if (!layer) return sg_out_of_memory();
    *layer =
        (sg_calibrated_layer){sg_layer_key(c->bytes.name, node->source), node->source, .next = c->layers};
    if (!c->layers) sg_patches_begin(&layer->patches, ir, node, use->parameter);
    c->layers = layer;
    c->flops += sg_node_flops(ir, node);
    c->has_matmul |= node->prim == SG_PRIM_MATMUL;
    return sg_names_add(&q->layers, (const char *)&layer->key, sizeof layer->key, layer);
}

/* A constant may be rounded if all that is computed from it ends in weights, as a weight's norm does. A
 * recurrent layer's biases may share a vector with its weights. */
static void find_exact_values(const sg_ir *ir, bool *is_exact) {
    for (int32_t i = 0; i < ir->output_count; i++) is_exact[ir->outputs[i]] = true;
    for (int32_t n = ir->node_count - 1; n >= 0; n--) {
        const sg_node *node = &ir->nodes[n];
        bool is_strict = !node->output_count || !ir->values[node->first_output].constant;
        for (int i = 0; i < node->output_count; i++) is_strict |= is_exact[node->first_output + i];
        for (int i = 0; is_strict && i < node->input_count; i++) {
            bool is_bias = node->prim == SG_PRIM_RNN && (i == SG_RNN_INPUT_BIAS || i == SG_RNN_HIDDEN_BIAS);
            if (node->inputs[i] != SG_NO_VALUE && !is_bias &&
                !sg_find_weight_use(ir, node, i, &(sg_weight_use){0}))
                is_exact[node->inputs[i]] = true;
        }
    }
}

void sg_survey_ir(sg_quantizer *q, sg_builder *b, const sg_ir *ir) {
    bool *is_exact = sg_builder_scratch(b, (size_t)ir->value_count, sizeof *is_exact);
    if (!is_exact) return;
    find_exact_values(ir, is_exact);
    for (const sg_node *node = ir->nodes; node < ir->nodes + ir->node_count; node++) {
        sg_candidate *c = candidate_of(q, node);
        if (c) c->has_other_reader |= is_exact[node->first_output];
        for (int i = 0; i < node->input_count; i++) {
            sg_weight_use use;
            c = sg_find_weight_use(ir, node, i, &use) ? candidate_of(q, use.parameter) : NULL;
            if (c) sg_builder_adopt_error(b, note_use(q, c, ir, node, &use));
        }
    }
}

static bool is_worth_quantizing(const sg_candidate *c) {
    int64_t count = sg_tensor_count(c->values);
    return !c->has_other_reader && sg_coded_weight_is_valid(&c->bytes) &&
           count / c->bytes.channels.count >= LEAST_PER_CHANNEL &&
           (!c->is_looked_up || count >= LEAST_TABLE_ELEMENTS) && sg_can_round(c->values);
}

static unsigned levels_of(const sg_quantize_options *options, const sg_candidate *c) {
    unsigned levels = 1U << SG_LEVEL_8_BITS | 1U << SG_LEVEL_FLOAT;
    /* A looked-up row is used as it is, and no sum averages its errors. */
    if (options->bits == 4 && !c->is_looked_up && sg_coded_weight_is_valid(&c->nibbles))
        levels |= 1U << SG_LEVEL_4_BITS;
    if (options->mode != SG_QUANTIZE_WEIGHTS && c->has_matmul) levels |= 1U << SG_LEVEL_DYNAMIC;
    for (const sg_calibrated_layer *layer = c->layers; layer; layer = layer->next)
        if (options->mode == SG_QUANTIZE_STATIC && layer->scale.scale > 0) levels |= 1U << SG_LEVEL_STATIC;
    return levels;
}

sg_error *sg_survey_end(sg_quantizer *q) {
    size_t kept = 0;
    for (size_t i = 0; i < q->candidate_count; i++) {
        sg_candidate c = q->candidates[i];
        for (sg_calibrated_layer *layer = c.layers; layer; layer = layer->next) {
            layer->scale = sg_histogram_scale(&layer->inputs);
            sg_histogram_release(&layer->inputs);
        }
        bool is_kept = is_worth_quantizing(&c);
        /* Errors that cancel in one layer would not in another, or in a row that is looked up. */
        for (sg_calibrated_layer *layer = c.layers; layer; layer = layer->next)
            if (!is_kept || c.layers->next || c.is_looked_up) sg_patches_release(&layer->patches);
        if (!is_kept) continue;
        c.nibbles = c.bytes;
        c.nibbles.bits = 4;
        c.levels = levels_of(&q->options, &c);
        c.level = sg_first_level(&c);
        q->candidates[kept++] = c;
    }
    q->candidate_count = kept;
    if (kept) return NULL;
    return sg_fail(SG_ERR_INVALID,
                   "there is nothing to quantise: no convolution, matrix product, recurrent layer "
                   "or look-up reads a float weight of some size");
}
