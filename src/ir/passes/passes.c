/* The order of the passes. */
#include "ir/passes/passes.h"

#include <string.h>

#include "ir/describe.h"
#include "ir/passes/rewrite.h"

static const struct stage {
    sg_pass pass;
    const sg_rewriter *rewriter;
} stages[] = {
    {SG_PASS_HOIST_RNN_INPUT, &sg_hoist_rnn_input},
    {SG_PASS_MERGE_DUPLICATES, &sg_merge_duplicates},
    /* Before small weights are evaluated, which would turn them into floats. */
    {SG_PASS_FOLD_QUANTIZATION, &sg_fold_quantization},
    {SG_PASS_FOLD_CONSTANTS, &sg_fold_constants},
    /* These read a tensor in several ways, which shows best before any view has moved. */
    {SG_PASS_FUSE_MAPS, &sg_find_normalize},
    {SG_PASS_FUSE_MAPS, &sg_find_rotary},
    {SG_PASS_ATTENTION, &sg_find_empty_rows},
    /* The patterns below are made of maps with one function each, which this brings next to their producers.
     */
    {SG_PASS_COMPOSE_VIEWS, &sg_compose_views},
    {SG_PASS_MERGE_DUPLICATES, &sg_merge_duplicates},
    {SG_PASS_COMPOSE_VIEWS, &sg_simplify_concats},
    {SG_PASS_FUSE_MAPS, &sg_find_normalize},
    {SG_PASS_FOLD_SCALES, &sg_fold_padding},
    /* Attention takes the factors of q and k for nothing. Folded into their weights, they would cost a copy.
     */
    {SG_PASS_ATTENTION, &sg_join_weight_tests},
    {SG_PASS_ATTENTION, &sg_find_attention},
    {SG_PASS_FOLD_INPUT_SCALES, &sg_fold_input_scales},
    {SG_PASS_FOLD_SCALES, &sg_fold_scales},
    {SG_PASS_FOLD_SCALES, &sg_merge_convs},
    {SG_PASS_MERGE_MATMULS, &sg_batch_matmuls},
    {SG_PASS_SHRINK_CONVS, &sg_shrink_convs},
    /* Before Q is merged with K and V, which keep all their rows. */
    {SG_PASS_HOIST_SLICES, &sg_hoist_slices},
    {SG_PASS_COMPOSE_VIEWS, &sg_compose_views},
    {SG_PASS_MERGE_MATMULS, &sg_merge_matmuls},
    {SG_PASS_FOLD_HALF_WEIGHTS, &sg_keep_weights_narrow},
    {SG_PASS_FOLD_CONSTANTS, &sg_fold_constants},
    /* First each layer takes its own bias, before two branches can end up in one map. Then maps that read a
     * result twice, such as x * sigmoid(x), become one reader, and so an epilogue. */
    {SG_PASS_FUSE_EPILOGUES, &sg_fuse_epilogues},
    {SG_PASS_FUSE_MAPS, &sg_fuse_maps},
    {SG_PASS_COMPOSE_VIEWS, &sg_simplify_concats},
    {SG_PASS_FUSE_EPILOGUES, &sg_fuse_epilogues},
    {SG_PASS_DROP_DEAD, &sg_drop_dead},
};

const char *sg_pass_name(size_t index) {
    if (index < SG_COUNT_OF(stages)) return stages[index].rewriter->name;
    return index == SG_COUNT_OF(stages) ? "all" : NULL;
}

unsigned sg_pass_from_name(const char *name) {
    for (size_t i = 0; i < SG_COUNT_OF(stages); i++)
        if (strcmp(stages[i].rewriter->name, name) == 0) return stages[i].pass;
    return strcmp(name, "all") == 0 ? SG_PASS_ALL : 0;
}

/* Appends the values that nothing reads to the outputs, where no pass drops them. */
static sg_error *pin_dead_values(sg_ir *ir) {
    bool *read = SG_NEW(&ir->arena, bool, ir->value_count);
    sg_value *outputs = SG_NEW(&ir->arena, sg_value, (size_t)ir->output_count + (size_t)ir->value_count);
    if (!read || !outputs) return sg_out_of_memory();
    for (int32_t i = 0; i < ir->output_count; i++) read[outputs[i] = ir->outputs[i]] = true;
    for (int32_t n = 0; n < ir->node_count; n++)
        for (int i = 0; i < ir->nodes[n].input_count; i++)
            if (ir->nodes[n].inputs[i] != SG_NO_VALUE) read[ir->nodes[n].inputs[i]] = true;
    for (sg_value v = 0; v < ir->value_count; v++)
        if (!read[v]) outputs[ir->output_count++] = v;
    ir->outputs = outputs;
    return NULL;
}

static sg_error *optimize_nested(sg_node *node, sg_pass_options options) {
    options.watch = NULL;
    for (int which = 0; which < 2; which++) {
        sg_ir *nested = (sg_ir *)sg_node_nested(node, which);
        if (!nested) continue;
        sg_error *error = sg_optimize_with(&nested, &options);
        sg_node_set_nested(node, which, nested);
        SG_TRY(error);
    }
    return NULL;
}

sg_error *sg_optimize(sg_ir **ir, unsigned passes, const sg_deadline *deadline,
                      sg_error *(*watch)(void *context, const char *pass, const sg_ir *ir), void *context) {
    return sg_optimize_with(ir, &(sg_pass_options){passes, deadline, watch, context});
}

sg_error *sg_optimize_with(sg_ir **ir, const sg_pass_options *options) {
    unsigned passes = options->passes;
    if (passes == 0) return NULL;
    for (int32_t n = 0; n < (*ir)->node_count; n++) SG_TRY(optimize_nested(&(*ir)->nodes[n], *options));
    int32_t output_count = (*ir)->output_count;
    /* The passes' own leftovers always go. */
    if (!(passes & SG_PASS_DROP_DEAD)) SG_TRY(pin_dead_values(*ir));
    sg_pipeline pipeline;
    sg_error *error = sg_pipeline_begin(ir, options, &pipeline);
    for (size_t i = 0; !error && i < SG_COUNT_OF(stages); i++) {
        if (!(stages[i].pass & (passes | SG_PASS_DROP_DEAD))) continue;
        error = sg_pipeline_run(&pipeline, stages[i].rewriter, i + 1 == SG_COUNT_OF(stages));
        if (!error && options->watch) error = options->watch(options->context, stages[i].rewriter->name, *ir);
    }
    (*ir)->output_count = output_count;
    return sg_pipeline_end(&pipeline, error);
}

sg_error *sg_optimize_before_padding(sg_ir **ir, const sg_pass_options *options) {
    if (!(options->passes & SG_PASS_ATTENTION)) return NULL;
    sg_pipeline pipeline;
    sg_error *error = sg_pipeline_begin(ir, options, &pipeline);
    if (!error) error = sg_pipeline_run(&pipeline, &sg_find_empty_rows, true);
    return sg_pipeline_end(&pipeline, error);
}
