"""How a network is run. What its inputs and outputs mean is the business of its own module."""

import hashlib
import os
import queue
import sys
import threading
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from vultus.arrays import Floats
from vultus.cores import usable_cores
from vultus.errors import InputError
from vultus.models.files import cache_folder, sha256_of
from vultus.output import atomic_path

# OpenVINO imports its model converter if it can, and the converter reports usage over the network.
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]

import openvino as openvino  # noqa: E402

# Raised whenever the same file and settings would compile to something else.
_RECIPE = 1


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def _intact_content(cached: Path) -> bytes | None:
    """OpenVINO would run damaged weights without a word, so a compiled model is kept with a checksum."""
    with suppress(OSError), cached.open("rb") as file:
        checksum, content = file.read(4), file.read()
        if checksum == _checksum(content):
            return content
    return None


class Network:
    """An ONNX, TFLite or OpenVINO model with one input, compiled on first use. Threads may share it.

    Each call runs on one core, so a result does not depend on how many calls run beside it.
    `locate` returns the model's file. `shape` fixes the input's shape; -1 leaves an axis free.
    With `bfloat16`, that precision is used where the processor has it, unless VULTUS_PRECISION is f32;
    the layers in the file of `ranges` then run on 8-bit integers, which all such processors add up exactly.
    Each inner layer named in `averaged` becomes a further output: the mean of each of its channels.
    """

    def __init__(
        self,
        locate: Callable[[], Path],
        *,
        shape: Sequence[int] | None = None,
        bfloat16: bool = False,
        averaged: Sequence[str] = (),
        ranges: Path | None = None,
    ) -> None:
        self._locate = locate
        self._shape = shape
        self._averaged = averaged
        self._ranges = ranges
        self._bfloat16 = bfloat16 and os.environ.get("VULTUS_PRECISION", "").lower() != "f32"
        self._copier: Callable[[], Any] | None = None
        self._lock = threading.Lock()
        # Each busy core has a compiled copy of its own. OpenVINO 2026.5's streams, which would share one,
        # mix up block-quantised weights and return garbage without an error.
        self._idle_copies: queue.LifoQueue[Any] = queue.LifoQueue()
        self._turns = threading.Semaphore(usable_cores())

    def __call__(self, tensor: Floats) -> list[Floats]:
        """Return the outputs in the model's order."""
        # OpenVINO borrows this memory without holding it, so it must have a name until the call is over.
        values = np.require(tensor, np.float32, ["C", "W"])
        with self._turns:
            try:
                request = self._idle_copies.get_nowait()
            except queue.Empty:
                request = self._new_copy()
            request.set_input_tensor(openvino.Tensor(values, shared_memory=True))
            outputs = list(request.infer().to_tuple())
            self._idle_copies.put(request)
        return outputs

    def load(self) -> None:
        """Fetch and compile the model now, if that has not been done."""
        with self._lock:
            if self._copier is None:
                self._copier = self._compiled(self._locate())

    def _new_copy(self) -> Any:
        self.load()
        assert self._copier
        return self._copier().create_infer_request()

    def _compiled(self, path: Path) -> Callable[[], Any]:
        """Return what makes copies of the compiled model, which is kept in the cache."""
        core = openvino.Core()
        fast = self._bfloat16 and "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if fast else "f32",
            "NUM_STREAMS": "1",
            "INFERENCE_NUM_THREADS": 1,
            "ENABLE_CPU_PINNING": False,
        }
        ranges = self._ranges if fast else None
        machine = core.get_property("CPU", "FULL_DEVICE_NAME"), openvino.get_version()
        recipe = _RECIPE, sha256_of(path), ranges and sha256_of(ranges), self._shape, self._averaged, settings, machine
        cached = cache_folder() / "compiled" / hashlib.sha256(repr(recipe).encode()).hexdigest()
        content = _intact_content(cached)
        if content is None:
            try:
                content = core.compile_model(self._read(core, path, ranges), "CPU", settings).export_model().getvalue()
            except RuntimeError as error:
                cause = str(error).strip().rpartition("\n")[2]
                raise InputError(f"{path}: not a model that can be run: {cause}") from error
            # A cache that cannot be written only costs start-up time.
            with suppress(OSError, InputError):
                cached.parent.mkdir(parents=True, exist_ok=True)
                with atomic_path(cached) as scratch:
                    scratch.write_bytes(_checksum(content) + content)
        return partial(core.import_model, content, "CPU", settings)

    def _read(self, core: Any, path: Path, ranges: Path | None) -> Any:
        model = core.read_model(path)
        # Exporters leave inputs that nothing reads; SFace has 29.
        for parameter in model.get_parameters():
            if not parameter.output(0).get_target_inputs():
                model.remove_parameter(parameter)
        if ranges:
            from vultus.models.eight_bit import quantise

            with np.load(ranges) as limits:
                quantise(model, limits)
        layers = {name: out for node in model.get_ops() for out in node.outputs() for name in out.get_names()}
        for name in self._averaged:
            model.add_results([openvino.opset13.result(openvino.opset13.reduce_mean(layers[name], [2, 3]))])
        if self._shape is not None:
            model.reshape(list(self._shape))
        return model
