"""Exports PyTorch networks with seeded weights, for wide.py: export_pytorch.py FOLDER [NAME...].

Each gets a folder with its inputs and model.onnx. Those in AS_PT2 also get model.pt2.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import generators
import numpy
import timm
import torch
import torchvision
import transformers

Example = tuple[Any, Any]  # a module and its input


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, inner: Any) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, data: Any) -> Any:
        result = self.inner(data)
        return next(iter(result.values())) if isinstance(result, dict) else result


def from_torchvision(name: str, shape: tuple[int, ...] = (3, 224, 224), **options: Any) -> Example:
    return torchvision.models.get_model(name, **options), torch.randn(1, *shape)


def from_timm(name: str) -> Example:
    model = timm.create_model(name)
    return model, torch.randn(1, *model.default_cfg["input_size"])


def text(task: str, family: str, tokens: int, **config: Any) -> Example:
    settings = transformers.AutoConfig.for_model(family, use_cache=False, vocab_size=8000, **config)
    return getattr(transformers, task).from_config(settings), torch.randint(5, 8000, (1, tokens))


def dense(task: str, family: str, shape: tuple[int, ...], **config: Any) -> Example:
    settings = transformers.AutoConfig.for_model(family, **config)
    return getattr(transformers, task).from_config(settings), torch.randn(1, *shape)


def whisper_encoder() -> Example:
    model, data = dense("AutoModel", "whisper", (80, 3000), decoder_layers=1)
    return model.encoder, data


def generator(make: Callable[[], Any], *shape: int) -> Example:
    return make(), torch.randn(1, *shape)


SEGMENTER: dict[str, Any] = {"shape": (3, 320, 320), "weights_backbone": None}
CLASSIFIER = "AutoModelForSequenceClassification"
SMALL_LLAMA = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 6}
SMALL_LLAMA |= {"num_attention_heads": 9, "num_key_value_heads": 3}
TORCHVISION = "densenet121 shufflenet_v2_x1_0 mobilenet_v3_small efficientnet_b0 regnet_y_400mf convnext_tiny"
TIMM = "ghostnet_100 mobilevit_xxs deit_tiny_patch16_224 poolformer_s12 hrnet_w18_small resnest14d pvt_v2_b0"

AS_PT2: dict[str, Callable[[], Example]] = {
    **{name: partial(from_torchvision, name) for name in TORCHVISION.split()},
    **{name: partial(from_timm, name) for name in TIMM.split()},
    "swin_t": partial(from_torchvision, "swin_t"),
    "lraspp": partial(from_torchvision, "lraspp_mobilenet_v3_large", **SEGMENTER),
    "r2plus1d_18": partial(from_torchvision, "r2plus1d_18", (3, 8, 112, 112)),
    "distilbert": partial(text, CLASSIFIER, "distilbert", 128),
    "llama": partial(text, "AutoModel", "llama", 256, **SMALL_LLAMA),
    "wav2vec2": partial(dense, "AutoModel", "wav2vec2", (32000,), num_hidden_layers=3),
    "unet": partial(generator, generators.UNet, 3, 256, 256),
    "style_transfer": partial(generator, generators.style_transfer, 3, 256, 256),
    "vocoder": partial(generator, generators.vocoder, 80, 100),
}
AS_ONNX: dict[str, Callable[[], Example]] = {
    **{name: partial(from_torchvision, name) for name in ("resnext50_32x4d", "mnasnet1_0")},
    **{name: partial(from_timm, name) for name in ("levit_128s", "edgenext_xx_small", "efficientvit_b0")},
    **{name: partial(from_timm, name) for name in ("repvgg_a0", "mixnet_s", "res2net50_26w_4s")},
    "deeplabv3": partial(from_torchvision, "deeplabv3_mobilenet_v3_large", **SEGMENTER),
    "electra": partial(text, CLASSIFIER, "electra", 128),
    "mobilebert": partial(text, CLASSIFIER, "mobilebert", 64),
    "segformer": partial(dense, "AutoModelForSemanticSegmentation", "segformer", (3, 384, 384)),
    "whisper_encoder": whisper_encoder,
    "super_resolution": partial(generator, generators.super_resolution, 1, 224, 224),
}


def settle(model: Any, data: Any) -> None:
    """Fits batch normalisation to the input, so that activations neither vanish nor overflow."""
    for module in model.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            torch.nn.init.uniform_(module.weight, 0.4, 0.6)
            torch.nn.init.normal_(module.bias, 0.3, 0.2)
            module.momentum = 1.0
            module.train()
    if any(module.training for module in model.modules()):
        model(torch.cat([data, data.flip(-1) * 1.5, data.flip(-2) + 0.5]))
    model.eval()
    for module in model.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.running_var += 0.1  # so few samples may hardly vary, which would amplify rounding


def export(name: str, folder: Path) -> None:
    torch.manual_seed(0)
    inner, data = (AS_PT2 | AS_ONNX)[name]()
    model = FirstOutput(inner).eval()
    settle(model, data)
    folder.mkdir(parents=True, exist_ok=True)
    program = torch.export.export(model, (data,))
    if name in AS_PT2:
        torch.export.save(program, folder / "model.pt2")
    torch.onnx.export(program, (data,), folder / "model.onnx", external_data=False, verbose=False)
    numpy.savez(folder / "inputs-0.npz", data=data.numpy())


if __name__ == "__main__":
    with torch.no_grad():
        for chosen in sys.argv[2:] or AS_PT2 | AS_ONNX:
            if not (Path(sys.argv[1]) / chosen / "inputs-0.npz").exists():
                export(chosen, Path(sys.argv[1]) / chosen)
