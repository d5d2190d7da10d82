"""Networks that make images and sound, of kinds that the model libraries lack."""

from typing import Any

import torch
from torch import nn


class Residual(nn.Sequential):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        return x + super().forward(x)


def twice(inputs: int, outputs: int) -> Any:
    layers = (nn.Conv2d(width, outputs, 3, padding=1) for width in (inputs, outputs))
    return nn.Sequential(*(part for layer in layers for part in (layer, nn.BatchNorm2d(outputs), nn.ReLU())))


class UNet(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        widths = [16, 32, 64, 128]
        self.down = nn.ModuleList(map(twice, [3, *widths], [*widths, 256]))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[::-1])
        self.up = nn.ModuleList(twice(2 * width, width) for width in widths[::-1])
        self.head = nn.Conv2d(16, 2, 1)

    def forward(self, x: Any) -> Any:
        skipped = [self.down[0](x)]
        for block in self.down[1:]:
            skipped.append(block(nn.functional.max_pool2d(skipped[-1], 2)))
        x = skipped.pop()
        for grow, block in zip(self.grow, self.up, strict=True):
            x = block(torch.cat([skipped.pop(), grow(x)], 1))
        return self.head(x)


def style_transfer() -> Any:
    """After Johnson, Alahi and Fei-Fei (2016), with instance normalisation and resizing."""

    def layer(inputs: int, outputs: int, window: int, stride: int = 1) -> list[Any]:
        conv = nn.Conv2d(inputs, outputs, window, stride, window // 2, padding_mode="reflect")
        return [conv, nn.InstanceNorm2d(outputs, affine=True), nn.ReLU()]

    return nn.Sequential(
        *layer(3, 32, 9),
        *layer(32, 64, 3, 2),
        *layer(64, 128, 3, 2),
        *(Residual(*layer(128, 128, 3), *layer(128, 128, 3)[:2]) for _ in range(5)),
        *(part for width in (64, 32) for part in (nn.Upsample(scale_factor=2), *layer(2 * width, width, 3))),
        layer(32, 3, 9)[0],
    )


def super_resolution() -> Any:
    """After Shi and others (2016)."""
    sizes = [(1, 64, 5), (64, 64, 3), (64, 32, 3), (32, 9, 3)]
    layers = [part for size in sizes for part in (nn.Conv2d(*size, padding="same"), nn.ReLU())]
    return nn.Sequential(*layers[:-1], nn.PixelShuffle(3))


def vocoder() -> Any:
    """After HiFi-GAN (Kong, Kim and Bae, 2020), with its residual blocks in a row."""
    layers = [nn.Conv1d(80, 256, 7, padding=3)]
    for width, rate in ((128, 8), (64, 8), (32, 4)):
        layers += [nn.LeakyReLU(0.1), nn.ConvTranspose1d(2 * width, width, 2 * rate, rate, rate // 2)]
        for window, dilation in ((3, 1), (3, 3), (7, 1), (7, 5), (11, 1), (11, 3)):
            conv = nn.Conv1d(width, width, window, padding=window // 2 * dilation, dilation=dilation)
            layers.append(Residual(nn.LeakyReLU(0.1), conv))
    return nn.Sequential(*layers, nn.LeakyReLU(0.1), nn.Conv1d(32, 1, 7, padding=3), nn.Tanh())
