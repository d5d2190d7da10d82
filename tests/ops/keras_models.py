"""Small Keras models, and how to give any model seeded weights and freeze it."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def weight_range(path, shape):
    """Bounds under which activations neither vanish nor grow, and no statistic has its initial value."""
    name = path.rsplit("/", 1)[-1]
    if name in ("gamma", "moving_variance", "variance"):
        return 0.8, 1.2
    if "kernel" not in name:
        return -0.2, 0.2
    depthwise = len(shape) == 4 and shape[-1] == 1
    bound = float(np.sqrt(5 / np.prod(shape[: -2 if depthwise else -1])))
    return -bound, bound


def seeded(model):
    random = np.random.RandomState(0)
    for weight in model.weights:
        if "float" in weight.dtype:
            weight.assign(random.uniform(*weight_range(weight.path, weight.shape), weight.shape))
    return model


def signature(model):
    """The model as a function of one tensor named x, with any batch size."""
    spec = tf.TensorSpec(model.input.shape, model.input.dtype, "x")
    return tf.function(lambda x: model(x, training=False), input_signature=[spec])


def freeze(model):
    return convert_variables_to_constants_v2(signature(model).get_concrete_function())


def chain(shape, *steps):
    y = x = keras.Input(shape)
    for step in steps:
        y = step(y)
    return seeded(keras.Model(x, y))


def mlp():
    return chain(
        (6,),
        layers.Normalization(mean=0.5, variance=2.0),
        *(layers.Dense(5, activation) for activation in ["relu", "gelu", "hard_silu"]),
        layers.BatchNormalization(),
        layers.PReLU(),
        layers.Dropout(0.5),
        layers.LayerNormalization(),
        layers.RepeatVector(2),
        layers.Dense(3, "softmax"),
    )


def inverted_residual(x):
    """With squeeze and excitation, as in EfficientNet."""
    y = layers.Activation("silu")(layers.BatchNormalization()(layers.Conv2D(8, 1, use_bias=False)(x)))
    y = layers.ReLU(6)(layers.BatchNormalization()(layers.DepthwiseConv2D(3, padding="same")(y)))
    y = y * layers.Conv2D(8, 1, activation="sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(y))
    return x + layers.BatchNormalization()(layers.Conv2D(x.shape[-1], 1)(y))


def classifier():
    return chain(
        (12, 12, 3),
        layers.Rescaling(0.5, 0.1),
        layers.ZeroPadding2D(((0, 1), (0, 1))),
        layers.Conv2D(4, 3, 2),
        layers.PReLU(shared_axes=[1, 2]),
        inverted_residual,
        layers.MaxPool2D(),
        layers.Flatten(),
        layers.Dense(8, "relu"),
        layers.Dense(5),
    )


def decoder():
    return chain(
        (4, 4, 4),
        layers.Conv2D(4, 3, padding="same", groups=2),
        layers.Conv2DTranspose(2, 3, 2, "same"),
        layers.GroupNormalization(2),
        layers.SeparableConv2D(2, 3, dilation_rate=2),
        layers.UpSampling2D(),
        layers.Cropping2D(2),
        layers.UpSampling2D(interpolation="bilinear"),
        layers.AvgPool2D(2),
    )


def transformer():
    tokens = keras.Input((5,), dtype="int32")
    x = layers.Embedding(10, 8, mask_zero=True)(tokens)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True))
    return seeded(keras.Model(tokens, layers.Dense(3)(layers.GlobalAveragePooling1D()(x))))


def two_towers():
    ids = keras.Input((2,), dtype="int32")
    towers = [layers.Dense(4)(layers.Embedding(10, 6)(ids[:, i])) for i in range(2)]
    score = layers.Dot(1, normalize=True)(towers)
    bucket = layers.CategoryEncoding(3, "multi_hot")(layers.Discretization([-0.3, 0.3])(score))
    features = layers.Concatenate()([score, bucket, layers.CategoryEncoding(10, "count")(ids)])
    return seeded(keras.Model(ids, layers.Dense(1, "sigmoid")(features)))
