import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .table import op, w, x

WINDOW = {"kernel": (2, 3), "stride": (2, 1), "dilate": (1, 2), "pad": (1, 1)}
MODULATED = "_contrib_ModulatedDeformableConvolution"


def deformable(data, offsets, weight, *bias, **attrs):
    return op(
        "_contrib_DeformableConvolution", data, offsets, weight, *bias, num_filter=weight.shape[0], **attrs
    )


def as_columns(images, kernel):
    """im2col with a stride of 1 and no padding. MXNet computes it only in two dimensions."""
    spatial = range(2, images.ndim)
    windows = sliding_window_view(images, kernel, spatial)
    stops = np.prod(windows.shape[2 : images.ndim])
    return np.moveaxis(windows, spatial, range(-len(kernel), 0)).reshape(len(images), -1, stops)


def as_images(columns, shape, kernel):
    pixels = as_columns(np.arange(np.prod(shape)).reshape(shape), kernel)
    return np.bincount(pixels.ravel(), columns.ravel()).reshape(shape).astype(columns.dtype)


CASES = [
    op("im2col", x(2, 2, 4, 5), **WINDOW),
    op("im2col", x(1, 2, 6, dtype="float64"), kernel=(3,)).oracle(lambda a: as_columns(a, (3,))),
    op("im2col", x(1, 1, 3, 3, 3), kernel=(2, 1, 2)).oracle(lambda a: as_columns(a, (2, 1, 2))),
    op("im2col", x(1, 1, 2, 2), kernel=(3, 3)).fails("larger"),
    op("col2im", x(2, 12, 9), output_size=(4, 5), **WINDOW),
    op("col2im", x(1, 3, 4), output_size=(6,), kernel=(3,)).oracle(lambda a: as_images(a, (1, 1, 6), (3,))),
    op("col2im", x(1, 8, 8), output_size=(3, 3, 3), kernel=(2, 2, 2)).oracle(
        lambda a: as_images(a, (1, 1, 3, 3, 3), (2, 2, 2))
    ),
    op("col2im", x(1, 4, 5), output_size=(3, 3), kernel=(2, 2)).fails("5", "4"),
    deformable(x(2, 2, 4, 5), x(2, 12, 3, 3).inferred(), w(3, 2, 2, 3), w(3), **WINDOW),
    deformable(
        x(1, 4, 4, 4),
        x(1, 16, 3, 3),
        w(4, 2, 2, 2),
        kernel=(2, 2),
        num_group=2,
        num_deformable_group=2,
        no_bias=True,
    ),
    deformable(x(1, 2, 4, 4), x(1, 6, 3, 3), w(1, 2, 2, 2), kernel=(2, 2), no_bias=True).fails("6", "8"),
    op(
        MODULATED,
        x(2, 2, 4, 5),
        x(2, 12, 3, 3),
        x(2, 6, 3, 3).inferred(),
        w(3, 2, 2, 3),
        w(3),
        num_filter=3,
        **WINDOW,
    ),
    op(
        MODULATED,
        x(2, 4, 4, 4),
        x(2, 16, 3, 3),
        x(2, 8, 3, 3),
        w(4, 2, 2, 2),
        kernel=(2, 2),
        num_filter=4,
        num_group=2,
        num_deformable_group=2,
        no_bias=True,
        im2col_step=1,
    ),
    op("Correlation", x(2, 3, 4, 5), x(2, 3, 4, 5).inferred(), pad_size=1),
    op(
        "Correlation",
        x(1, 2, 7, 8),
        x(1, 2, 7, 8),
        kernel_size=3,
        max_displacement=3,
        stride1=2,
        stride2=2,
        pad_size=2,
    ),
    op("Correlation", x(1, 2, 5, 5), x(1, 2, 5, 5), is_multiply=False, stride1=2),
    op("Correlation", x(1, 2, 5, 5), x(1, 2, 5, 5), kernel_size=2).fails("odd"),
]
