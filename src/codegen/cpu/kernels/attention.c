/* Attention, a block of queries at a time, so that the scores stay in the cache and are never stored whole.
 */
#include "codegen/cpu/kernels/attention.h"

#include <math.h>

#include "codegen/cpu/kernels/kernels.h"
#include "codegen/cpu/kernels/multiply.h"
#include "codegen/cpu/simd/dense/dense.h"

enum {
    FIRST_OPERAND = 3,
    ROW_MULTIPLE = 6,
    LEAST_BLOCK_ROWS = 8 * ROW_MULTIPLE,
    BLOCK_SCORES = 32768,
    POLLED_SCORES = 1 << 20,
    LEAST_PACKED_QUERIES = 4, /* to repay packing the keys and values */
    MOST_PACKED_KEYS = 8192,  /* beyond which a softmax's sum needs double */
    LEAST_SKIPPED_SHARE = 8,  /* one key in so many must be masked, to repay the checks */
    LEAST_SKIPPED_KEYS = 64,  /* to repay looking for masked ones */
};

typedef struct attention_plan {
    const sg_formula *score, *weight; /* NULL when absent */
    /* With the dense loops, these take the place of a score that only multiplies and adds inputs. */
    float scale;
    int masks[SG_MOST_MASKS]; /* 0 where there is none */
    bool weight_tests_nan;    /* it leaves any other weight as it is */
    bool skips_keys;          /* at the end of a block's rows, where the mask hides them */
    int64_t queries, keys, depth, width;
    int64_t score_row;                    /* the distance between two queries' scores */
    int64_t block_rows, part_rows, parts; /* an item is one part of one batch position's queries */
    int64_t softmax_rows;                 /* between two looks at the deadline */
    bool packs;
    bool is_dense;                        /* the dense loops serve it, with packing or a query at a time */
    const sg_attention_products *library; /* optional: multiplies, so nothing is packed */
    sg_cpu_space scores, factors, key_panels, value_panels;
} attention_plan;

/* Some queries of one batch position, and the first keys. */
typedef struct query_block {
    int64_t batch, row, rows, keys;
} query_block;

static sg_block operand_of(const sg_cpu_call *call, int input, query_block at) {
    const sg_view *view = &call->task->in[input];
    return sg_block_at(sg_view_matrix(view, call->in[input], at.batch), sg_dtype_size(view->dtype), at.row,
                       0);
}

static void adjust(const sg_cpu_call *call, const sg_formula *formula, sg_block scores, query_block at) {
    if (!formula) return;
    sg_block blocks[1 + SG_MAX_OPERANDS] = {scores, scores};
    for (int i = FIRST_OPERAND; i < call->task->input_count; i++)
        blocks[2 + i - FIRST_OPERAND] = operand_of(call, i, at);
    sg_formula_apply(formula, blocks, at.rows, at.keys);
}

static float *floats_at(const sg_cpu_call *call, sg_cpu_space space, int thread) {
    return (float *)sg_cpu_space_at(call, space, thread);
}

/* Turns a block's scores into their weights. With the dense loops, the softmax's division is left in
 * `factors`, for the much smaller result, unless an expression needs the weights themselves. */
static void weigh(const sg_cpu_call *call, sg_block scores, query_block at, float *factors) {
    const sg_cpu_task *task = call->task;
    const attention_plan *plan = task->plan;
    adjust(call, plan->score, scores, at);
    if (!plan->is_dense) {
        if (at.keys > 0)
            task->simd->real[sg_lane_of(task->out->dtype)]->softmax(scores.data, scores.data, at.rows,
                                                                    at.keys, false, call->run->deadline);
        adjust(call, plan->weight, scores, at);
        return;
    }
    sg_masks masks = {0};
    for (int i = 0; i < SG_MOST_MASKS && plan->masks[i]; i++) {
        sg_block mask = operand_of(call, plan->masks[i], at);
        masks.data[i] = (const float *)mask.data;
        masks.row[i] = mask.row;
    }
    task->simd->dense->exponentiate((float *)scores.data, scores.row, at.rows, at.keys, plan->scale, &masks,
                                    factors);
    if (!plan->weight) return;
    /* A row with a NaN among its weights has one in its sum. */
    int64_t together = plan->weight_tests_nan ? 1 : at.rows;
    for (int64_t r = 0; r < at.rows; r += together) {
        if (plan->weight_tests_nan && !isnan(factors[r])) continue;
        sg_block rows = sg_block_at(scores, sizeof(float), r, 0);
        task->simd->dense->scale_rows((float *)rows.data, rows.row, together, at.keys, factors + r);
        adjust(call, plan->weight, rows, (query_block){at.batch, at.row + r, together, at.keys});
        for (int64_t i = r; i < r + together; i++) factors[i] = 1;
    }
}

/* The keys that a block must see. Those after them have a weight of zero, and finite values. `key_size` keeps
 * the largest element of this batch position's keys once that is known, and is negative before. */
static int64_t visible_keys(const sg_cpu_call *call, query_block at, float *key_size) {
    const float vanishing = 128; /* a score so far below another has no weight in float32 */
    const attention_plan *plan = call->task->plan;
    const sg_dense_loops *loops = call->task->simd->dense;
    sg_block mask = operand_of(call, plan->masks[0], at), q = operand_of(call, 0, at);
    const float *terms = (const float *)mask.data;
    if (!(terms[(at.rows - 1) * mask.row + at.keys - at.keys / LEAST_SKIPPED_SHARE] < -vanishing))
        return at.keys;
    if (*key_size < 0) {
        sg_block k = operand_of(call, 1, (query_block){at.batch}),
                 v = operand_of(call, 2, (query_block){at.batch});
        bool is_finite = isfinite(loops->magnitude((const float *)v.data, v.row, at.keys, plan->width));
        *key_size = is_finite ? loops->magnitude((const float *)k.data, k.row, at.keys, plan->depth) : NAN;
    }
    float bound =
        loops->magnitude((const float *)q.data, q.row, at.rows, plan->depth) * *key_size * (float)plan->depth;
    if (!(bound < 1e30F)) return at.keys;
    bound = bound * plan->scale + vanishing;
    int64_t visible = loops->visible_columns(terms, mask.row, at.rows, at.keys, -4 * bound);
    /* A row whose keys are all masked spreads its weight over them. */
    for (int64_t r = 0; r < at.rows; r++) {
        int64_t key = 0;
        while (key < visible && !(terms[r * mask.row + key] >= -bound)) key++;
        if (key == visible) return at.keys;
    }
    return visible;
}

static void pack_keys_and_values(const sg_cpu_call *call, sg_block keys, sg_block values, int thread) {
    const attention_plan *plan = call->task->plan;
    const sg_simd *simd = call->task->simd;
    simd->dense->pack(floats_at(call, plan->key_panels, thread), (const float *)keys.data, keys.row,
                      plan->keys, plan->depth, false);
    simd->dense->pack_columns(floats_at(call, plan->value_panels, thread), (const float *)values.data,
                              values.row, plan->keys, plan->width);
}

/* The keys' rows are dense here. */
static void multiply_each_row(const sg_dense_loops *loops, const sg_product *p, bool by_values) {
    for (int64_t row = 0; row < p->m; row++) {
        sg_dense_product one = {1,
                                p->n,
                                p->k,
                                (const float *)p->a.data + row * p->a.row,
                                .w = (const float *)p->b.data,
                                .streams = true,
                                .y = (float *)p->c.data + row * p->c.row};
        if (by_values)
            loops->combine_rows(&one, p->b.row);
        else
            loops->multiply(&one);
    }
}

/* With packing, the product's b is replaced by its panels. */
static void multiply(const sg_cpu_call *call, const sg_product *p, bool by_values, int thread) {
    const sg_cpu_task *task = call->task;
    const attention_plan *plan = task->plan;
    if (plan->library) {
        plan->library->multiply(call, plan->library, by_values, p, thread);
        return;
    }
    if (!plan->is_dense) {
        sg_cpu_multiply(call, p);
        return;
    }
    sg_cpu_space panels = by_values ? plan->value_panels : plan->key_panels;
    sg_float_mode before = sg_set_float_mode(SG_MODE_FLUSHING);
    /* The scores of the zeros that fill up the keys' last vector cost less than a ragged tile. */
    if (plan->packs)
        task->simd->layers->multiply(&(sg_packed_product){
            p->m, by_values ? p->n : sg_round_up(p->n, task->simd->layers->lanes), p->k,
            (const float *)p->a.data, p->a.row, .b = floats_at(call, panels, thread),
            .b_rows = by_values ? plan->keys : p->k, .c = (float *)p->c.data, .c_row = p->c.row});
    else
        multiply_each_row(task->simd->dense, p, by_values);
    sg_set_float_mode(before);
}

static void attend(const sg_cpu_call *call, int64_t batch, int64_t row, int64_t end, int thread) {
    const sg_cpu_task *task = call->task;
    const attention_plan *plan = task->plan;
    size_t size = sg_dtype_size(task->out->dtype);
    sg_block q = sg_view_matrix(&task->in[0], call->in[0], batch),
             k = sg_view_matrix(&task->in[1], call->in[1], batch),
             v = sg_view_matrix(&task->in[2], call->in[2], batch),
             y = sg_view_matrix(task->out, call->out[0], batch);
    sg_block held = {sg_cpu_space_at(call, plan->scores, thread), plan->score_row, 1};
    float *factors = floats_at(call, plan->factors, thread);
    if (plan->packs && !plan->library) pack_keys_and_values(call, k, v, thread);
    float key_size = -1;
    for (; row < end && !sg_run_is_stopped(call->run); row += plan->block_rows) {
        int64_t rows = sg_min(plan->block_rows, end - row), keys = plan->keys;
        if (plan->skips_keys) keys = visible_keys(call, (query_block){batch, row, rows, keys}, &key_size);
        sg_product scores = {rows, keys, plan->depth, sg_block_at(q, size, row, 0), {k.data, k.column, k.row},
                             held};
        multiply(call, &scores, false, thread);
        for (int64_t at = 0; at < rows && (at == 0 || !sg_run_is_stopped(call->run));
             at += plan->softmax_rows)
            weigh(call, sg_block_at(held, size, at, 0),
                  (query_block){batch, row + at, sg_min(plan->softmax_rows, rows - at), keys}, factors + at);
        multiply(call, &(sg_product){rows, plan->width, keys, held, v, sg_block_at(y, size, row, 0)}, true,
                 thread);
        if (plan->is_dense)
            task->simd->dense->scale_rows((float *)sg_block_at(y, size, row, 0).data, y.row, rows,
                                          plan->width, factors);
    }
}

static void attend_to_parts(const void *context, sg_item_range range) {
    const sg_cpu_call *call = context;
    const attention_plan *plan = call->task->plan;
    for (int64_t i = range.begin; i < range.end; i++) {
        int64_t row = i % plan->parts * plan->part_rows;
        attend(call, i / plan->parts, row, sg_min(row + plan->part_rows, plan->queries), range.thread);
    }
}

static sg_error *run_attention(const sg_cpu_call *call) {
    sg_parallel_stealing(call->run, sg_cpu_workload(call->task), SG_ONE_BY_ONE, attend_to_parts, call);
    return NULL;
}

static sg_error *compile(const sg_cpu_planner *planner, const sg_cpu_task *task, const sg_expr *expr,
                         const sg_formula **formula) {
    if (expr->count == 0) return NULL;
    sg_dtype stored[1 + SG_MAX_OPERANDS] = {task->out->dtype, task->out->dtype};
    for (int i = FIRST_OPERAND; i < task->input_count; i++) stored[2 + i - FIRST_OPERAND] = task->in[i].dtype;
    *formula = sg_formula_create(planner->target.arena, task->simd, expr, stored);
    return *formula ? NULL : sg_out_of_memory();
}

static bool is_element(const sg_instruction *in) {
    return in->fn == SG_FN_OPERAND && in->arg[0] == 0;
}

/* The factor of instructions that only make the element smaller, and so cannot overflow; or 0. */
static float plain_scale(const sg_expr *score, const sg_instruction *last) {
    double scale = 1;
    for (; !is_element(last); last = &score->at[last->arg[0]]) {
        if ((last->fn != SG_FN_MUL && last->fn != SG_FN_DIV) || last->dtype != SG_FLOAT32) return 0;
        const sg_instruction *literal = &score->at[last->arg[1]];
        if (literal->fn != SG_FN_LITERAL) return 0;
        double factor = last->fn == SG_FN_MUL ? literal->literal.real : 1 / literal->literal.real;
        if (!(factor > 0 && factor <= 1)) return 0;
        scale *= factor;
    }
    return scale > 0x1p-20 ? (float)scale : 0;
}

/* False unless the score is the element times such a factor, perhaps plus masks with dense rows. */
static bool take_plain_score(const sg_cpu_task *task, const sg_expr *score, attention_plan *plan) {
    if (!score->count) return false;
    const sg_instruction *last = &score->at[score->count - 1];
    int masks[SG_MOST_MASKS], count = 0;
    for (; count < SG_MOST_MASKS && last->fn == SG_FN_ADD; last = &score->at[last->arg[0]]) {
        const sg_instruction *term = &score->at[last->arg[1]];
        if (term->fn != SG_FN_OPERAND || is_element(term)) return false;
        masks[count] = FIRST_OPERAND + term->arg[0] - 1;
        const sg_view *view = &task->in[masks[count++]];
        if (view->dtype != SG_FLOAT32 || view->stride[view->shape.rank - 1] != 1) return false;
    }
    if (!(plain_scale(score, last) > 0)) return false;
    plan->scale = plain_scale(score, last);
    for (int i = 0; i < count; i++) plan->masks[i] = masks[count - 1 - i];
    return true;
}

/* Whether it is x != x ? something : x, with which exporters give zeros to a query that sees no key. */
static bool only_replaces_nan(const sg_expr *weight) {
    if (!weight->count || weight->at[weight->count - 1].fn != SG_FN_SELECT) return false;
    const sg_instruction *last = &weight->at[weight->count - 1], *test = &weight->at[last->arg[0]];
    return test->fn == SG_FN_NOT_EQUAL && is_element(&weight->at[test->arg[0]]) &&
           is_element(&weight->at[test->arg[1]]) && is_element(&weight->at[last->arg[2]]);
}

static bool has_dense_rows(const sg_cpu_task *task, const attention_plan *plan) {
    int last = task->out->shape.rank - 1;
    for (int i = 0; i < FIRST_OPERAND; i++)
        if (task->in[i].stride[last] != 1) return false;
    return plan->depth >= SG_DENSE_LEAST_DEPTH && task->in[1].stride[last - 1] == plan->depth;
}

static void reserve_panels(sg_cpu_task *task, attention_plan *plan) {
    int64_t panel = task->simd->dense->panel_rows, last = task->out->shape.rank - 1;
    for (int i = 0; i < FIRST_OPERAND; i++)
        if (task->in[i].stride[last] != 1) sg_cpu_restage_dense(&task->in[i], SG_FLOAT32, NULL);
    plan->key_panels =
        sg_cpu_reserve_private(task, sg_size_mul(sg_round_up(plan->keys, panel), plan->depth), sizeof(float));
    plan->value_panels =
        sg_cpu_reserve_private(task, sg_size_mul(sg_round_up(plan->width, panel), plan->keys), sizeof(float));
}

static sg_cpu_offer offer_attention(const sg_cpu_planner *planner, const sg_node *node) {
    return (sg_cpu_offer){true, sg_cpu_cycles_at(planner, node, planner->costs->general_rate),
                          .output = SG_LAYOUT_UNIT_LAST};
}

sg_error *sg_attention_build(const sg_cpu_planner *planner, sg_cpu_task *task,
                             sg_attention_products *products) {
    SG_CPU_PLAN(attention_plan, plan);
    const sg_attention_attrs *attrs = &task->node->attrs.attention;
    sg_view *y = task->out;
    sg_dtype dtype = sg_cpu_working_dtype(task);
    int last = y->shape.rank - 1;
    for (int i = 0; i < FIRST_OPERAND; i++) sg_cpu_restage_dtype(&task->in[i], dtype);
    if (y->dtype != dtype || y->stride[last] != 1) sg_cpu_restage_dense(y, dtype, NULL);
    const int64_t *k = task->in[1].shape.dim;
    *plan = (attention_plan){.scale = 1,
                             .library = products,
                             .queries = y->shape.dim[last - 1],
                             .keys = k[last - 1],
                             .depth = k[last],
                             .width = y->shape.dim[last]};
    bool fits = dtype == SG_FLOAT32 && plan->depth > 0 && plan->keys > 0 && plan->keys <= MOST_PACKED_KEYS;
    plan->packs = fits && plan->queries >= LEAST_PACKED_QUERIES;
    plan->is_dense = plan->packs || (fits && !products && has_dense_rows(task, plan));
    plan->score_row =
        plan->packs && !products ? sg_round_up(plan->keys, task->simd->layers->lanes) : plan->keys;
    if (!plan->is_dense || !take_plain_score(task, &attrs->score, plan))
        SG_TRY(compile(planner, task, &attrs->score, &plan->score));
    SG_TRY(compile(planner, task, &attrs->weight, &plan->weight));
    plan->weight_tests_nan = only_replaces_nan(&attrs->weight);
    plan->skips_keys = plan->packs && !products && plan->masks[0] && !plan->masks[1] &&
                       (!plan->weight || plan->weight_tests_nan) && plan->keys >= LEAST_SKIPPED_KEYS;

    int64_t batches = sg_shape_product(&y->shape, 0, last - 1);
    task->threads = sg_threads_for(planner->target.threads, task->cycles);
    int64_t parts = task->threads > 1 ? sg_ceil_div(2 * task->threads, batches) : 1;
    plan->part_rows = sg_round_up(sg_ceil_div(plan->queries, parts), ROW_MULTIPLE);
    if (products) {
        plan->block_rows = sg_min(plan->part_rows, products->most_rows);
    } else if (plan->packs) {
        /* A block decides which keys are skipped, so blocks must not depend on the threads. */
        int64_t blocks = sg_max((plan->queries + LEAST_BLOCK_ROWS / 2) / LEAST_BLOCK_ROWS, 1);
        plan->block_rows = sg_round_up(sg_ceil_div(plan->queries, blocks), ROW_MULTIPLE);
        plan->part_rows = sg_ceil_div(blocks, parts) * plan->block_rows;
    } else {
        int64_t fitting = BLOCK_SCORES / sg_max(plan->keys, 1) / ROW_MULTIPLE * ROW_MULTIPLE;
        plan->block_rows = sg_min(plan->part_rows, sg_max(fitting, LEAST_BLOCK_ROWS));
    }
    plan->parts = sg_ceil_div(plan->queries, plan->part_rows);
    if (products) {
        products->rows[0] = plan->queries >= plan->block_rows ? plan->block_rows : 0;
        products->rows[1] = plan->queries >= plan->part_rows ? plan->part_rows % plan->block_rows : 0;
        products->rows[2] = plan->queries % plan->part_rows % plan->block_rows;
    }
    plan->softmax_rows = sg_ceil_div(POLLED_SCORES, sg_max(plan->keys, 1));
    plan->scores =
        sg_cpu_reserve_private(task, sg_size_mul(plan->block_rows, plan->score_row), sg_view_element_size(y));
    plan->factors = sg_cpu_reserve_private(task, plan->block_rows, sizeof(float));
    if (plan->packs && !products) reserve_panels(task, plan);
    task->item_count = batches * plan->parts;
    task->run = run_attention;
    return NULL;
}

static sg_error *build_attention(const sg_cpu_planner *planner, sg_cpu_task *task) {
    return sg_attention_build(planner, task, NULL);
}

const sg_cpu_kernel sg_cpu_attention = {"blocked attention", offer_attention, build_attention};
