#include "ir/derive.h"

#include <inttypes.h>

#include "ir/expr.h"

typedef struct subject {
    const sg_ir *ir;
    const sg_node *node;
    const sg_prim_attrs *attrs;
    sg_type *y;
} subject;

#define REQUIRE(condition, ...) \
    do { \
        if (!(condition)) return sg_fail(SG_ERR_INVALID, __VA_ARGS__); \
    } while (0)
#define TEXT(shape) (sg_shape_text(shape).chars)

static const sg_type *type_of(const subject *s, int input) {
    return sg_ir_type(s->ir, s->node->inputs[input]);
}

static const sg_shape *shape_of(const subject *s, int input) {
    return &type_of(s, input)->shape;
}

static sg_error *expect(const subject *s, int input, sg_dtype dtype, sg_shape shape) {
    REQUIRE(s->node->inputs[input] != SG_NO_VALUE, "input %d is missing", input);
    const sg_type *type = type_of(s, input);
    REQUIRE(type->dtype == dtype && sg_shape_equal(&type->shape, &shape), "input %d is %s %s, not %s %s",
            input, sg_dtype_name(type->dtype), TEXT(&type->shape), sg_dtype_name(dtype), TEXT(&shape));
    return NULL;
}

static sg_error *expect_rank(const subject *s, int input, int rank) {
    REQUIRE(shape_of(s, input)->rank == rank, "input %d has shape %s, but needs rank %d", input,
            TEXT(shape_of(s, input)), rank);
    return NULL;
}

static sg_error *expect_axis(const subject *s, int axis) {
    REQUIRE(axis >= 0 && axis < shape_of(s, 0)->rank, "shape %s has no axis %d", TEXT(shape_of(s, 0)), axis);
    return NULL;
}

static sg_error *expect_axes(const subject *s, sg_axes axes) {
    REQUIRE(axes <= SG_ALL_AXES(shape_of(s, 0)->rank), "shape %s lacks one of the axes",
            TEXT(shape_of(s, 0)));
    return NULL;
}

/* The input is like input 0, except for its dtype and its size along `axis`. */
static sg_error *expect_other_axes(const subject *s, int input, sg_dtype dtype, int axis) {
    sg_shape shape = *shape_of(s, 0);
    SG_TRY(expect_rank(s, input, shape.rank));
    shape.dim[axis] = shape_of(s, input)->dim[axis];
    return expect(s, input, dtype, shape);
}

/* `element` tells whether operand 0 is an element of the given dtype rather than an input. */
static sg_error *check_expr(const subject *s, const sg_expr *expr, bool element, const sg_type *type) {
    sg_dtype operands[SG_MAX_OPERANDS] = {type->dtype};
    int count = element;
    for (int i = s->node->operand_start; i < s->node->input_count; i++) {
        REQUIRE(count < SG_MAX_OPERANDS, "the expression has too many operands");
        operands[count] = type_of(s, i)->dtype;
        SG_TRY(expect(s, i, operands[count++], type->shape));
    }
    SG_TRY(sg_expr_verify(expr, operands, count));
    REQUIRE(!element || !expr->count || sg_expr_dtype(expr) == type->dtype,
            "the expression changes the dtype");
    return NULL;
}

/* ---- Sources, maps and views ---- */

static sg_error *derive_source(const subject *s) {
    REQUIRE(s->node->prim != SG_PRIM_IOTA || s->y->shape.rank == 1, "the result needs rank 1");
    return NULL;
}

static sg_error *derive_map(const subject *s) {
    REQUIRE(s->node->expr.count > 0, "there is no expression");
    SG_TRY(check_expr(s, &s->node->expr, false, s->y));
    s->y->dtype = sg_expr_dtype(&s->node->expr);
    return NULL;
}

static sg_error *derive_reshape(const subject *s) {
    REQUIRE(sg_shape_count(shape_of(s, 0)) == sg_shape_count(&s->y->shape), "cannot reshape %s to %s",
            TEXT(shape_of(s, 0)), TEXT(&s->y->shape));
    return NULL;
}

static sg_error *derive_permute(const subject *s) {
    sg_axes seen = 0;
    for (int i = 0; i < s->y->shape.rank; i++) {
        int axis = s->attrs->permute.order[i];
        SG_TRY(expect_axis(s, axis));
        REQUIRE(!(seen & SG_AXIS(axis)), "axis %d appears twice", axis);
        seen |= SG_AXIS(axis);
        s->y->shape.dim[i] = shape_of(s, 0)->dim[axis];
    }
    return NULL;
}

static sg_error *derive_broadcast(const subject *s) {
    const sg_shape *x = shape_of(s, 0), *y = &s->y->shape;
    bool fits = x->rank == y->rank;
    for (int i = 0; fits && i < x->rank; i++) fits = x->dim[i] == 1 || x->dim[i] == y->dim[i];
    REQUIRE(fits, "cannot broadcast %s to %s", TEXT(x), TEXT(y));
    return NULL;
}

static sg_error *check_slice(const subject *s, const sg_shape *part) {
    SG_TRY(expect_rank(s, 0, part->rank));
    for (int i = 0; i < part->rank; i++) {
        int64_t begin = s->attrs->slice.begin[i], step = s->attrs->slice.step[i];
        int64_t size = shape_of(s, 0)->dim[i], last;
        if (part->dim[i] <= 0) continue;
        bool fits = (step != 0 || part->dim[i] == 1) &&
                    !__builtin_mul_overflow(part->dim[i] - 1, step, &last) &&
                    !__builtin_add_overflow(last, begin, &last) && begin >= 0 && begin < size && last >= 0 &&
                    last < size;
        REQUIRE(fits,
                "%" PRId64 " positions from %" PRId64 " in steps of %" PRId64 " do not fit axis %d of %s",
                part->dim[i], begin, step, i, TEXT(shape_of(s, 0)));
    }
    return NULL;
}

static sg_error *derive_slice(const subject *s) {
    return check_slice(s, &s->y->shape);
}

/* ---- Assembly and indexing ---- */

static sg_error *derive_pad(const subject *s) {
    SG_TRY(expect_rank(s, 0, s->y->shape.rank));
    for (int i = 0; i < s->y->shape.rank; i++) {
        int64_t end = sg_size_add(s->attrs->pad.before[i], shape_of(s, 0)->dim[i]);
        REQUIRE(end >= 0 && end <= s->y->shape.dim[i], "the padding of axis %d is negative or too large", i);
    }
    return NULL;
}

static sg_error *derive_concat(const subject *s) {
    int axis = s->attrs->along.axis;
    SG_TRY(expect_axis(s, axis));
    for (int i = 1; i < s->node->input_count; i++) {
        SG_TRY(expect_other_axes(s, i, s->y->dtype, axis));
        s->y->shape.dim[axis] = sg_size_add(s->y->shape.dim[axis], shape_of(s, i)->dim[axis]);
    }
    return NULL;
}

static sg_error *derive_update(const subject *s) {
    SG_TRY(expect(s, 1, s->y->dtype, *shape_of(s, 1)));
    return check_slice(s, shape_of(s, 1));
}

static sg_error *check_index(const subject *s) {
    SG_TRY(expect_axis(s, s->attrs->along.axis));
    return expect_other_axes(s, 1, type_of(s, 1)->dtype == SG_INT32 ? SG_INT32 : SG_INT64,
                             s->attrs->along.axis);
}

static sg_error *derive_gather(const subject *s) {
    SG_TRY(check_index(s));
    s->y->shape = *shape_of(s, 1);
    REQUIRE(sg_shape_count(shape_of(s, 0)) > 0 || sg_shape_count(&s->y->shape) == 0,
            "cannot take elements from an empty axis");
    return NULL;
}

static sg_error *derive_scatter(const subject *s) {
    SG_TRY(check_index(s));
    return expect(s, 2, s->y->dtype, *shape_of(s, 1));
}

/* ---- Along axes ---- */

static sg_error *derive_reduce(const subject *s) {
    SG_TRY(expect_axes(s, s->attrs->reduce.axes));
    REQUIRE((unsigned)s->attrs->reduce.kind <= SG_REDUCE_MIN, "there is no such reduction");
    for (int i = 0; i < s->y->shape.rank; i++)
        if (s->attrs->reduce.axes & SG_AXIS(i)) s->y->shape.dim[i] = 1;
    return NULL;
}

static sg_error *derive_arg_reduce(const subject *s) {
    SG_TRY(derive_reduce(s));
    REQUIRE(__builtin_popcount(s->attrs->reduce.axes) == 1 && s->attrs->reduce.kind >= SG_REDUCE_MAX,
            "it finds a maximum or minimum along one axis");
    REQUIRE(sg_shape_count(shape_of(s, 0)) > 0 || sg_shape_count(&s->y->shape) == 0, "the axis is empty");
    s->y->dtype = SG_INT64;
    return NULL;
}

static sg_error *derive_scan(const subject *s) {
    return expect_axis(s, s->attrs->along.axis);
}

static sg_error *derive_sort(const subject *s) {
    int axis = s->attrs->sort.axis;
    int64_t count = s->attrs->sort.count;
    SG_TRY(expect_axis(s, axis));
    REQUIRE(count >= 0 && count <= s->y->shape.dim[axis], "cannot take %" PRId64 " from axis %d of %s", count,
            axis, TEXT(&s->y->shape));
    s->y->shape.dim[axis] = count;
    s->y[1] = (sg_type){SG_INT64, s->y->shape};
    return NULL;
}

static sg_error *derive_softmax(const subject *s) {
    return expect_axis(s, s->attrs->softmax.axis);
}

static sg_error *derive_normalize(const subject *s) {
    return expect_axes(s, s->attrs->normalize.axes);
}

/* ---- Layers ---- */

/* The input is [B.., rows, any], with input 0's batch axes. */
static sg_error *expect_matrices(const subject *s, int input, int64_t rows, int64_t *columns) {
    sg_shape shape = *shape_of(s, 0);
    REQUIRE(shape.rank >= 2, "shape %s holds no matrices", TEXT(&shape));
    SG_TRY(expect_rank(s, input, shape.rank));
    shape.dim[shape.rank - 2] = rows;
    *columns = shape.dim[shape.rank - 1] = shape_of(s, input)->dim[shape.rank - 1];
    return expect(s, input, s->y->dtype, shape);
}

static sg_error *derive_matmul(const subject *s) {
    int64_t *columns = &s->y->shape.dim[sg_max(s->y->shape.rank - 1, 0)];
    return expect_matrices(s, 1, *columns, columns);
}

static sg_error *derive_attention(const subject *s) {
    int rank = s->y->shape.rank;
    REQUIRE(rank >= 2, "shape %s holds no matrices", TEXT(&s->y->shape));
    SG_TRY(expect_other_axes(s, 1, s->y->dtype, rank - 2));
    sg_type scores = *s->y;
    scores.shape.dim[rank - 1] = shape_of(s, 1)->dim[rank - 2];
    SG_TRY(expect_matrices(s, 2, scores.shape.dim[rank - 1], &s->y->shape.dim[rank - 1]));
    SG_TRY(check_expr(s, &s->attrs->attention.score, true, &scores));
    return check_expr(s, &s->attrs->attention.weight, true, &scores);
}

static sg_error *slide_window(const subject *s, const sg_window *window) {
    REQUIRE(window->rank >= 1 && window->rank <= SG_MAX_SPATIAL, "a window has one to three axes");
    SG_TRY(expect_rank(s, 0, window->rank + 2));
    for (int i = 0; i < window->rank; i++) {
        int64_t *size = &s->y->shape.dim[i + 2], begin = window->pad_begin[i], end = window->pad_end[i];
        REQUIRE(window->size[i] > 0 && window->stride[i] > 0 && window->dilation[i] > 0,
                "a window's size, stride and dilation must be positive");
        int64_t extent = sg_size_add(sg_size_mul(window->size[i] - 1, window->dilation[i]), 1);
        if (s->node->prim == SG_PRIM_DECONV) {
            int64_t full = sg_size_add(sg_size_mul(*size - 1, window->stride[i]), extent);
            bool fits = full >= 0 && !__builtin_sub_overflow(full, begin, size) &&
                        !__builtin_sub_overflow(*size, end, size) && *size >= 0;
            REQUIRE(fits, "the window gives no result along axis %d of %s", i + 2, TEXT(shape_of(s, 0)));
            continue;
        }
        int64_t padded = sg_size_add(*size, sg_size_add(begin, end));
        REQUIRE(padded >= 0, "the padding of axis %d is negative or too large", i + 2);
        REQUIRE(extent > 0 && extent <= padded, "the window is larger than axis %d of %s with its padding",
                i + 2, TEXT(shape_of(s, 0)));
        *size = (padded - extent) / window->stride[i] + 1;
    }
    return NULL;
}

static sg_error *derive_conv(const subject *s) {
    const sg_window *window = &s->attrs->conv.window;
    SG_TRY(slide_window(s, window));
    SG_TRY(expect_rank(s, 1, window->rank + 2));
    sg_shape weight = *shape_of(s, 1);
    int64_t groups = s->attrs->conv.groups, *channels = &s->y->shape.dim[1];
    REQUIRE(groups > 0 && *channels % groups == 0 && weight.dim[0] % groups == 0,
            "%" PRId64 " groups do not divide the channels", groups);
    if (s->node->prim == SG_PRIM_CONV) {
        weight.dim[1] = *channels / groups;
        *channels = weight.dim[0];
    } else {
        weight.dim[0] = *channels;
        *channels = sg_size_mul(weight.dim[1], groups);
    }
    for (int i = 0; i < window->rank; i++) weight.dim[i + 2] = window->size[i];
    return expect(s, 1, s->y->dtype, weight);
}

static sg_error *derive_pool(const subject *s) {
    const sg_window *window = &s->attrs->pool.window;
    SG_TRY(slide_window(s, window));
    for (int i = 0; i < window->rank; i++) REQUIRE(window->dilation[i] == 1, "the window is dilated");
    REQUIRE((unsigned)s->attrs->pool.kind <= SG_POOL_MEAN_PADDED, "there is no such pooling");
    return NULL;
}

static sg_error *check_images(const subject *s) {
    SG_TRY(expect_rank(s, 0, 4));
    REQUIRE(s->y->shape.rank == 4, "the result needs rank 4");
    s->y->shape.dim[0] = shape_of(s, 0)->dim[0];
    s->y->shape.dim[1] = shape_of(s, 0)->dim[1];
    REQUIRE(sg_shape_product(shape_of(s, 0), 2, 4) > 0 || sg_shape_product(&s->y->shape, 2, 4) == 0,
            "the images are empty");
    return NULL;
}

static sg_error *derive_roi_pool(const subject *s) {
    const sg_roi_attrs *roi = &s->attrs->roi;
    SG_TRY(check_images(s));
    SG_TRY(expect_rank(s, 1, 2));
    s->y->shape.dim[0] = shape_of(s, 1)->dim[0];
    REQUIRE((unsigned)roi->kind <= SG_ROI_ALIGN && roi->samples >= 0, "there is no such pooling");
    if (roi->groups[0] > 0) {
        int64_t bins = sg_size_mul(roi->groups[0], roi->groups[1]);
        REQUIRE(bins > 0 && s->y->shape.dim[1] % bins == 0, "the groups do not divide the channels");
        s->y->shape.dim[1] /= bins;
    }
    return expect(s, 1, s->y->dtype, SG_SHAPE(s->y->shape.dim[0], 5));
}

static sg_error *derive_rnn(const subject *s) {
    const sg_value *x = s->node->inputs;
    sg_rnn_cell cell = s->attrs->rnn.cell;
    REQUIRE((unsigned)cell <= SG_RNN_GRU, "there is no such cell");
    REQUIRE(x[SG_RNN_HIDDEN_WEIGHT] != SG_NO_VALUE, "the hidden weight is missing");
    SG_TRY(expect_rank(s, SG_RNN_X, 3));
    SG_TRY(expect_rank(s, SG_RNN_HIDDEN_WEIGHT, 2));
    sg_dtype dtype = s->y->dtype;
    const int64_t *dims = shape_of(s, SG_RNN_X)->dim, *weight = shape_of(s, SG_RNN_HIDDEN_WEIGHT)->dim;
    int64_t gates = sg_rnn_gate_count(cell), units = weight[0] / gates, terms = units * gates;
    bool projects = x[SG_RNN_PROJECTION] != SG_NO_VALUE;
    int64_t width = projects ? weight[1] : units;
    SG_TRY(expect(s, SG_RNN_HIDDEN_WEIGHT, dtype, SG_SHAPE(terms, width)));
    SG_TRY(expect(s, SG_RNN_HIDDEN_BIAS, dtype, SG_SHAPE(terms)));
    SG_TRY(expect(s, SG_RNN_FIRST_H, dtype, SG_SHAPE(dims[1], width)));
    if (x[SG_RNN_INPUT_WEIGHT] != SG_NO_VALUE || x[SG_RNN_INPUT_BIAS] != SG_NO_VALUE) {
        SG_TRY(expect(s, SG_RNN_INPUT_WEIGHT, dtype, SG_SHAPE(terms, dims[2])));
        SG_TRY(expect(s, SG_RNN_INPUT_BIAS, dtype, SG_SHAPE(terms)));
    } else {
        SG_TRY(expect(s, SG_RNN_X, dtype, SG_SHAPE(dims[0], dims[1], terms)));
    }
    if (x[SG_RNN_LENGTHS] != SG_NO_VALUE) SG_TRY(expect(s, SG_RNN_LENGTHS, SG_INT64, SG_SHAPE(dims[1])));
    s->y[0].shape.dim[2] = width;
    s->y[1] = (sg_type){dtype, SG_SHAPE(dims[1], width)};
    if (cell != SG_RNN_LSTM) {
        REQUIRE(!projects && x[SG_RNN_FIRST_C] == SG_NO_VALUE,
                "only an LSTM has a cell state or a projection");
        return NULL;
    }
    if (projects) SG_TRY(expect(s, SG_RNN_PROJECTION, dtype, SG_SHAPE(width, units)));
    s->y[2] = (sg_type){dtype, SG_SHAPE(dims[1], units)};
    return expect(s, SG_RNN_FIRST_C, dtype, s->y[2].shape);
}

static sg_error *derive_nms(const subject *s) {
    SG_TRY(expect_rank(s, 0, 3));
    const int64_t *dims = shape_of(s, 0)->dim;
    SG_TRY(expect(s, 0, s->y->dtype, SG_SHAPE(dims[0], dims[1], 4)));
    *s->y = (sg_type){SG_BOOL, SG_SHAPE(dims[0], dims[1])};
    SG_TRY(expect(s, 1, SG_BOOL, s->y->shape));
    return expect(s, 2, type_of(s, 2)->dtype, s->y->shape);
}

/* ---- Effects and control ---- */

static sg_error *derive_check(const subject *s) {
    REQUIRE(s->attrs->check.message, "there is no message");
    return expect(s, 0, SG_BOOL, *shape_of(s, 0));
}

static bool is_flag(const sg_type *type) {
    return type->dtype == SG_BOOL && sg_shape_count(&type->shape) == 1;
}

static sg_error *stack_rows(sg_type *type, int64_t rows) {
    REQUIRE(type->shape.rank < SG_MAX_RANK, "the stacked rows have too many axes");
    for (int i = type->shape.rank++; i > 0; i--) type->shape.dim[i] = type->shape.dim[i - 1];
    type->shape.dim[0] = rows;
    return NULL;
}

static sg_error *check_loop_inputs(const subject *s, const sg_ir *nested) {
    const sg_loop_attrs *loop = &s->attrs->loop;
    REQUIRE(nested->input_count == s->node->input_count, "a nested graph takes %d inputs, not %d",
            nested->input_count, s->node->input_count);
    for (int i = 0; i < nested->input_count; i++) {
        sg_type type = *sg_ir_type(nested, nested->inputs[i]);
        if (i >= loop->carried && i < loop->carried + loop->scanned)
            SG_TRY(stack_rows(&type, sg_max(loop->trips, shape_of(s, i)->rank ? shape_of(s, i)->dim[0] : 0)));
        SG_TRY(expect(s, i, type.dtype, type.shape));
    }
    return NULL;
}

static sg_error *derive_loop(const subject *s) {
    const sg_loop_attrs *loop = &s->attrs->loop;
    const sg_ir *body = loop->body, *condition = loop->condition;
    REQUIRE(body && loop->trips >= 0 && loop->carried >= 0 && loop->scanned >= 0 &&
                loop->scanned <= s->node->input_count - loop->carried && loop->carried <= body->output_count,
            "the counts of trips, states and scanned inputs do not fit");
    SG_TRY(check_loop_inputs(s, body));
    if (condition) {
        SG_TRY(check_loop_inputs(s, condition));
        REQUIRE(condition->output_count == 1 && is_flag(sg_ir_type(condition, condition->outputs[0])),
                "the condition must yield one bool");
    }
    for (int i = 0; i < body->output_count; i++) {
        s->y[i] = *sg_ir_type(body, body->outputs[i]);
        SG_TRY(i < loop->carried ? expect(s, i, s->y[i].dtype, s->y[i].shape)
                                 : stack_rows(&s->y[i], loop->trips));
    }
    return NULL;
}

static sg_error *derive_if(const subject *s) {
    const sg_ir *branches[] = {s->attrs->branch.then_branch, s->attrs->branch.else_branch};
    REQUIRE(is_flag(type_of(s, 0)), "the condition must be one bool");
    for (int k = 0; k < 2; k++) {
        const sg_ir *branch = branches[k];
        REQUIRE(branch && branch->input_count == s->node->input_count - 1 &&
                    branch->output_count == branches[0]->output_count,
                "the branches' inputs or outputs differ in number");
        for (int i = 0; i < branch->input_count; i++) {
            const sg_type *type = sg_ir_type(branch, branch->inputs[i]);
            SG_TRY(expect(s, i + 1, type->dtype, type->shape));
        }
        for (int i = 0; i < branch->output_count; i++) {
            const sg_type *type = sg_ir_type(branch, branch->outputs[i]);
            REQUIRE(k == 0 || (type->dtype == s->y[i].dtype && sg_shape_equal(&type->shape, &s->y[i].shape)),
                    "the branches' outputs %d differ in type", i);
            s->y[i] = *type;
        }
    }
    return NULL;
}

/* ---- The table ---- */

enum { ANY = -1 };
enum { SHAPE_GIVEN = 1, FLOATS_ONLY = 2, EPILOGUE = 4, MAY_LACK_INPUTS = 8 };

/* A rule finds the first result typed like the first input, or with the given shape. */
static const struct rule {
    const char *name;
    sg_error *(*derive)(const subject *s);
    int inputs;
    unsigned traits;
} rules[SG_PRIM_COUNT] = {
    [SG_PRIM_INPUT] = {"input", derive_source, 0, SHAPE_GIVEN},
    [SG_PRIM_CONSTANT] = {"constant", derive_source, 0, SHAPE_GIVEN},
    [SG_PRIM_IOTA] = {"iota", derive_source, 0, SHAPE_GIVEN},
    [SG_PRIM_MAP] = {"map", derive_map, 0, SHAPE_GIVEN},
    [SG_PRIM_RESHAPE] = {"reshape", derive_reshape, 1, SHAPE_GIVEN},
    [SG_PRIM_PERMUTE] = {"permute", derive_permute, 1},
    [SG_PRIM_BROADCAST] = {"broadcast", derive_broadcast, 1, SHAPE_GIVEN},
    [SG_PRIM_SLICE] = {"slice", derive_slice, 1, SHAPE_GIVEN},
    [SG_PRIM_PAD] = {"pad", derive_pad, 1, SHAPE_GIVEN},
    [SG_PRIM_CONCAT] = {"concat", derive_concat, ANY},
    [SG_PRIM_UPDATE] = {"update", derive_update, 2},
    [SG_PRIM_GATHER] = {"gather", derive_gather, 2},
    [SG_PRIM_SCATTER] = {"scatter", derive_scatter, 3},
    [SG_PRIM_REDUCE] = {"reduce", derive_reduce, 1, EPILOGUE},
    [SG_PRIM_ARG_REDUCE] = {"arg_reduce", derive_arg_reduce, 1},
    [SG_PRIM_SCAN] = {"scan", derive_scan, 1},
    [SG_PRIM_SORT] = {"sort", derive_sort, 1},
    [SG_PRIM_SOFTMAX] = {"softmax", derive_softmax, 1, FLOATS_ONLY},
    [SG_PRIM_NORMALIZE] = {"normalize", derive_normalize, 1, FLOATS_ONLY | EPILOGUE},
    [SG_PRIM_MATMUL] = {"matmul", derive_matmul, 2, EPILOGUE},
    [SG_PRIM_CONV] = {"conv", derive_conv, 2, FLOATS_ONLY | EPILOGUE},
    [SG_PRIM_DECONV] = {"deconv", derive_conv, 2, FLOATS_ONLY | EPILOGUE},
    [SG_PRIM_POOL] = {"pool", derive_pool, 1, EPILOGUE},
    [SG_PRIM_RESAMPLE] = {"resample", check_images, 1, SHAPE_GIVEN | FLOATS_ONLY},
    [SG_PRIM_ROI_POOL] = {"roi_pool", derive_roi_pool, 2, SHAPE_GIVEN | FLOATS_ONLY},
    [SG_PRIM_RNN] = {"rnn", derive_rnn, SG_RNN_INPUT_COUNT, FLOATS_ONLY},
    [SG_PRIM_ATTENTION] = {"attention", derive_attention, 3, FLOATS_ONLY},
    [SG_PRIM_NMS] = {"nms", derive_nms, 3, FLOATS_ONLY},
    [SG_PRIM_CHECK] = {"check", derive_check, 1},
    [SG_PRIM_LOOP] = {"loop", derive_loop, ANY, MAY_LACK_INPUTS},
    [SG_PRIM_IF] = {"if", derive_if, ANY},
};

const char *sg_prim_name(sg_prim prim) {
    return (unsigned)prim < SG_PRIM_COUNT ? rules[prim].name : "unknown";
}

bool sg_prim_takes_epilogue(sg_prim prim) {
    return rules[prim].traits & EPILOGUE;
}

int sg_node_own_inputs(const sg_node *node) {
    return rules[node->prim].inputs == ANY ? node->input_count : rules[node->prim].inputs;
}

int sg_node_result_count(const sg_node *node) {
    switch (node->prim) {
    case SG_PRIM_SORT: return 2;
    case SG_PRIM_RNN: return node->attrs.rnn.cell == SG_RNN_LSTM ? 3 : 2;
    case SG_PRIM_CHECK: return 0;
    case SG_PRIM_LOOP: return node->attrs.loop.body ? node->attrs.loop.body->output_count : 0;
    case SG_PRIM_IF: return node->attrs.branch.then_branch ? node->attrs.branch.then_branch->output_count : 0;
    default: return 1;
    }
}

static sg_error *check_inputs(const sg_node *node) {
    const struct rule *rule = &rules[node->prim];
    int own = sg_node_own_inputs(node);
    bool has_operands = node->expr.count || node->prim == SG_PRIM_ATTENTION;
    REQUIRE(node->operand_start == own &&
                (has_operands ? node->input_count >= own : node->input_count == own) &&
                (own || rule->inputs == 0 || rule->traits & MAY_LACK_INPUTS),
            "%d inputs are the wrong number", node->input_count);
    REQUIRE(!node->expr.count || node->prim == SG_PRIM_MAP || rule->traits & EPILOGUE,
            "it takes no epilogue");
    for (int i = 0; i < node->input_count; i++)
        REQUIRE(node->inputs[i] != SG_NO_VALUE || (node->prim == SG_PRIM_RNN && i > 0), "input %d is missing",
                i);
    return NULL;
}

/* Strides are products of the dimensions, so those must not overflow even in an empty tensor. */
static sg_error *check_type(sg_type *type) {
    if (!sg_dtype_is_numeric(type->dtype))
        return sg_fail(SG_ERR_UNSUPPORTED, "cannot compute with dtype %s", sg_dtype_name(type->dtype));
    int64_t bytes = (int64_t)sg_dtype_size(type->dtype);
    for (int i = 0; i < SG_MAX_RANK; i++) {
        if (i >= type->shape.rank) type->shape.dim[i] = 0;
        if (type->shape.dim[i]) bytes = sg_size_mul(bytes, type->shape.dim[i]);
    }
    REQUIRE(bytes >= 0, "shape %s is unknown or too large", TEXT(&type->shape));
    return NULL;
}

sg_error *sg_node_derive(const sg_ir *ir, const sg_node *node, sg_type *results) {
    const struct rule *rule = &rules[node->prim];
    subject s = {ir, node, &node->attrs, results};
    SG_TRY(check_inputs(node));
    if (rule->traits & SHAPE_GIVEN)
        REQUIRE(results->shape.rank >= 0 && results->shape.rank <= SG_MAX_RANK,
                "the rank is unknown or too high");
    else if (node->input_count)
        results->shape = *shape_of(&s, 0);
    if (node->input_count) results->dtype = type_of(&s, 0)->dtype;
    if (rule->traits & FLOATS_ONLY && !sg_dtype_is_float(results->dtype))
        return sg_fail(SG_ERR_UNSUPPORTED, "it is not defined for %s", sg_dtype_name(results->dtype));
    SG_TRY(rule->derive(&s));
    for (int i = 0; i < sg_node_result_count(node); i++) SG_TRY(check_type(&results[i]));
    return rule->traits & EPILOGUE ? check_expr(&s, &node->expr, true, results) : NULL;
}
