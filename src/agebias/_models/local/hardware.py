"""Choose the device, precision, threads and matrix kernels that suit this machine."""

import ctypes
import os
import platform

import psutil
import torch

from agebias._base.errors import InputError, first_line

MIXED = "mixed"  # bfloat16 in the linear layers, and float32 elsewhere
DTYPES = ("float32", MIXED, "bfloat16", "float16")


def choose_device(wanted: str | None) -> str:
    """The user's device if it works, else this rank's GPU, else the CPU."""
    if wanted is None:
        if torch.cuda.is_available():
            return f"cuda:{int(os.environ.get('LOCAL_RANK', '0')) % torch.cuda.device_count()}"
        return "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        torch.zeros(1, device="cuda" if wanted == "auto" else wanted).item()
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"Can't use device {wanted!r}: {first_line(error)[:120]}. Try --device cpu."
        ) from error
    return wanted


def device_kind(device: str) -> str:
    """`cpu`, `cuda` or `mps`. The device `auto` spreads one model over all the GPUs."""
    return "cuda" if device == "auto" else torch.device(device).type


def check_dtype(dtype: str, device: str) -> None:
    """Refuse a precision that the device can't run in."""
    if dtype not in DTYPES:
        raise InputError(f"Unknown dtype {dtype!r}. Use one of: {', '.join(DTYPES)}.")
    if dtype == MIXED and device_kind(device) != "cpu":
        raise InputError(f"Mixed precision is for CPUs, not for {device}. Pass --device cpu.")


def default_dtype(device: str, stored: str | None) -> str:
    """The fastest precision here that does not round weights ``stored`` in float16."""
    kind = device_kind(device)
    if kind == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return "bfloat16" if native and stored != "float16" else "float16"
    return MIXED if kind == "cpu" and has_bfloat16() and stored != "float16" else "float32"


def has_bfloat16() -> bool:
    """Whether the CPU has x86 instructions that multiply in it."""
    return any(map(capability, ("avx512_bf16", "amx_bf16")))


def free_memory(device: str) -> int:
    """Bytes that a model could take on the device."""
    if device == "auto":
        return sum(torch.cuda.mem_get_info(gpu)[0] for gpu in range(torch.cuda.device_count()))
    if device_kind(device) == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return psutil.virtual_memory().available


def processor_name(device: str) -> str:
    """The chip's name, for the record of a run."""
    if device_kind(device) == "cuda":
        return torch.cuda.get_device_name(None if device == "auto" else device)
    return str(capability("cpu_name") or device)


def set_threads() -> None:
    """Share this process's physical cores among the ranks, unless OMP_NUM_THREADS says more."""
    ranks = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    chosen = os.environ.get("OMP_NUM_THREADS")
    # torchrun sets 1 on its own, which would leave most of a large CPU idle.
    if chosen and (ranks == 1 or chosen != "1"):
        return
    cores = psutil.cpu_count(logical=False) or 1
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    torch.set_num_threads(max(1, cores // ranks))


def keep_freed_memory() -> None:
    """Stop glibc from giving each layer's scratch memory back, only to fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 32 * 2**20)  # the most that it accepts
        mallopt(trim_threshold, 256 * 2**20)


def capability(name: str) -> object:
    """What torch knows of the CPU. An older torch knows nothing, so it gets plain float32."""
    known = hasattr(torch.cpu, "get_capabilities")
    return torch.cpu.get_capabilities().get(name) if known else None
