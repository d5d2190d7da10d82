from .reference import in_float64
from .table import given, op, unknown, w, x

TABLE = {"input_dim": 5, "output_dim": 3}
HALF = {"dtype": "float16"}

CASES = [
    op("FullyConnected", x(3, 5), w(4, 5), w(4), num_hidden=4),
    op("FullyConnected", x(1, 37), w(19, 37), w(19), num_hidden=19),
    op("FullyConnected", x(2, 3, 2, 2), w(4, 12), num_hidden=4, no_bias=True),
    op("FullyConnected", x(2, 3, 5), w(4, 5), w(4), num_hidden=4, flatten=False),
    op("FullyConnected", x(2, 1, 3, 5), x(4, 5), x(4), num_hidden=4, flatten=False),
    op("FullyConnected", x(5), w(2, 5), w(2), num_hidden=2, flatten=False).oracle(lambda a, m, c: m @ a + c),
    op("FullyConnected", x(3), w(2, 1), w(2), num_hidden=2).oracle(lambda a, m, c: a[:, None] * m.T + c),
    op("FullyConnected", x(3, 5), w(4, 5), w(4, 1).unusual(), num_hidden=4).oracle(
        lambda a, m, c: a @ m.T + c.T
    ),
    op("FullyConnected", x(2, 3, dtype="float64"), w(2, 3, dtype="float64"), num_hidden=2, no_bias=True),
    op("FullyConnected", x(2, 8, **HALF), w(4, 8, **HALF), w(4, **HALF), num_hidden=4).oracle(
        in_float64(lambda a, m, c: a @ m.T + c)
    ),
    op("_npx_fully_connected", x(0, 3), w(2, 3), w(2), num_hidden=2)
    .numpy()
    .oracle(lambda a, m, c: a @ m.T + c),
    op("FullyConnected", x(None, 4, None), w(3, 20), unknown(), num_hidden=3).infers(
        (None, 3), inputs=[(None, 4, 5), (3, 20), (3,)]
    ),
    op(
        "elemwise_add",
        op("FullyConnected", unknown(), w(3, 7), num_hidden=3, no_bias=True, flatten=False),
        x(2, 5, 3),
    ).infers((2, 5, 3), inputs=[(2, 5, 7)]),
    op("elemwise_add", op("FullyConnected", unknown(), w(3, 7), w(3), num_hidden=3), x(2, 3)).infers(
        (2, 3), inputs=[(2, 7)]
    ),
    op("FullyConnected", x(2, 3, 2), w(4, 5), w(4), num_hidden=4).fails("FullyConnected", "6", "5"),
    op("FullyConnected", x(2, 5), w(4, 5), num_hidden=4).fails("3"),
    op("Embedding", x(2, 4, low=0, high=4.9), w(5, 3), **TABLE),
    op("Embedding", given([4, -1, 7, 0], "int32"), w(5, 3), **TABLE, sparse_grad=True),
    op("Embedding", x(2, 1, 2, dtype="int64", low=0, high=4), x(5, 3, **HALF), **TABLE, **HALF),
    op("Embedding", x(3, dtype="uint8", high=4), w(5, 3, dtype="int32"), **TABLE, dtype="int32"),
    op("_npx_embedding", given(2), w(5, 3), **TABLE).numpy().oracle(lambda _, table: table[2]),
    op("_contrib_SparseEmbedding", given([1, 4]), w(5, 3), **TABLE).oracle(lambda _, table: table[[1, 4]]),
    op("Embedding", given([4, 0]), w(5, 3), **TABLE).strict(),
    op("Embedding", given([5, 0]), w(5, 3), **TABLE).strict().fails("n2", "index is out of range"),
    op("Embedding", given([-1], "int32"), w(5, 3), **TABLE).strict().fails("from 0 to 4"),
    op("Embedding", x(7, dtype="int32"), unknown(), **TABLE, **HALF).infers(x(7, 3, **HALF)),
    op("elemwise_add", op("Embedding", x(2, 4).inferred(), w(5, 3), **TABLE), x(2, 4, 3)),
    op("FullyConnected", x(2, 0), w(3, 0), w(3), num_hidden=3).numpy().oracle(lambda a, m, c: a @ m.T + c),
    op("Embedding", x(0, 2), w(5, 3), **TABLE).strict().empty(0, 2, 3),
    op("_contrib_SparseEmbedding", given([1, 7]), w(5, 3), **TABLE).fails("from 0 to 4"),
]
