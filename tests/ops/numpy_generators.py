"""Random, valid cases for NumPy mode, as in generators.py. NumPy decides where it has the same function."""

import numpy as np
from cases.table import op, x


def sizes(random, rank):
    """With many ones and some zeros, since those are what the rules treat apart."""
    return tuple(random.choice([0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4]) for _ in range(rank))


def broadcastable(random, shape):
    kept = shape[random.randint(0, len(shape)) :]
    return tuple(1 if random.random() < 0.3 else size for size in kept)


def like_numpy(function, name, *shapes, **attrs):
    return op(name, *(x(*shape) for shape in shapes), **attrs).numpy().oracle(function)


def einsums(random):
    size_of = dict(zip("abcD", sizes(random, 4), strict=True))
    batch = sizes(random, random.choice([0, 0, 1, 2]))
    terms, shapes = [], []
    for _ in range(random.randint(1, 4)):
        letters = random.choices("abcD", k=random.randint(0, 3))
        at = random.randint(0, len(letters))
        shape = [size_of[letter] for letter in letters]
        shapes.append((*shape[:at], *broadcastable(random, batch), *shape[at:]))
        terms.append("".join([*letters[:at], "..." if batch else "", *letters[at:]]))
    subscripts = ",".join(terms)
    if random.random() < 0.7:
        used = sorted(set(subscripts) & set(size_of))
        result = random.sample(used, random.randint(0, len(used))) + (["..."] if batch else [])
        subscripts += "->" + "".join(random.sample(result, len(result)))

    def compute(*arrays):
        return np.einsum(subscripts, *(array.astype("float64") for array in arrays)).astype("float32")

    return like_numpy(compute, "_npi_einsum", *shapes, subscripts=subscripts)


def numpy_products(random):
    batch, (rows, inner, columns) = sizes(random, 2), sizes(random, 3)
    left = random.choice([(inner,), (*broadcastable(random, batch), rows, inner)])
    right = random.choice([(inner,), (*broadcastable(random, batch), inner, columns)])
    function, name = random.choice([(np.matmul, "_npi_matmul"), (np.dot, "_np_dot")])
    return like_numpy(function, name, left, right)


def stackings(random):
    name = random.choice(["dstack", "hstack", "vstack", "column_stack"])
    join = getattr(np, name)
    while True:
        shapes = [random.choices([1, 1, 2], k=random.randint(0, 4)) for _ in range(random.randint(1, 3))]
        try:
            join([np.zeros(shape) for shape in shapes])
        except ValueError:
            continue
        return like_numpy(lambda *parts: join(parts), f"_npi_{name}", *shapes)


def numpy_rearrangements(random):
    shape = sizes(random, random.randint(1, 4))
    rank = len(shape)
    count = random.randint(1, rank)
    first, second = (
        tuple(a - random.choice([0, rank]) for a in random.sample(range(rank), count)) for _ in "12"
    )
    shift = tuple(random.randint(-6, 6) for _ in first)
    widths = tuple((random.randint(0, 5), random.randint(0, 2)) for _ in shape)
    mode = (
        random.choice(["constant", "edge", "reflect", "symmetric", "maximum", "minimum"])
        if all(shape)
        else "constant"
    )
    keepdims, k = random.random() < 0.5, random.randint(-3, 3)
    function, name, attrs = random.choice(
        [
            (
                lambda a: np.moveaxis(a, first, second),
                "_np_moveaxis",
                {"source": first, "destination": second},
            ),
            (lambda a: np.roll(a, shift, first), "_np_roll", {"shift": shift, "axis": first}),
            (lambda a: np.flip(a, first), "_npi_flip", {"axis": first}),
            (lambda a: np.pad(a, widths, mode), "_npi_pad", {"pad_width": widths, "mode": mode}),
            (lambda a: np.tril(a, k), "_npi_tril", {"k": k}),
            (lambda a: np.cumsum(a, first[0]), "_np_cumsum", {"axis": first[0]}),
            (
                lambda a: np.prod(a, first, keepdims=keepdims),
                "_np_prod",
                {"axis": first, "keepdims": keepdims},
            ),
        ]
    )
    return like_numpy(function, name, shape, **attrs)


NUMPY_GENERATORS = [einsums, numpy_products, stackings, numpy_rearrangements]
