from .table import given, op, unknown, x

PREFIX = "_contrib_interleaved_matmul_"
PROJECTION = x(5, 2, 24)
SCORES = op(PREFIX + "selfatt_qk", PROJECTION, heads=2)
LENGTHS = op("broadcast_axis", given([[5], [5], [3], [3]], "int32"), axis=1, size=5)

CASES = [
    SCORES,
    op(PREFIX + "selfatt_qk", x(3, 1, 9), heads=1),
    op(PREFIX + "selfatt_valatt", PROJECTION, x(4, 5, 5).inferred(), heads=2),
    op(PREFIX + "selfatt_valatt", PROJECTION, op("softmax", SCORES), heads=2),
    op(PREFIX + "selfatt_valatt", PROJECTION, op("softmax", SCORES, LENGTHS, use_length=True), heads=2),
    op(PREFIX + "encdec_qk", x(3, 2, 6), x(4, 2, 12), heads=3),
    op(PREFIX + "encdec_valatt", x(4, 2, 12), x(6, 3, 4), heads=3),
    op(PREFIX + "encdec_qk", x(3, 2, 6), unknown(), heads=3).infers(
        (6, 3, None), inputs=[(3, 2, 6), (None, 2, 12)]
    ),
    op(PREFIX + "selfatt_qk", x(3, 1, 9), heads=2).fails("width of 9"),
    op("_contrib_div_sqrt_dim", x(2, 3, 5)),
    op("_contrib_div_sqrt_dim", x(2, 3, dtype="float16")),
    op("_contrib_arange_like", x(2, 3)),
    op("_contrib_arange_like", x(2, 5), axis=-1, start=1.5, step=-0.25, ctx="cpu(0)"),
    op("_contrib_arange_like", x(7, 1, dtype="int32"), axis=0, start=3, step=2, repeat=2),
    op("_npx_arange_like", x(2, 3, dtype="float16"), axis=1).numpy(),
    op(PREFIX + "selfatt_qk", x(0, 2, 6), heads=2).empty(4, 0, 0),
    op("_contrib_div_sqrt_dim", x(2, 0)).empty(2, 0),
]
