"""The GPU benchmark's networks that come from .pt2 files. They have random weights, and need PyTorch."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

CACHED_TOKENS = 255
IN_HALF = ("gpt2_step",)  # exported in float16, since a float32 cache has twice the bytes that PyTorch moves
Example = tuple[Any, tuple[Any, ...]]  # a module and its arguments, in float32 on the CPU


def classifier(name: str, batch: int) -> Example:
    import torch
    import torchvision

    network = torchvision.models.get_model(name)
    if name == "vit_b_16":  # its head starts as zeros, which would hide any error
        network.heads.head.reset_parameters()
    if name == "efficientnet_b0":  # without statistics, its activations shrink to nothing in float16
        torch.optim.swa_utils.update_bn([torch.randn(4, 3, 224, 224)], network)
    return network, (torch.randn(batch, 3, 224, 224),)


def whisper_encoder(batch: int) -> Example:
    """Whisper base, over 30 seconds of sound."""
    import torch
    import transformers

    config = transformers.WhisperConfig(
        d_model=512, encoder_layers=6, encoder_attention_heads=8, encoder_ffn_dim=2048, decoder_layers=0
    )
    return transformers.WhisperModel(config).encoder, (torch.randn(batch, config.num_mel_bins, 3000),)


def gpt2_step(batch: int) -> Example:
    """One new token, with the cache as inputs and outputs."""
    import torch
    import transformers
    from decoding_export import Step

    config = transformers.GPT2Config()
    shape = (batch, config.n_head, CACHED_TOKENS, config.n_embd // config.n_head)
    return Step(transformers.GPT2LMHeadModel(config)), (
        torch.randint(config.vocab_size, (batch, 1)),
        torch.ones(batch, CACHED_TOKENS + 1, dtype=torch.int64),
        [torch.randn(shape) for _ in range(2 * config.n_layer)],
    )


MODELS: dict[str, Callable[[int], Example]] = {
    **{name: partial(classifier, name) for name in ("vit_b_16", "convnext_tiny", "efficientnet_b0")},
    "whisper_encoder": whisper_encoder,
    "gpt2_step": gpt2_step,
}


def in_half(torch: Any, arguments: Any) -> Any:
    return torch.utils._pytree.tree_map(lambda x: x.half() if x.is_floating_point() else x, arguments)


def export(name: str, batch: int, folder: Path) -> None:
    """Writes model.pt2 and inputs.npz, and at batch 1 PyTorch's float32 outputs as outputs.npz."""
    import numpy as np
    import torch
    from torch.utils._pytree import tree_leaves

    torch.manual_seed(1)
    network, arguments = MODELS[name](batch)
    folder.mkdir()
    if batch == 1:
        with torch.no_grad():
            np.savez(folder / "outputs.npz", *tree_leaves(network.eval()(*arguments)))
    if name in IN_HALF:
        network, arguments = network.half(), in_half(torch, arguments)
    program = torch.export.export(network.eval(), arguments)
    torch.export.save(program, folder / "model.pt2")
    names = program.graph_signature.user_inputs
    np.savez(folder / "inputs.npz", **dict(zip(names, tree_leaves(arguments), strict=True)))
