"""PyTorch's side of the GPU benchmark: one process per network, which compiles it and then stays alive.

Workers compile at the same time, but each waits for its turn before it first runs what it compiled, since
cuDNN and Triton choose their kernels then, by timing them.
"""

# PyTorch is only installed where there is a GPU.
# mypy: disable-error-code="import-not-found"

import multiprocessing
import os
import statistics
import traceback
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import gpu_models
import models

Task = Callable[..., None]


class WorkerError(Exception):
    pass


class Worker:
    """Runs `task(pipe, *arguments)` in a new process."""

    def __init__(self, task: Task, *arguments: object) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=report_failure, args=(task, far_end, *arguments))
        self.process.start()
        far_end.close()

    def answer(self) -> Any:
        try:
            answer = self.pipe.recv()
        except (EOFError, OSError):
            raise WorkerError("its process ended") from None
        if isinstance(answer, WorkerError):
            raise answer
        return answer

    def ask(self, request: object = None) -> Any:
        self.pipe.send(request)
        return self.answer()

    def stop(self) -> None:
        self.process.terminate()
        self.process.join()


def report_failure(task: Task, pipe: Connection, *arguments: object) -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "3")
    try:
        task(pipe, *arguments)
    except Exception:
        pipe.send(WorkerError(traceback.format_exc()))


def import_torch() -> Any:
    import torch

    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = True
    torch.backends.cuda.matmul.allow_tf32 = True
    return torch


def time_ms(torch: Any, work: Callable[[], object], runs: int) -> float:
    """The median by the GPU's clock, each run starting on an idle GPU."""
    before, after = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    warm_up = max(3, runs // 5)
    samples: list[float] = []
    while len(samples) < warm_up + runs:
        before.record()
        work()
        after.record()
        after.synchronize()
        samples.append(before.elapsed_time(after))
    return statistics.median(samples[warm_up:])


def to_gpu(torch: Any, tensor: Any) -> Any:
    is_image = tensor.ndim == 4 and tensor.shape[1] == 3
    return tensor.to("cuda", memory_format=torch.channels_last if is_image else torch.preserve_format)


def network_and_inputs(torch: Any, name: str, batch: int, precision: str) -> gpu_models.Example:
    placement = {"device": "cuda", "dtype": torch.float16 if precision == "f16" else torch.float32}
    if name in gpu_models.MODELS:
        network, inputs = gpu_models.MODELS[name](batch)
        inputs = torch.utils._pytree.tree_map(partial(to_gpu, torch), gpu_models.in_half(torch, inputs))
        return network.to(**placement, memory_format=torch.channels_last).eval(), inputs
    shape = models.MODELS[name].input_shape(batch)
    if name == "bert":
        import transformers

        config = transformers.BertConfig()
        network = transformers.BertModel(config, add_pooling_layer=False)
        return network.to(**placement).eval(), (torch.randint(config.vocab_size, shape, device="cuda"),)
    data = torch.randn(shape, **placement)
    if name == "lstm":
        network = torch.nn.LSTM(models.LSTM_WIDTH, models.LSTM_WIDTH, models.LSTM_LAYERS)
        return network.to(**placement).eval(), (data,)
    import torchvision

    network = torchvision.models.get_model(name).to(**placement, memory_format=torch.channels_last)
    return network.eval(), (to_gpu(torch, data),)


def compile_gated(torch: Any, network: Any, gate: Callable[[], None]) -> Any:
    """torch.compile with frozen weights, which calls `gate` before it runs compiled code."""
    from torch._inductor import config
    from torch._inductor.compile_fx import compile_fx

    def inductor(graph: Any, examples: Any) -> Callable[..., Any]:
        compiled = compile_fx(graph, examples)

        def run(*inputs: Any) -> Any:
            gate()
            return compiled(*inputs)

        return run

    config.freezing = True
    return torch.compile(network, backend=inductor, dynamic=False)


def serve_network(pipe: Connection, name: str, batch: int, precision: str) -> None:
    """Answers when compiled, again when asked to capture, and then each number of runs with a time."""
    torch = import_torch()
    network, inputs = network_and_inputs(torch, name, batch, precision)
    has_turn = False

    def wait_for_turn() -> None:
        nonlocal has_turn
        if not has_turn:
            pipe.send("compiled")
            pipe.recv()
            has_turn = True

    if name == "lstm":  # torch.compile leaves an LSTM to cuDNN
        wait_for_turn()
    else:
        network = compile_gated(torch, network, wait_for_turn)
    for _ in range(4):
        network(*inputs)
    if not has_turn:
        raise RuntimeError("torch.compile compiled nothing")
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        network(*inputs)
    pipe.send("captured")
    while True:
        pipe.send(time_ms(torch, graph.replay, pipe.recv()))


def serve_export(pipe: Connection, name: str, batch: int, folder: Path) -> None:
    """Answers when the files are written."""
    gpu_models.export(name, batch, folder)
    pipe.send("exported")


def serve_limits(pipe: Connection) -> None:
    """When asked: the card's name, and per ms the bytes that a copy moves and the flops of large products."""
    torch = import_torch()
    pipe.recv()
    source = torch.empty(1 << 30, dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    limits = {
        "card": torch.cuda.get_device_name(),
        "torch": str(torch.__version__),
        "bytes": 2 * source.numel() / time_ms(torch, lambda: target.copy_(source), 10),
    }

    def flops(dtype: Any, side: int = 8192) -> float:
        matrix = torch.randn(side, side, dtype=dtype, device="cuda")
        return 2 * side**3 / time_ms(torch, lambda: matrix @ matrix.T, 10)

    pipe.send(limits | {"tf32": flops(torch.float32), "f16": flops(torch.float16)})
