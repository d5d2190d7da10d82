/* What the passes share. A pass walks the live nodes of an IR in order and builds a new one: it replaces the
 * nodes that it has a better form for, and the rest are copied. What a replacement leaves unused is dead, so
 * the next walk skips it. Errors stick in the builder. An sg_rewrite is valid only during its walk. */
#ifndef SG_IR_PASSES_REWRITE_H
#define SG_IR_PASSES_REWRITE_H

#include "base/system/deadline.h"
#include "ir/emit.h"
#include "ir/expr.h"
#include "ir/passes/lineage.h"

typedef struct sg_rewrite {
    const sg_ir *ir; /* the old one */
    sg_builder *b;
    const sg_ir *fresh; /* the new one so far */
    sg_value *renamed;  /* by old value */
    bool *live;         /* by old node */
    int32_t *reader;    /* by old value: see sg_sole_reader */
    void *state;        /* the pass's own */
} sg_rewrite;

#define SG_PRIM_BIT(prim) ((uint64_t)1 << (prim))

typedef struct sg_rewriter {
    const char *name;
    uint64_t needs;       /* the pass is skipped unless the IR has one of these primitives; 0 for never */
    bool constants_first; /* constants move to the front, so that a replacement can use later ones */
    size_t value_state;   /* `state` starts as this many zeroed bytes for each old value */
    void (*prepare)(sg_rewrite *rw); /* optional */
    /* Optional. False to have the node copied; else it has renamed the node's results. */
    bool (*replace)(sg_rewrite *rw, const sg_node *node);
} sg_rewriter;

extern const sg_rewriter sg_compose_views, sg_drop_dead, sg_find_attention, sg_find_normalize,
    sg_fold_constants, sg_fold_input_scales, sg_fold_padding, sg_fold_scales, sg_fuse_epilogues, sg_fuse_maps,
    sg_hoist_rnn_input, sg_merge_duplicates, sg_merge_matmuls, sg_simplify_concats;

/* Replaces `*ir`, unless it fails. `deadline` may be NULL. */
sg_error *sg_rewrite_ir(sg_ir **ir, const sg_rewriter *rewriter, sg_lineage *lineage,
                        const sg_deadline *deadline);

/* Renames the node's first result; always true. */
bool sg_replace(sg_rewrite *rw, const sg_node *node, sg_value value);
/* Emits a copy of an old node with one result and at most two inputs, which are new values. */
sg_value sg_emit_with_inputs(sg_rewrite *rw, const sg_node *node, sg_value first, sg_value second);
/* The only live node that reads an old value; NULL if there are more, or if it is an output. */
const sg_node *sg_sole_reader(const sg_rewrite *rw, sg_value value);
/* What `x` is a view of, or `x`. It looks through no more views than a composed chain has. */
sg_value sg_view_root(const sg_ir *ir, sg_value x);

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

/* An expression builder with the new values that its operands stand for. Too many of them make the builder
 * overflow. */
typedef struct sg_fusion {
    sg_expr_builder builder;
    int count;
    sg_value operands[SG_MAX_OPERANDS];
} sg_fusion;

/* The instruction that reads `value`. */
int sg_fusion_read(sg_rewrite *rw, sg_fusion *fusion, sg_value value);
/* Adds an old map, with instruction `instruction` in place of its input `value`. */
int sg_fusion_extend(sg_rewrite *rw, sg_fusion *fusion, const sg_node *map, sg_value value, int instruction);

#endif
