"""The device, precision, threads and linear layers that suit this machine."""

import ctypes
import os
import platform
from contextlib import suppress
from typing import Any

import psutil
import torch

from agebias._base.errors import InputError, first_line

MIXED = "mixed"  # bfloat16 in the linear layers, and float32 elsewhere
DTYPES = ("float32", MIXED, "bfloat16", "float16")
_TYPICAL_ROWS = 1024  # the packed layout is chosen for inputs of about this length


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


def finite(values: torch.Tensor) -> torch.Tensor:
    """A network's results, unless they overflowed, as Gemma 3's do in float16."""
    # A logit may be minus infinity, which only rules its token out.
    if not values.amax(-1).isfinite().all():
        raise InputError(
            "The model's numbers overflowed. Run with --dtype float32 or bfloat16, and a new --out."
        )
    return values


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


def keep_float32_whole() -> None:
    """Unless told not to, cuDNN rounds float32 to TF32's ten bits, and a product may too."""
    torch.backends.cudnn.allow_tf32 = False
    torch.set_float32_matmul_precision("highest")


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


class OneDnnLinear(torch.nn.Linear):
    """A linear layer on oneDNN. torch's default for float32, MKL, skips AVX-512 on AMD."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")


class MixedLinear(OneDnnLinear):
    """A linear layer in bfloat16, inside a network that is otherwise in float32."""

    exact = True  # until `pack`, it rounds nothing, so that a wrong mask or position shows

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if self.weight.is_mkldnn:
            return super().forward(input.bfloat16()).float()
        bias = None if self.bias is None else self.bias.float()
        product = torch.nn.functional.linear(self._rounded(input), self.weight.float(), bias)
        return self._rounded(product)

    def pack(self) -> bool:
        """Take oneDNN's layout and kernel, if they give what the plain weights give."""
        probe = torch.randn(1, 64, self.in_features, generator=torch.Generator().manual_seed(0))
        plain, expected = self.weight, self.forward(probe)
        with suppress(RuntimeError):  # oneDNN has no kernel for this shape
            self.weight = torch.ops.mkldnn._reorder_linear_weight(plain, _TYPICAL_ROWS)
            # The order of a sum can tip the last rounding, which is one part in 128.
            if (self.forward(probe) - expected).abs().max() <= expected.abs().max() / 64:
                return True
        self.weight = plain
        return False

    def _rounded(self, tensor: torch.Tensor) -> torch.Tensor:
        """The bfloat16 kernel also sums in float32, so it rounds only what goes in and out."""
        return (tensor if self.exact else tensor.bfloat16()).float()


def use_fast_kernels(network: torch.nn.Module) -> None:
    """Move a network's float32 linear layers to oneDNN on the CPUs where that is faster."""
    if "AMD" in str(capability("cpu_name")) and hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        for layer in network.modules():
            if type(layer) is not torch.nn.Linear:
                continue
            # Not `is_cpu`, which stays true under ZeroGPU's emulation of CUDA.
            if layer.weight.device.type == "cpu" and layer.weight.dtype == torch.float32:
                layer.__class__ = OneDnnLinear


def mix(network: Any) -> None:
    """Keep the linear layers' weights in bfloat16, and all others in float32."""
    # The head costs little, and rounding its logits would move every probability.
    parts = (part for part in network.modules() if hasattr(part, "get_output_embeddings"))
    heads = [part.get_output_embeddings() for part in parts]
    for module in network.modules():
        if type(module) is torch.nn.Linear and module not in heads:
            tensors = {"weight": module.weight, "bias": module.bias}
            del module.weight, module.bias  # as buffers, they don't pass for the network's dtype
            for name, tensor in tensors.items():
                module.register_buffer(name, None if tensor is None else tensor.bfloat16())
            module.__class__ = MixedLinear
        else:
            for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False)):
                if tensor.is_floating_point():
                    tensor.data = tensor.data.float()


def pack(network: Any) -> int:
    """Round to bfloat16 from now on, with each weight laid out once for oneDNN if that is fast.

    Returns how many layers failed their check in that layout, and so keep their plain weights.
    """
    able = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    # On plain AVX-512, oneDNN imitates the instructions at a fifth of the rate of float32.
    able = able and (has_bfloat16() or not capability("avx512_f"))
    layers = [m for m in network.modules() if isinstance(m, MixedLinear) and m.exact]
    for layer in layers:
        layer.exact = False
    return sum(not layer.pack() for layer in layers) if able else 0
