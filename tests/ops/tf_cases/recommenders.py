"""Look-ups among dense operators, as TensorFlow's and Keras's own layers write them."""

import keras
import numpy as np

from .table import given, graph, tf, w, x
from .tables import chain, export, find, insert, ints, mutable_table, size

layers = keras.layers
FILMS = ["Metropolis", "M", "Nosferatu", "Die Büchse der Pandora", "Faust"]
WATCHED = given([["M", "Faust", ""], ["Sunrise", "Metropolis", "Die Büchse der Pandora"]], "string")
KNOWN = given(FILMS[::-1], "string")
USERS = [1001, 7, 2**53 + 1]


def vocabulary(keys, dtype, buckets):
    pairs = tf.lookup.KeyValueTensorInitializer(keys, np.arange(len(keys)), dtype, tf.int64)
    return tf.lookup.StaticVocabularyTable(pairs, buckets)


def recommender(users, watched, user_vectors, film_vectors, hidden, scoring):
    user = tf.nn.embedding_lookup(user_vectors, vocabulary(USERS, tf.int64, 2).lookup(users))
    films = tf.nn.embedding_lookup(film_vectors, vocabulary(FILMS, tf.string, 3).lookup(watched))
    present = tf.cast(tf.not_equal(watched, ""), tf.float32)[..., None]
    history = tf.reduce_sum(films * present, 1) / tf.reduce_sum(present, 1)
    scores = tf.nn.softmax(tf.nn.relu(tf.concat([user, history], 1) @ hidden) @ scoring)
    best = tf.math.top_k(scores, 2)
    titles = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(tf.range(len(FILMS)), FILMS), "?")
    return best.values, titles.lookup(best.indices), tf.gather(FILMS, best.indices)


def layer(make, variable, **options):
    return graph(lambda a: make(**options)(a), variable)


def counted_twice(keys):
    """Each insert stores what was computed from the find before it."""
    table, counts = mutable_table("string", "int64"), []

    def count():
        counts.append(find(table, keys, tf.constant(0, "int64")) + 1)
        return insert(table, keys, counts[-1])

    last = chain(
        count,
        count,
        lambda: tf.raw_ops.LookupTableRemoveV2(table_handle=table, keys=keys),
        lambda: size(table),
    )
    return counts + last


def exported_and_summed(keys, values):
    """The find follows the insert of a later stage by control alone."""
    table, totals = mutable_table("int64", "float32"), mutable_table("int64", "float32")
    with tf.control_dependencies([insert(table, keys, values)]):
        all_keys, all_values = export(table, "int64", "float32")
    with tf.control_dependencies(
        [insert(totals, tf.reduce_sum(all_keys)[None], tf.reduce_sum(all_values)[None])]
    ):
        return find(totals, tf.constant([6, 7], "int64"), -1.0)


def moved_about(a, b):
    both = tf.concat([tf.transpose(a), tf.tile(b, [3, 1])], 1)
    chosen = tf.where(tf.equal(both, b[:, :1]), "same", both[::-1])
    return chosen, tf.equal(a[:, :1], b), tf.reshape(tf.stack([b, b]), [-1]), tf.fill([2], "filled")


CASES = [
    graph(recommender, ints(2**53 + 1, 12), WATCHED, w(5, 4), w(8, 4), w(8, 6), w(6, 5)),
    *(
        layer(layers.StringLookup, WATCHED, vocabulary=FILMS, num_oov_indices=n, mask_token="")
        for n in [1, 3]
    ),
    layer(layers.StringLookup, KNOWN, vocabulary=FILMS, num_oov_indices=0),
    layer(layers.StringLookup, WATCHED, vocabulary=FILMS, num_oov_indices=0).fails("OOV", '"Sunrise"'),
    layer(layers.StringLookup, ints(0, 2, 9), vocabulary=FILMS, invert=True),
    *(layer(layers.IntegerLookup, ints(7, -4, 1001, 8), vocabulary=USERS, num_oov_indices=n) for n in [1, 3]),
    *(layer(layers.Hashing, each, num_bins=11) for each in [WATCHED, x(2, 3, dtype="int64")]),
    graph(counted_twice, KNOWN),
    graph(exported_and_summed, ints(1, 2, 3), x(3)),
    graph(moved_about, WATCHED, given([["M", "x"]], "string")),
]
