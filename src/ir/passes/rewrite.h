/* The framework of the passes. A pass walks the live nodes of an IR in order and builds a new IR. It replaces
 * the nodes that it can improve, and the rest are copied, though not
 * before the first change. A node that a replacement leaves unused is dead,
 * and the next pass skips it. The builder keeps the first error. An sg_rewrite belongs to one walk on one
 * thread, and is invalid afterwards. */
#pragma once

#include "base/system/deadline.h"
#include "ir/emit.h"
#include "ir/expr.h"
#include "ir/passes/lineage.h"
#include "ir/passes/passes.h"

typedef struct sg_rewrite {
    const sg_ir *ir; /* the old IR */
    sg_builder *b;
    const sg_ir *fresh;    /* the new IR so far */
    sg_value *renamed;     /* for each old value, the new one */
    const bool *live;      /* for each old node */
    const int32_t *reader; /* for each old value: see sg_sole_reader */
    void *state;           /* the pass's own */
    struct sg_memo *memo;  /* optional */
    unsigned passes;       /* the sg_pass set that is being run */
    const void *context;   /* that of the options */
} sg_rewrite;

#define SG_PRIM_BIT(prim) ((uint64_t)1 << (prim))

typedef struct sg_rewriter {
    const char *name;
    uint64_t needs;       /* the pass runs only if the IR has one of these primitives; 0 for always */
    bool constants_first; /* constants move to the front, so that a replacement can use later ones */
    size_t value_state;   /* `state` starts as this many zeroed bytes for each old value */
    void (*prepare)(sg_rewrite *rw); /* optional */
    /* Optional. Returns true once it has set `renamed` for the results, or false to have the node copied. */
    bool (*replace)(sg_rewrite *rw, const sg_node *node);
    bool (*applies)(const sg_ir *ir); /* optional: a further condition for running the pass */
} sg_rewriter;

extern const sg_rewriter sg_batch_matmuls, sg_compose_views, sg_drop_dead, sg_find_attention,
    sg_find_empty_rows, sg_find_normalize, sg_find_rotary, sg_fold_constants, sg_fold_input_scales,
    sg_fold_padding, sg_fold_quantization, sg_fold_scales, sg_fuse_epilogues, sg_fuse_maps,
    sg_hoist_rnn_input, sg_hoist_slices, sg_join_weight_tests, sg_keep_weights_narrow, sg_merge_convs,
    sg_merge_duplicates, sg_merge_matmuls, sg_shrink_convs, sg_simplify_concats;

/* Who reads what in an IR. The arrays are as in sg_rewrite, and share one allocation. */
typedef struct sg_readers {
    int32_t *reader;
    bool *live;
    uint64_t prims; /* of the live nodes */
} sg_readers;

/* A series of passes over one IR. */
typedef struct sg_pipeline {
    sg_ir **ir; /* the caller owns it, also after an error */
    const sg_pass_options *options;
    sg_lineage lineage;
    sg_readers readers;
} sg_pipeline;

/* The pipeline must be ended, also after an error. */
sg_error *sg_pipeline_begin(sg_ir **ir, const sg_pass_options *options, sg_pipeline *pipeline);
/* A pass that changes nothing copies nothing, and may leave dead nodes. The last one builds a compact IR. */
sg_error *sg_pipeline_run(sg_pipeline *pipeline, const sg_rewriter *rewriter, bool is_last);
/* Consumes `error`, which may be NULL, and returns it or its own. */
sg_error *sg_pipeline_end(sg_pipeline *pipeline, sg_error *error);

/* Replaces the node's first result by a new value. Returns true, for `replace` to return. */
bool sg_replace(sg_rewrite *rw, const sg_node *node, sg_value value);
/* Emits a copy of an old node with one result and at most two inputs, which are new values. */
sg_value sg_emit_with_inputs(sg_rewrite *rw, const sg_node *node, sg_value first, sg_value second);
/* The only live node that reads an old value; NULL if there are more, or if it is an output. */
const sg_node *sg_sole_reader(const sg_rewrite *rw, sg_value value);
/* The value that `x` is a view of, or `x`. It follows at most SG_LONGEST_VIEW_CHAIN views. */
sg_value sg_view_root(const sg_ir *ir, sg_value x);

/* If a convolution's input `x` is a padding with zeros, or a permutation of one, adds that padding to the
 * window and returns what was padded. Otherwise returns `x`. */
sg_value sg_absorb_padding(const sg_ir *ir, sg_value x, sg_window *window);

static inline bool sg_is_constant(const sg_ir *ir, sg_value value) {
    return ir->values[value].constant;
}

/* A map that is fn(variable, constant), or with `swapped` fn(constant, variable). */
typedef struct sg_simple_map {
    sg_fn fn;
    sg_value variable, constant; /* the constant is SG_NO_VALUE if it is `literal` */
    sg_number literal;
    bool swapped;
} sg_simple_map;

bool sg_match_simple_map(const sg_ir *ir, const sg_node *node, sg_simple_map *map);
/* The map's constant as a new value. */
sg_value sg_simple_map_constant(sg_rewrite *rw, const sg_simple_map *map);

/* A fused expression, and the new values that are its operands. Too many operands set `overflowed`. */
typedef struct sg_fusion {
    sg_expr_builder builder;
    int count;
    sg_value operands[SG_MAX_OPERANDS];
} sg_fusion;

/* The instruction that reads `value`. */
int sg_fusion_read(sg_rewrite *rw, sg_fusion *fusion, sg_value value);
/* Inlines an old map, with instruction `instruction` in place of its input `value`. */
int sg_fusion_extend(sg_rewrite *rw, sg_fusion *fusion, const sg_node *map, sg_value value, int instruction);
