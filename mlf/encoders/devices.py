"""Where an encoder runs, and the batches and precision that suit it there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from mlf.core.arrays import Ints
from mlf.encoders.hub import first_line
from mlf.errors import InputError

# How torch's allocators, and the GPU's own libraries, say that they got no memory.
FULL = "out of memory", "_ALLOC_FAILED", "can't allocate memory"


@dataclass(frozen=True)
class Tactics:
    """All that differs between kinds of device.

    Attributes
    ----------
    read_tokens, learned_tokens
        The most tokens in a batch: without gradients, and with them.
    lengths
        Those that windows are padded to. Without any, only windows of one length are read
        together, so a text's answer does not depend on its batch.
    attention
        Its implementation in transformers. None is the fused one, if the architecture has it.
    has_threads
        Whether threads read batches side by side.
    """

    read_tokens: int
    learned_tokens: int
    lengths: tuple[int, ...]
    attention: str | None
    has_threads: bool

    def padded(self, lengths: Ints, longest: int) -> Ints:
        """Return the length to which each is padded, which is at most `longest`."""
        if not self.lengths:
            return lengths
        allowed = np.array([*(each for each in self.lengths if each < longest), longest])
        return allowed[np.searchsorted(allowed, lengths)]


# Larger batches outgrow a core's cache. The fused attention's backward pass is slow on a CPU.
ON_CPU = Tactics(1024, 4096, (), "eager", has_threads=True)
ON_GPU = Tactics(32_768, 16_384, (16, 32, 48, 64, 96, 128, 192, 256, 384), None, has_threads=False)


def tactics_of(device: torch.device) -> Tactics:
    return ON_CPU if device.type == "cpu" else ON_GPU


def can_compile(device: torch.device) -> bool:
    """Whether it is a recent CUDA device, which small steps would leave waiting for Python."""
    return device.type == "cuda" and has_bfloat16(device)


def device_of(name: str | None) -> torch.device:
    """Return the named device, which must work; for None, a GPU if there is one."""
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        with within_memory():
            torch.ones(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"torch cannot use the device {name} ({first_line(error)})") from None
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    able = torch.cpu.get_capabilities() if device.type == "cpu" else {}
    return any(able.get(name) for name in ("avx512_bf16", "amx_bf16"))


@contextmanager
def within_memory() -> Iterator[None]:
    """Turn torch's errors for a full device into Python's own, which commands tell in a line."""
    try:
        yield
    except RuntimeError as error:
        if not (isinstance(error, torch.OutOfMemoryError) or any(s in str(error) for s in FULL)):
            raise
        if "CPUAllocator" in str(error):
            raise MemoryError("The encoder needs less with a --max-length under 256.") from None
        advice = "free some, or use --device cpu"
        raise MemoryError(
            f"The GPU has too little memory left for the encoder: {advice}."
        ) from None


@contextmanager
def torch_threads(n_threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(n_threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)
