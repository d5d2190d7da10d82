/* The builder's lower level, for code that copies or rewrites IR. Errors, ownership and threading are as in
 * builder.h. */
#pragma once

#include "ir/builder.h"

/* The IR so far. Pointers to its nodes and values last until the next node is added. */
const sg_ir *sg_builder_ir(const sg_builder *b);
/* Makes room for so many nodes and values at once, which is cheaper than growing to them. */
void sg_builder_expect(sg_builder *b, int32_t count);

/* Makes a new builder cheap for an IR that is mostly a copy of `base`. For as long as it only copies base's
 * nodes in their order, it shares their memory. Later copies share what the nodes point to. All of that lies
 * in base's arena, which the new IR takes over when it is finished; `base` can then only be freed. */
void sg_builder_revise(sg_builder *b, sg_ir *base);
/* Steps over a node of the base that nothing will read, and keeps it if that avoids a copy. */
void sg_builder_pass_over(sg_builder *b, const sg_node *node);
/* Whether its nodes are still exactly those of the base. */
bool sg_builder_repeats_base(const sg_builder *b);

/* From now on, arithmetic on literals becomes nodes like any other, so that the IR shows how a number came
 * about. */
void sg_builder_keep_arithmetic(sg_builder *b);
bool sg_builder_keeps_arithmetic(const sg_builder *b);
/* Returns false if the builder has failed. A value that it does not know makes it fail. */
bool sg_builder_accepts(sg_builder *b, const sg_value *values, int count);
/* The axis counted from the front, or 0 after an error. */
int sg_builder_axis(sg_builder *b, int axis, int rank);

/* Adds a deep copy of the node's primitive, inputs, expression and attributes, exactly as they are, and
 * returns its first result. `given` is what sg_node_derive needs in advance, or NULL. */
sg_value sg_emit(sg_builder *b, const sg_node *node, const sg_type *given);
/* Copies a node of `ir`, reading renamed[v] in place of each input v, and adds its results to `renamed`. */
void sg_emit_copy(sg_builder *b, const sg_ir *ir, const sg_node *node, sg_value *renamed);

/* A map over operands that broadcast to `shape`, computed on the smallest possible shape and then broadcast.
 * Uniform operands become literals, and repeated and unread ones are dropped. */
sg_value sg_map(sg_builder *b, const sg_expr *expr, const sg_value *operands, int count, sg_shape shape);
/* If `x` is a broadcast, the value that it repeats; otherwise `x`. */
sg_value sg_unbroadcast(const sg_ir *ir, sg_value x);
/* The shape that both broadcast to. */
sg_shape sg_common_shape(sg_builder *b, sg_shape first, sg_shape second);
/* Whether `x` is filled with one literal. */
bool sg_is_literal(const sg_ir *ir, sg_value x, sg_number *literal);

/* A deep copy, dead nodes included, which the caller frees. */
sg_error *sg_ir_copy(const sg_ir *ir, sg_ir **copy);
