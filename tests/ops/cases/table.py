"""The vocabulary of the case table. A case is a small graph, written as a nested expression:

    op("Convolution", x(1, 2, 5, 5), w(4, 2, 3, 3), w(4), kernel=(3, 3), num_filter=4)
    op("log", x(2, 3, low=0.1, high=9, dtype="float16"))
    op("take", x(5, 2), given([4, 0, 7], "int32"), mode="wrap")
    op("elemwise_add", op("SliceChannel", x(2, 4), num_outputs=2)[1], x(2, 2).inferred())
    op("_npi_dstack", x(2, 3), x(2, 3)).numpy().oracle(lambda a, b: np.dstack([a, b]))
    op("Reshape", x(2, 3), shape=(4, 2)).fails("6")
    op("slice", x(None, 20), begin=(None, None), end=(None, 10)).infers((None, 10))

Operator names and attributes go into the JSON as they are written, attributes through str(). Every input is
listed; `num_args` is filled in. A variable or node that is used twice is the same one. After a change, run
`tests/ops/record.py FAMILY` with a Python that has MXNet, and commit the recordings too.
"""

from dataclasses import dataclass, field, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Variable:
    shape: tuple | None
    dtype: str | None
    role: str = "input"
    low: float | None = None
    high: float | None = None
    values: np.ndarray | None = None
    must_be_inferred: bool = False
    hideable: bool = True
    name: str | None = None

    def inferred(self):
        """Inference has to find this variable's shape and dtype from the others'.

        Parameters need no such mark: that is demanded of them whenever MXNet can do it."""
        return replace(self, must_be_inferred=True)

    def unusual(self):
        """Where this variable's shape is hidden, inference rightly assumes another: a default applies."""
        return replace(self, hideable=False)

    def parameter(self):
        return replace(self, role="parameter")

    def named(self, name):
        return replace(self, name=name)


def x(*shape, dtype="float32", low=None, high=None):
    """An input with seeded values from low to high, both included for integers.

    The default range is -2 to 2 for reals, -9 to 9 for integers, and 0 to 9 for unsigned ones."""
    return Variable(shape, dtype, low=low, high=high)


def w(*shape, **options):
    """Like x, but it comes from the weights file, so it is a constant to the compiler."""
    return x(*shape, **options).parameter()


def given(values, dtype="float32"):
    """An input with these values."""
    array = np.array(values, object if dtype == "string" else dtype)
    if dtype == "string":
        array.flat = [each.encode() if isinstance(each, str) else each for each in array.flat]
    return Variable(array.shape, dtype, values=array)


def label(*shape, dtype="float32"):
    """A label, which MXNet is given and symgraph is not."""
    return Variable(shape, dtype, role="label", low=0, high=0)


def unknown(dtype=None):
    """A variable of unknown rank, for `infers` and `fails`."""
    return Variable(None, dtype)


@dataclass(frozen=True, eq=False)
class Case:
    """The methods return a changed copy, and apply to the outermost expression only."""

    op: str | None = None
    inputs: tuple = ()
    attrs: dict = field(default_factory=dict)
    export: object = None
    numpy_shapes: bool = False
    reference: object = None
    error: tuple | None = None
    output_types: tuple | None = None
    input_types: tuple | None = None
    tolerance: float | None = None
    compares_values: bool = True
    strict_indices: bool = False
    version: int = 10901

    def __getitem__(self, index):
        return Output(self, index)

    def numpy(self):
        """The graph is in NumPy shape mode."""
        return replace(self, numpy_shapes=True)

    def oracle(self, function):
        """For forms that MXNet's CPU build refuses or gets wrong. `function` takes the variables' arrays in
        order of appearance, labels aside, and returns an array or a tuple of them, of the right dtypes."""
        return replace(self, reference=function)

    def empty(self, *shape):
        """In NumPy mode, the one output is float32 of this shape, which has no elements."""
        return self.numpy().oracle(lambda *_: np.zeros(shape, np.float32))

    def fails(self, *parts):
        """Loading, inference or the run fails as invalid, with a message that contains all the parts."""
        return replace(self, error=("invalid", parts))

    def refused(self, *parts):
        """Likewise, but as not supported."""
        return replace(self, error=("unsupported", parts))

    def passes_a_limit(self, *parts):
        return replace(self, error=("limit", parts))

    def infers(self, *outputs, inputs=None):
        """Inference only, so shapes may be huge or hold None. Gives each output, and optionally each
        variable, as a shape or as x(..., dtype=...); None is an unknown rank."""
        return replace(self, output_types=outputs, input_types=inputs)

    def within(self, tolerance):
        """Replaces the dtype's tolerance: for statistics, or where MXNet itself computes less exactly."""
        return replace(self, tolerance=tolerance)

    def types_only(self):
        """The values are random."""
        return replace(self, compares_values=False)

    def strict(self):
        """Runs with strict indices."""
        return replace(self, strict_indices=True)

    def written_by(self, version):
        """The file claims to come from this MXNet version, such as 800 or 10301."""
        return replace(self, version=version)


@dataclass(frozen=True, eq=False)
class Output:
    node: Case
    index: int


def op(name, /, *inputs, **attrs):
    """A node. As the outermost expression, all its outputs are heads."""
    return Case(name, inputs, attrs)


def group(*heads):
    return Case(None, heads)


def exported(function, *variables):
    """The graph that MXNet writes for function(mx, *symbols), which returns a symbol or a list of them."""
    return Case(function.__name__, variables, export=function)
