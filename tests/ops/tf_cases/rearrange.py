import numpy as np

from .table import raw, x

CASES = [
    raw("Transpose", x=x(2, 3, 4), perm=[2, 0, 1]),
    raw("Transpose", x=x(2, 3, dtype="string"), perm=[1, 0]),
    raw("Transpose", x=x(2, 3), perm=[0, 0]).fails("Transpose"),
    raw("ReverseV2", tensor=x(2, 3, 4), axis=[0, -1]),
    raw("Tile", input=x(2, 1, 3), multiples=[2, 3, 1]),
    raw("Tile", input=x(2, 1), multiples=[0, 0]),
    raw("Tile", input=x(1, 3, dtype="string"), multiples=[2, 2]),
    raw("SpaceToDepth", input=x(2, 4, 6, 3), block_size=2),
    raw("DepthToSpace", input=x(2, 2, 3, 8), block_size=2),
    # TensorFlow's CPU has no kernel for this format.
    raw("SpaceToDepth", input=x(1, 3, 2, 2), block_size=2, data_format="NCHW").oracle(
        lambda a: np.moveaxis(a, 1, 3).reshape(1, 12, 1, 1)
    ),
    raw("SpaceToBatchND", input=x(2, 5, 4, 3), block_shape=[2, 3], paddings=[[1, 0], [1, 1]]),
    raw("SpaceToBatchND", input=x(1, 6), block_shape=[3], paddings=[[0, 0]]),
    raw("SpaceToBatchND", input=x(1, 5), block_shape=[3], paddings=[[0, 0]]).fails("blocks"),
    raw("BatchToSpaceND", input=x(12, 3, 2, 3), block_shape=[2, 3], crops=[[1, 0], [1, 2]]),
]
