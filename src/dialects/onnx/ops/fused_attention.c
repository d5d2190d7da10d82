/* The forms of attention that ONNX Runtime's optimiser and model builder write. */
#include <math.h>

#include "dialects/onnx/ops/attention.h"
#include "ops/common/assemble.h"
#include "ops/common/indexing.h"
#include "ops/layers/quantize.h"

typedef struct {
    sg_onnx_outputs outputs;
    bool is_quantized, unidirectional, do_rotary, rotary_interleaved, past_present_share_buffer, causal;
    int64_t num_heads, kv_num_heads, local_window_size, smooth_softmax;
    double scale, softcap, mask_filter_value;
    sg_ints qkv_hidden_sizes;
} fused_attrs;

#define HEAD_ROWS SG_INT(fused_attrs, num_heads, SG_REQUIRED, SG_POSITIVE), SG_REAL(fused_attrs, scale, "0")
#define MASK_ROWS \
    HEAD_ROWS, SG_FLAG(fused_attrs, unidirectional, "0"), SG_REAL(fused_attrs, mask_filter_value, "-10000")

static sg_attention plain_attention(const sg_builder *b, const fused_attrs *a, sg_value q, sg_value bias) {
    return (sg_attention){sg_onnx_attention_scale(b, q, a->scale != 0 ? a->scale : NAN), a->softcap, bias,
                          SG_NO_VALUE};
}

/* bool [batch, 1, queries or 1, keys]. A vector holds each sequence's end, and may go on with their starts.
 */
static sg_value visible_keys(sg_builder *b, sg_value mask, int64_t batch, int64_t keys) {
    int rank = sg_rank_of(b, mask);
    if (rank == 2 || rank == 3) {
        mask = sg_less(b, sg_scalar_like(b, mask, 0), mask);
        return sg_insert_axis(b, rank == 2 ? sg_insert_axis(b, mask, 1) : mask, 1);
    }
    int64_t count = sg_count_of(b, mask);
    if (rank != 1 || (count != batch && count != 2 * batch))
        sg_builder_fail(b, SG_ERR_UNSUPPORTED, "a mask of this shape is not supported");
    sg_value bounds = sg_reshape(b, sg_cast(b, mask, SG_INT64), SG_SHAPE(count, 1, 1, 1)),
             key = sg_iota(b, SG_INT64, keys);
    sg_value visible = sg_less(b, key, sg_slice_axis(b, bounds, 0, 0, batch));
    return count == batch
               ? visible
               : sg_and(b, visible,
                        sg_binary(b, SG_FN_AT_MOST, sg_slice_axis(b, bounds, 0, batch, batch), key));
}

/* A masked key is not hidden outright: its score is lowered by the filter value. */
static sg_value attend_masked(sg_builder *b, const fused_attrs *a, const sg_value qkv[3], sg_value mask,
                              sg_value bias, int64_t past) {
    sg_attention how = plain_attention(b, a, qkv[0], bias);
    int64_t queries = sg_dim_of(b, qkv[0], 2), keys = sg_dim_of(b, qkv[1], 2);
    if (mask != SG_NO_VALUE) {
        sg_value visible = visible_keys(b, mask, sg_dim_of(b, qkv[0], 0), keys);
        how.bias = sg_onnx_plus(b,
                                sg_select(b, visible, sg_scalar(b, SG_FLOAT32, 0),
                                          sg_scalar(b, SG_FLOAT32, a->mask_filter_value)),
                                bias);
    }
    if (a->unidirectional && queries > 1)
        how.allowed = sg_key_window(b, queries, keys, sg_int64(b, past), -1, 0);
    return sg_merge_heads(b, sg_attend(b, qkv[0], qkv[1], qkv[2], how, NULL));
}

/* ---- Attention, with its projection, and QAttention ---- */

enum { INPUT, WEIGHTS, PROJECTION_BIAS, MASK_INDEX, PAST, SCORE_BIAS };
enum { INPUT_SCALE = 3, WEIGHT_SCALE, QUANTIZED_MASK, INPUT_ZERO, WEIGHT_ZERO, QUANTIZED_PAST };

static const sg_attr projected_schema[] = {MASK_ROWS,
                                           SG_INTS(fused_attrs, qkv_hidden_sizes, "()", SG_POSITIVE),
                                           SG_FLAG(fused_attrs, do_rotary, "0"),
                                           SG_FLAG(fused_attrs, past_present_share_buffer, "0"),
                                           SG_IGNORED(rotary_embedding_dim),
                                           {0}};

static void projected_infer(sg_infer *in, const void *attrs) {
    const fused_attrs *a = attrs;
    int past = a->is_quantized ? QUANTIZED_PAST : PAST;
    if (a->do_rotary || a->past_present_share_buffer)
        sg_refuse(in, "do_rotary and past_present_share_buffer are not supported");
    if (a->qkv_hidden_sizes.count && a->qkv_hidden_sizes.count != 3)
        sg_reject(in, "qkv_hidden_sizes needs three items");
    for (int i = 0; i < a->outputs.count; i++)
        sg_same_dtype(in, SG_IN(a->is_quantized ? PROJECTION_BIAS : INPUT), SG_OUT(i));
    sg_has_rank(in, SG_IN(INPUT), 3);
    sg_has_rank(in, SG_IN(WEIGHTS), 2);
    sg_same_dim(in, SG_IN(INPUT), 2, SG_IN(WEIGHTS), 0);
    sg_same_dims_except(in, SG_IN(INPUT), SG_OUT(0), SG_AXIS(2));
    if (a->qkv_hidden_sizes.count == 3)
        sg_has_dim(in, SG_OUT(0), 2, a->qkv_hidden_sizes.at[2]);
    else
        sg_dim_times(in, SG_IN(WEIGHTS), 1, SG_OUT(0), 2, 3);
    if (a->outputs.count < 2) return;
    sg_symbols *s = sg_symbols_of(in);
    sg_dim total = sg_dim_add(s, sg_get_dim(in, SG_IN(INPUT), 1),
                              sg_onnx_given(in, past) ? sg_get_dim(in, SG_IN(past), 3) : SG_DIM(0));
    sg_set_dims(in, SG_OUT(1),
                &SG_DIM_LIST(SG_DIM(2), sg_get_dim(in, SG_IN(INPUT), 0), SG_DIM(a->num_heads), total,
                             sg_dim_div(s, sg_get_dim(in, SG_OUT(0), 2), SG_DIM(a->num_heads))));
}

static sg_value project(sg_builder *b, const sg_call *call) {
    const sg_value *x = call->x;
    if (!((const fused_attrs *)call->attrs)->is_quantized) return sg_matmul(b, x[INPUT], x[WEIGHTS]);
    sg_value sums = sg_integer_matmul(b, sg_less_zero_point(b, x[INPUT], x[INPUT_ZERO]),
                                      sg_less_zero_point(b, x[WEIGHTS], x[WEIGHT_ZERO]));
    return sg_cast(b, sg_dequantize(b, sums, sg_mul(b, x[INPUT_SCALE], x[WEIGHT_SCALE]), SG_NO_VALUE),
                   call->y_types[0].dtype);
}

static void projected_lower(sg_builder *b, const sg_call *call) {
    const fused_attrs *a = call->attrs;
    sg_value all = sg_onnx_plus(b, project(b, call), call->x[PROJECTION_BIAS]),
             past = call->x[a->is_quantized ? QUANTIZED_PAST : PAST], qkv[3];
    /* It fails if a bias or a scale has added positions. */
    all = sg_broadcast(b, all,
                       SG_SHAPE(sg_dim_of(b, call->x[INPUT], 0), sg_dim_of(b, call->x[INPUT], 1),
                                sg_dim_of(b, call->x[WEIGHTS], 1)));
    for (int64_t i = 0, begin = 0; i < 3; i++) {
        int64_t width = sg_item_or(a->qkv_hidden_sizes, (int)i, sg_dim_of(b, all, 2) / 3);
        sg_value earlier =
            i && past != SG_NO_VALUE ? sg_drop_axis(b, sg_slice_axis(b, past, 0, i - 1, 1), 0) : SG_NO_VALUE;
        qkv[i] = sg_onnx_join_heads(b, earlier, sg_slice_axis(b, all, 2, begin, width), a->num_heads);
        begin += width;
    }
    call->y[0] = attend_masked(b, a, qkv, call->x[a->is_quantized ? QUANTIZED_MASK : MASK_INDEX],
                               a->is_quantized ? SG_NO_VALUE : call->x[SCORE_BIAS],
                               past == SG_NO_VALUE ? 0 : sg_dim_of(b, past, 3));
    if (call->output_count > 1) call->y[1] = sg_stack(b, qkv + 1, 2, 0);
}

/* ---- MultiHeadAttention ---- */

enum { Q, K, V, BIASES, KEY_MASK, HEAD_SCORE_BIAS, PAST_KEY, PAST_VALUE };

static const sg_attr heads_schema[] = {MASK_ROWS, {0}};

/* Without a value, the key or the query is [batch, length, heads, parts, size]. */
static int source_of(bool has_key, bool has_value, int part) {
    return has_value ? part : has_key ? (int)sg_min(part, K) : Q;
}

static void heads_infer(sg_infer *in, const void *attrs) {
    const fused_attrs *a = attrs;
    sg_onnx_heads parts[3];
    sg_float_only(in, SG_IN(Q));
    if (sg_onnx_given(in, BIASES)) sg_has_rank(in, SG_IN(BIASES), 1);
    for (int i = 0; i < a->outputs.count; i++) sg_same_dtype(in, SG_IN(Q), SG_OUT(i));
    for (int i = Q; i <= V; i++) {
        int source = source_of(sg_onnx_given(in, K), sg_onnx_given(in, V), i);
        if (!sg_onnx_given(in, source)) sg_reject(in, "a value needs a key");
        if (!sg_onnx_given(in, V) && (source == K || !sg_onnx_given(in, K))) {
            sg_has_shape(in, SG_IN(source),
                         SG_SHAPE(SG_UNKNOWN, SG_UNKNOWN, a->num_heads, 3 - source, SG_UNKNOWN));
            parts[i] = (sg_onnx_heads){sg_get_dim(in, SG_IN(source), 0), SG_DIM(a->num_heads),
                                       sg_get_dim(in, SG_IN(source), 1), sg_get_dim(in, SG_IN(source), 4)};
        } else {
            parts[i] = sg_onnx_heads_of(in, source, a->num_heads);
        }
    }
    sg_onnx_infer_cache(in, PAST_KEY, parts + 1);
    sg_set_dims(in, SG_OUT(0),
                &SG_DIM_LIST(parts[Q].batch, parts[Q].length,
                             sg_dim_mul(sg_symbols_of(in), parts[V].size, SG_DIM(a->num_heads))));
}

static void heads_lower(sg_builder *b, const sg_call *call) {
    const fused_attrs *a = call->attrs;
    const sg_value *x = call->x;
    sg_value qkv[3];
    int64_t begin = 0;
    for (int i = Q; i <= V; i++) {
        int source = source_of(x[K] != SG_NO_VALUE, x[V] != SG_NO_VALUE, i);
        sg_value part = x[source];
        if (sg_rank_of(b, part) == 5)
            part = sg_merge_heads(
                b, sg_swap_axes(b, sg_drop_axis(b, sg_slice_axis(b, part, 3, i - source, 1), 3), 1, 2));
        /* Keys and values that come in heads are a cache, which has its bias already. */
        if (x[BIASES] != SG_NO_VALUE && sg_rank_of(b, part) == 3)
            part = sg_add(b, part, sg_slice_axis(b, x[BIASES], 0, begin, sg_dim_of(b, part, 2)));
        qkv[i] = sg_onnx_join_heads(b, i == Q ? SG_NO_VALUE : x[PAST_KEY + i - K], part, a->num_heads);
        begin += a->num_heads * sg_dim_of(b, qkv[i], 3);
    }
    call->y[0] = attend_masked(b, a, qkv, x[KEY_MASK], x[HEAD_SCORE_BIAS],
                               x[PAST_KEY] == SG_NO_VALUE ? 0 : sg_dim_of(b, x[PAST_KEY], 2));
    for (int i = K; i < call->output_count && i <= V; i++) call->y[i] = qkv[i];
}

/* ---- GroupQueryAttention. Each sequence's new keys go behind its own valid ones in the cache. ---- */

enum { KEY_CACHE = 3, VALUE_CACHE, LAST_KEYS, TOTAL, COSINES, SINES, POSITIONS, GROUP_SCORE_BIAS, SINKS };

static const sg_attr groups_schema[] = {HEAD_ROWS,
                                        SG_INT(fused_attrs, kv_num_heads, SG_REQUIRED, SG_POSITIVE),
                                        SG_REAL(fused_attrs, softcap, "0"),
                                        SG_INT(fused_attrs, local_window_size, "-1"),
                                        SG_FLAG(fused_attrs, do_rotary, "0"),
                                        SG_FLAG(fused_attrs, rotary_interleaved, "0"),
                                        SG_FLAG(fused_attrs, causal, "1"),
                                        SG_INT(fused_attrs, smooth_softmax, "0"),
                                        SG_IGNORED(qk_output),
                                        {0}};

static void groups_infer(sg_infer *in, const void *attrs) {
    const fused_attrs *a = attrs;
    sg_symbols *s = sg_symbols_of(in);
    for (int i = K; i <= KEY_CACHE; i += 2)
        if (sg_onnx_given(in, i) != sg_onnx_given(in, i + 1)) sg_reject(in, "keys and values come together");
    if (a->do_rotary && !(sg_onnx_given(in, COSINES) && sg_onnx_given(in, SINES)))
        sg_reject(in, "do_rotary needs cos_cache and sin_cache");
    sg_float_only(in, SG_IN(Q));
    sg_onnx_dtype_of_inputs(in, Q, LAST_KEYS);
    sg_has_rank(in, SG_IN(Q), 3);
    sg_onnx_heads q =
        sg_onnx_heads_of(in, Q, a->num_heads + (sg_onnx_given(in, K) ? 0 : 2 * a->kv_num_heads));
    sg_set_dims(in, SG_OUT(0), &SG_DIM_LIST(q.batch, q.length, sg_dim_mul(s, q.size, SG_DIM(a->num_heads))));
    sg_dim capacity = sg_onnx_size(in, TOTAL, 0);
    if (sg_onnx_given(in, KEY_CACHE)) capacity = sg_dim_max(s, capacity, sg_get_dim(in, SG_IN(KEY_CACHE), 2));
    for (int i = K; i <= V; i++) {
        sg_set_dims(in, SG_IN(i),
                    &SG_DIM_LIST(q.batch, q.length, sg_dim_mul(s, q.size, SG_DIM(a->kv_num_heads))));
        sg_set_dims(in, SG_IN(KEY_CACHE + i - K),
                    &SG_DIM_LIST(q.batch, SG_DIM(a->kv_num_heads), SG_UNKNOWN_DIM, q.size));
        sg_set_dims(in, SG_OUT(i), &SG_DIM_LIST(q.batch, SG_DIM(a->kv_num_heads), capacity, q.size));
        sg_same_dtype(in, SG_OUT(0), SG_OUT(i));
    }
}

/* What lies behind the new positions is zero. */
static sg_value updated_cache(sg_builder *b, sg_value past, sg_value fresh, sg_value first,
                              const sg_type *type) {
    sg_value cache = sg_full(b, type->dtype, type->shape, 0);
    sg_slice_attrs corner = sg_whole_slice();
    if (past != SG_NO_VALUE)
        cache = sg_select(b, sg_less(b, sg_iota_like(b, cache, 2), first), sg_update(b, cache, &corner, past),
                          cache);
    return sg_scatter(b, cache, sg_add(b, first, sg_iota_like(b, fresh, 2)), fresh, 2);
}

/* A sink is one more key, whose score is fixed and whose value is zero. */
static void add_sink(sg_builder *b, sg_value sinks, sg_value qkv[3], sg_attention *how) {
    const int64_t none[4] = {0}, one_key[] = {0, 0, 1, 0}, one_score[] = {0, 0, 0, 1};
    for (int i = K; i <= V; i++) qkv[i] = sg_pad(b, qkv[i], none, one_key, 0);
    how->allowed = sg_pad(b, how->allowed, none, one_score, 1);
    if (how->bias != SG_NO_VALUE) how->bias = sg_pad(b, how->bias, none, one_score, 0);
    if (sinks == SG_NO_VALUE) return;
    int64_t keys = sg_dim_of(b, qkv[K], 2);
    sg_value is_sink = sg_equal(b, sg_iota(b, SG_INT64, keys), sg_int64(b, keys - 1));
    how->bias = sg_onnx_plus(
        b, sg_select(b, is_sink, sg_along_axis(b, sinks, qkv[Q], 1), sg_scalar_like(b, sinks, 0)), how->bias);
}

static void split_groups(sg_builder *b, const sg_call *call, sg_value first, sg_value qkv[3]) {
    const fused_attrs *a = call->attrs;
    const sg_value *x = call->x;
    for (int64_t i = Q, begin = 0; i <= V; i++) {
        int64_t heads = i == Q ? a->num_heads : a->kv_num_heads;
        if (x[K] != SG_NO_VALUE)
            qkv[i] = sg_split_heads(b, x[i], heads);
        else
            qkv[i] = sg_slice_axis(b, sg_split_heads(b, x[Q], a->num_heads + 2 * a->kv_num_heads), 1, begin,
                                   heads);
        begin += heads;
    }
    if (!a->do_rotary) return;
    sg_shape rows = SG_SHAPE(sg_dim_of(b, x[Q], 0), sg_dim_of(b, x[Q], 1));
    sg_value positions = x[POSITIONS] != SG_NO_VALUE
                             ? sg_cast(b, x[POSITIONS], SG_INT64)
                             : sg_reshape(b, sg_add(b, first, sg_iota_like(b, qkv[Q], 2)), rows);
    for (int i = Q; i <= K; i++)
        qkv[i] = sg_onnx_rotate_at(b, qkv[i], x[COSINES], x[SINES], positions, a->rotary_interleaved);
}

static void groups_lower(sg_builder *b, const sg_call *call) {
    const fused_attrs *a = call->attrs;
    const sg_value *x = call->x;
    int64_t queries = sg_dim_of(b, x[Q], 1), keys = call->y_types[K].shape.dim[2];
    sg_value counts =
        sg_add(b, sg_reshape(b, sg_cast(b, x[LAST_KEYS], SG_INT64), SG_SHAPE(sg_dim_of(b, x[Q], 0), 1, 1, 1)),
               sg_int64(b, 1));
    bool is_prompt = sg_onnx_call_scalar(call, TOTAL, 0) == queries;
    sg_check_between(b, counts, is_prompt ? 0 : queries, keys, "a length in seqlens_k, plus 1,");
    sg_value first = is_prompt ? sg_full(b, SG_INT64, sg_shape_of(b, counts), 0)
                               : sg_sub(b, counts, sg_int64(b, queries)),
             qkv[3];
    split_groups(b, call, first, qkv);
    for (int i = K; i <= V; i++)
        call->y[i] = qkv[i] = updated_cache(b, x[KEY_CACHE + i - K], qkv[i], first, &call->y_types[i]);
    sg_attention how = plain_attention(b, a, qkv[Q], x[GROUP_SCORE_BIAS]);
    if (how.bias != SG_NO_VALUE)
        how.bias = sg_pad(b, how.bias, (int64_t[SG_MAX_RANK]){0},
                          (int64_t[SG_MAX_RANK]){0, 0, 0, sg_max(keys - sg_dim_of(b, how.bias, 3), 0)}, 0);
    how.allowed =
        sg_and(b, sg_less(b, sg_iota(b, SG_INT64, keys), counts),
               sg_key_window(b, queries, keys, first,
                             a->local_window_size > 0 ? a->local_window_size - 1 : -1, a->causal ? 0 : -1));
    how.zeroes_empty = is_prompt;
    if (x[SINKS] != SG_NO_VALUE || a->smooth_softmax == 1) add_sink(b, x[SINKS], qkv, &how);
    call->y[0] = sg_merge_heads(b, sg_attend(b, qkv[Q], qkv[K], qkv[V], how, NULL));
}

#define LISTED(most) .output_count = (most), .signature = sg_onnx_listed_outputs
#define PROJECTED \
    SG_ATTRS(fused_attrs, projected_schema), LISTED(2), \
        .infer = projected_infer, .lower = projected_lower, \
        .differences = "No do_rotary, shared buffer or mask of four axes."

const sg_op sg_onnx_fused_attention_ops[] = {
    {"com.microsoft.Attention", PROJECTED,
     .slots = SG_SLOTS({"input"}, {"weights"}, OPTIONAL("bias"), OPTIONAL("mask_index"), OPTIONAL("past"),
                       OPTIONAL("attention_bias"))},
    {"com.microsoft.QAttention", PROJECTED, .preset = &(const fused_attrs){.is_quantized = true},
     .slots =
         SG_SLOTS({"input"}, {"weight"}, {"bias"}, {"input_scale"}, {"weight_scale"}, OPTIONAL("mask_index"),
                  OPTIONAL("input_zero_point"), OPTIONAL("weight_zero_point"), OPTIONAL("past"))},
    {"com.microsoft.MultiHeadAttention", SG_ATTRS(fused_attrs, heads_schema),
     .slots = SG_SLOTS({"query"}, OPTIONAL("key"), OPTIONAL("value"), OPTIONAL("bias"),
                       OPTIONAL("key_padding_mask"), OPTIONAL("attention_bias"), OPTIONAL("past_key"),
                       OPTIONAL("past_value")),
     LISTED(3), .infer = heads_infer, .lower = heads_lower,
     .differences = "No shared buffer, and no output of the scores."},
    {"com.microsoft.GroupQueryAttention", SG_ATTRS(fused_attrs, groups_schema),
     .slots = SG_SLOTS({"query"}, OPTIONAL("key"), OPTIONAL("value"), OPTIONAL("past_key"),
                       OPTIONAL("past_value"), {"seqlens_k"}, DECIDING("total_sequence_length"),
                       OPTIONAL("cos_cache"), OPTIONAL("sin_cache"), OPTIONAL("position_ids"),
                       OPTIONAL("attention_bias"), OPTIONAL("head_sink")),
     .output_count = 3, .infer = groups_infer, .lower = groups_lower,
     .differences =
         "No quantised or sliding cache, no normalisation of queries and keys, and no output of the scores."},
    {0},
};
