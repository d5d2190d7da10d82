"""A case runs several times on one model, so each leaves its table as it would find it."""

from functools import partial

from .table import given, graph, tf, x

ops = tf.raw_ops
KEYS = {
    "int32": [0, -1, 7, 2**31 - 1],
    "int64": [0, -(2**63), 2**53 + 1, 2**53],
    "string": ["", "a", "a\0", "more than sixteen bytes"],
}
ABSENT = {"int32": 3, "int64": 2**53 + 2, "string": "b"}
VALUES = {
    "int32": [4, 3, 2, 1],
    "int64": [2**62 + 1, 0, -2, 9],
    "float32": [0.5, -1, 3e30, 0],
    "float64": [0.1, 2, -3, 1e300],
    "bool": [True, True, False, True],
    "string": ["zero", "", "two words", "é"],
}
DEFAULT = {"string": "?", "bool": False}


def initialiser(operation):
    tf.compat.v1.add_to_collection(tf.compat.v1.GraphKeys.TABLE_INITIALIZERS, operation)


def default_of(dtype, shape=()):
    return tf.constant(DEFAULT.get(dtype, -1), dtype, shape)


def queries(dtype):
    return given([[KEYS[dtype][2], ABSENT[dtype], KEYS[dtype][0]], KEYS[dtype][1:]], dtype)


def find(table, keys, default):
    return ops.LookupTableFindV2(table_handle=table, keys=keys, default_value=default, name="find")


def insert(table, keys, values):
    return ops.LookupTableInsertV2(table_handle=table, keys=keys, values=values, name="insert")


def load(table, keys, values):
    return ops.LookupTableImportV2(table_handle=table, keys=keys, values=values, name="load")


def size(table):
    return ops.LookupTableSizeV2(table_handle=table)


def export(table, key, value):
    return list(ops.LookupTableExportV2(table_handle=table, Tkeys=key, Tvalues=value))


def chain(*steps):
    """Each step follows the one before by control edges alone. Returns the tensors that they yield."""
    tensors, last = [], []
    for step in steps:
        with tf.control_dependencies(last):
            last = tf.nest.flatten(step())
        tensors += [each for each in last if tf.is_tensor(each)]
    return tensors


# ---- Static tables ----


def static_table(key, value, keys=None, values=None, fill=ops.InitializeTableV2, **options):
    table = ops.HashTableV2(key_dtype=key, value_dtype=value, name="words", **options)
    keys, values = tf.constant(keys or KEYS[key], key), tf.constant(values or VALUES[value], value)
    if fill:
        initialiser(fill(table_handle=table, keys=keys, values=values))
    return table


def static_find(key, value, **options):
    return graph(lambda q: find(static_table(key, value, **options), q, default_of(value)), queries(key))


def letters(**options):
    options = {"keys": ["a", "b"], "values": [1, 2], **options}
    return graph(
        lambda q: find(static_table("string", "int64", **options), q, default_of("int64")),
        given(["b", "z"], "string"),
    )


def filled_under_another_node(q):
    static_table("string", "int64", shared_name="vocabulary")
    twin = ops.HashTableV2(key_dtype="string", value_dtype="int64", shared_name="vocabulary")
    stranger = static_table(
        "string", "int64", values=[5, 6, 7, 8], shared_name="vocabulary", container="other"
    )
    return [find(tf.identity(each), q, default_of("int64")) for each in (twin, stranger)]


def filled_by_computation(q):
    table = ops.HashTableV2(key_dtype="string", value_dtype="int64")
    numbers = tf.constant([10, 20, 30], "int64")
    initialiser(load(table, tf.as_string(numbers), tf.identity(numbers)))
    return find(table, q, default_of("int64"))


def filled_in_the_run(keys, values, q):
    table = ops.HashTableV2(key_dtype="int64", value_dtype="float32")
    return chain(lambda: load(table, keys, values), lambda: find(table, q, -1.0), lambda: size(table))


def filled_twice(second, q):
    table = static_table("string", "int64", keys=["a", "b"], values=[1, 2])
    again = partial(load, table, tf.constant(second), tf.constant([1, 2, 3][: len(second)], "int64"))
    return chain(again, lambda: find(table, q, default_of("int64")))


def first_versions(q):
    table = ops.HashTable(key_dtype="int64", value_dtype="int64")
    numbers = tf.constant([1, 2], "int64")
    initialiser(ops.InitializeTable(table_handle=table, keys=numbers, values=tf.constant([2, 1], "int64")))
    vectors = ops.MutableHashTableOfTensors(key_dtype="int64", value_dtype="float32", value_shape=[1])
    scalars = ops.MutableHashTable(key_dtype="int64", value_dtype="float32")
    return chain(
        lambda: ops.LookupTableFind(table_handle=table, keys=q, default_value=default_of("int64")),
        lambda: ops.LookupTableImport(table_handle=scalars, keys=tf.constant([5], "int64"), values=[0.5]),
        lambda: ops.LookupTableInsert(table_handle=vectors, keys=numbers, values=[[1.0], [2.0]]),
        lambda: ops.LookupTableSize(table_handle=vectors),
        lambda: list(ops.LookupTableExport(table_handle=scalars, Tkeys="int64", Tvalues="float32")),
    )


# ---- Mutable tables ----


def mutable_table(key, value, shape=None):
    if shape is None:
        return ops.MutableHashTableV2(key_dtype=key, value_dtype=value, name="cache")
    return ops.MutableHashTableOfTensorsV2(key_dtype=key, value_dtype=value, value_shape=shape, name="cache")


def dense_table(key, value, shape=None, reserved=None):
    empty, deleted = reserved or (["empty", "deleted"] if key == "string" else [-5, -6])
    return ops.MutableDenseHashTableV2(
        empty_key=tf.constant(empty, key),
        deleted_key=tf.constant(deleted, key),
        value_dtype=value,
        value_shape=shape or [],
        initial_num_buckets=16,
        name="cache",
    )


def insert_then_find(keys, values, q, shape=None, make=mutable_table):
    def build(keys, values, q):
        table = make(keys.dtype.name, values.dtype.name, shape)
        default = default_of(values.dtype.name, shape or ())
        return chain(
            lambda: insert(table, keys, values), lambda: find(table, q, default), lambda: size(table)
        )

    return graph(build, keys, values, q)


def each_type(key, value, **options):
    q = given(queries(key).values.ravel(), key)
    return insert_then_find(given(KEYS[key], key), given(VALUES[value], value), q, **options)


def life_of_a_key(make, keys, first, second):
    """Two identical finds and sizes stand on either side of each change."""
    table, default = make(keys.dtype.name, first.dtype.name), default_of(first.dtype.name)
    looks = [lambda: find(table, keys, default), lambda: size(table)]
    return chain(
        *looks,
        lambda: insert(table, keys, first),
        *looks,
        lambda: insert(table, keys, second),
        *looks,
        lambda: ops.LookupTableRemoveV2(table_handle=table, keys=keys),
        *looks,
    )


def ordered_through_others(keys, values):
    """The find waits for the insert only through a NoOp, a constant and a node whose result nothing reads."""
    table = mutable_table("int64", "float32")
    return chain(
        lambda: insert(table, keys, values),
        tf.no_op,
        lambda: tf.constant(1.0).op,
        lambda: tf.identity(values).op,
        lambda: find(table, keys, -1.0),
    )


def ordered_through_the_handle(keys, values):
    table = mutable_table("int64", "float32")
    with tf.control_dependencies([insert(table, keys, values)]):
        handle = tf.identity(table)
    return find(handle, keys, -1.0)


def import_replaces(keys, values):
    table = mutable_table("int64", "float32")
    only = partial(load, table, tf.constant([2, 8], "int64"), [0.25, 0.75])
    return chain(
        lambda: insert(table, keys, values), only, lambda: find(table, keys, -1.0), lambda: size(table)
    )


def imported_at_load(q):
    table = mutable_table("int64", "float32", [2])
    initialiser(load(table, tf.constant([1, 2], "int64"), [[1.0, 2.0], [3.0, 4.0]]))
    return find(table, q, [0.0, 0.0])


def with_defaults(make, q, defaults):
    return find(make(), q, defaults)


def copied_by_export(make, keys, values):
    """TensorFlow's order of rows is its own, so they are looked up in a copy. The original is emptied first,
    unless it is dense: TensorFlow exports those buckets without copying them."""
    key, value = keys.dtype.name, values.dtype.name
    shape = [2] if values.shape.rank == 2 else None
    table, copy, rows = make(key, value, shape), make(key, value, shape), []
    return chain(
        lambda: insert(table, keys, values),
        lambda: rows.extend(export(table, key, value)) or rows[0].op,
        lambda: (
            ops.LookupTableRemoveV2(table_handle=table, keys=keys) if make is mutable_table else tf.no_op()
        ),
        lambda: load(copy, *rows),
        lambda: find(copy, keys, default_of(value, shape or ())),
        lambda: [size(table), size(copy)],
    )


def exported_in_order(keys, values):
    order = sorted(range(len(keys)), key=lambda i: keys[i])
    return keys[order], values[order]


def exported(keys, values, shape=None):
    def build(keys, values):
        table = mutable_table(keys.dtype.name, values.dtype.name, shape)
        return chain(lambda: insert(table, keys, values), lambda: export(table, keys.dtype, values.dtype))

    return graph(build, keys, values)


def ints(*values):
    return given(list(values), "int64")


STRINGS = given(KEYS["string"], "string")
PAIRS = given([[1, 2], [3, 4], [5, 6]])
STATIC_TYPES = [("int32", "int32"), ("int32", "string"), ("int64", "float32"), ("int64", "float64")]
STATIC_TYPES += [("int64", "string"), *(("string", value) for value in VALUES)]
MUTABLE_TYPES = [("int32", "float32"), ("int64", "int64"), ("int64", "string"), ("string", "bool")]
DENSE_TYPES = [("int32", "int32"), ("int64", "float64"), ("string", "float32")]

CASES = [
    letters(),
    letters(fill=None).fails("the table 'words' was never initialised"),
    letters(fill=ops.LookupTableImportV2),
    letters(use_node_name_sharing=True),
    letters(keys=["a", "b", "a"], values=[1, 2, 1]),
    letters(keys=["a", "b", "a"], values=[1, 2, 3]).fails("words", '"a"'),
    *(static_find(key, value) for key, value in STATIC_TYPES),
    *(
        graph(
            lambda q: find(static_table("int64", "int64"), q, default_of("int64")), x(*shape, dtype="int64")
        )
        for shape in [(), (0, 2), (3, 50)]
    ),
    graph(lambda: size(static_table("string", "int32"))),
    graph(lambda: export(static_table("string", "int32", ["a"], [4]), "string", "int32")),
    graph(lambda q: find(static_table("int64", "int64"), q, default_of("int64")), x(2, dtype="int32")).fails(
        "find", "int32", "int64"
    ),
    graph(
        lambda k, v: chain(lambda: insert(static_table("int64", "float32"), k, v), lambda: tf.identity(v)),
        ints(1),
        x(1),
    ).fails("insert", "words"),
    graph(filled_under_another_node, queries("string")),
    graph(filled_by_computation, given(["20", "2"], "string")),
    graph(filled_in_the_run, ints(1, 2), x(2), ints(2, 3)),
    graph(partial(filled_twice, ["a", "b"]), given(["b"], "string")),
    graph(partial(filled_twice, ["a", "b", "c"]), given(["b"], "string")).fails("words", "already"),
    graph(first_versions, ints(2, 3)),
    insert_then_find(ints(1, 2, 3), PAIRS, ints(2, 9), [2]),
    insert_then_find(ints(1, 2, 3), given([1, 2]), ints(2, 9)).fails("'insert'", "(3,)", "(2,)"),
    insert_then_find(ints(1, 2, 3), x(3, 3), ints(2, 9), [2]).fails("'insert'", "(3, 3)", "(3, 2)"),
    insert_then_find(ints(1, 2, 1), given([1, 2, 3]), ints(1)),
    insert_then_find(x(2, 3, dtype="int64"), x(2, 3).inferred(), x(4, 1, dtype="int64")),
    insert_then_find(x(2, 3, dtype="int64").inferred(), x(2, 3, 5), x(dtype="int64"), [5]),
    insert_then_find(x(0, dtype="int64"), x(0), ints(1)),
    insert_then_find(x(300, dtype="int64", high=400), x(300), x(200, dtype="int64", high=400)),
    insert_then_find(ints(1, 2), x(2, 3, dtype="string"), ints(2, 0, 1), [3]),
    *(each_type(key, value) for key, value in MUTABLE_TYPES),
    *(each_type(key, value, make=dense_table) for key, value in DENSE_TYPES),
    insert_then_find(ints(1, 2, 3), PAIRS, ints(2, 9), [2], dense_table),
    insert_then_find(ints(1, -5), x(2), ints(1), make=dense_table).fails("cache", "empty_key"),
    insert_then_find(ints(1), x(1), ints(-6), make=dense_table).fails("cache", "deleted_key"),
    insert_then_find(
        ints([1, 2], [2, 1], [0, 7]),
        x(3),
        ints([2, 1], [1, 1], [0, 7]),
        make=partial(dense_table, reserved=[[0, 0], [0, 1]]),
    ),
    insert_then_find(
        given([["a", "bc"], ["ab", "c"], ["", "x"]], "string"),
        x(3),
        given([["ab", "c"], ["abc", ""], ["", "x"]], "string"),
        make=partial(dense_table, reserved=[["", ""], ["", "-"]]),
    ),
    *(
        graph(partial(life_of_a_key, make), ints(0, 4, 9), x(3), x(3))
        for make in [mutable_table, dense_table]
    ),
    graph(partial(life_of_a_key, mutable_table), STRINGS, x(4), x(4)),
    graph(
        partial(life_of_a_key, mutable_table), ints(1, 2), x(2, dtype="string"), given(["p", "q"], "string")
    ),
    graph(ordered_through_others, ints(1, 2), x(2)),
    graph(ordered_through_the_handle, ints(1, 2), x(2)),
    graph(import_replaces, ints(1, 2), x(2)),
    graph(imported_at_load, ints(2, 3)),
    *(
        graph(partial(with_defaults, make), ints(7, 5), defaults.unusual())
        for make, defaults in [
            (partial(mutable_table, "int64", "float32"), x(2)),
            (partial(mutable_table, "int64", "float32", [3]), x(2, 3)),
            (partial(static_table, "int64", "float32"), x(2)),
        ]
    ),
    graph(partial(with_defaults, partial(mutable_table, "int64", "float32", [3])), ints(7), x(2)).fails(
        "'find'", "(2,)", "(3,)"
    ),
    *(graph(partial(copied_by_export, make), STRINGS, x(4)) for make in [mutable_table, dense_table]),
    *(graph(partial(copied_by_export, make), ints(0, 3, 5), PAIRS) for make in [mutable_table, dense_table]),
    graph(
        partial(copied_by_export, partial(dense_table, reserved=[["", ""], ["", "-"]])),
        given([["a", ""], ["", "twelve bytes"]], "string"),
        x(2),
    ),
    exported(x(0, dtype="int64"), x(0, 2), [2]),
    exported(ints(5, -3, 0), x(3, dtype="string")).oracle(exported_in_order),
    exported(given(["b", "ab", "", "a"], "string"), x(4, 2), [2]).oracle(exported_in_order),
]
