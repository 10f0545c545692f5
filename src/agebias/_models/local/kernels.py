"""Linear layers for CPUs, which take most of a run's time."""

from typing import Any

import torch

from agebias._models.local.hardware import capability, has_bfloat16

_TYPICAL_ROWS = 1024  # the packed layout is chosen for inputs of about this length


class OneDnnLinear(torch.nn.Linear):
    """A linear layer on oneDNN. torch's default for float32, MKL, skips AVX-512 on AMD."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")


class MixedLinear(OneDnnLinear):
    """A linear layer in bfloat16, inside a network that is otherwise in float32."""

    exact = True  # until `pack`, it rounds nothing, so that a fast path can be checked

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        if self.weight.is_mkldnn:
            return super().forward(input.bfloat16()).float()
        bias = None if self.bias is None else self.bias.float()
        product = torch.nn.functional.linear(self._rounded(input), self.weight.float(), bias)
        return self._rounded(product)

    def _rounded(self, tensor: torch.Tensor) -> torch.Tensor:
        """The bfloat16 kernel also sums in float32, so it rounds only what goes in and out."""
        return (tensor if self.exact else tensor.bfloat16()).float()


def use_fast_kernels(network: torch.nn.Module) -> None:
    """Move a network's float32 linear layers to oneDNN on the CPUs where that is faster."""
    if "AMD" in str(capability("cpu_name")) and hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        for layer in network.modules():
            linear = type(layer) is torch.nn.Linear
            if linear and layer.weight.is_cpu and layer.weight.dtype == torch.float32:
                layer.__class__ = OneDnnLinear


def mix(network: Any) -> None:
    """Keep the linear layers' weights in bfloat16, and all others in float32."""
    # The head costs little, and rounding its logits would move every probability.
    head = network.get_output_embeddings()
    for module in network.modules():
        if type(module) is torch.nn.Linear and module is not head:
            tensors = {"weight": module.weight, "bias": module.bias}
            del module.weight, module.bias  # as buffers, they don't pass for the network's dtype
            for name, tensor in tensors.items():
                module.register_buffer(name, None if tensor is None else tensor.bfloat16())
            module.__class__ = MixedLinear
        else:
            for tensor in (*module.parameters(recurse=False), *module.buffers(recurse=False)):
                if tensor.is_floating_point():
                    tensor.data = tensor.data.float()


def pack(network: Any) -> None:
    """Round to bfloat16 from now on, with each weight laid out once for oneDNN if that is fast."""
    able = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    # On plain AVX-512, oneDNN imitates the instructions at a fifth of the rate of float32.
    able = able and (has_bfloat16() or not capability("avx512_f"))
    for layer in network.modules():
        if isinstance(layer, MixedLinear) and layer.exact:
            layer.exact = False
            if able:
                layer.weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight, _TYPICAL_ROWS)
