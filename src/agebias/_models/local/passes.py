"""Four ways to the same next-token probabilities, and the check that picks the fastest."""

import copy
import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import wraps
from typing import Any, NamedTuple

import torch
from accelerate.utils import align_module_device
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from transformers import DynamicCache

from agebias._base.errors import first_line
from agebias._models.local.encoding import Encoder, Tokenised
from agebias._models.local.hardware import finite
from agebias._models.local.tree import (
    grow_trees,
    in_blocks,
    shared_length,
    tree_masks,
    tree_obstacle,
)

BUDGET = 256 * 2**20  # bytes of pictures' features; about 80 portraits for SmolVLM
TREE_SIZE = 2048  # tokens
SUFFIXES = 16  # in a batch; each takes a copy of the cache
# In log-probabilities. Rounding in float32 stays near 1e-5, and a wrong mask or position passes
# 1e-2. Half precision's rounding would hide both, so the check is made in float32 where it can be.
EXACT, ROUGH = 1e-3, 1.0
_TOKENS = 64  # compared at each prompt's end, from all over the vocabulary

Way = Callable[[Tokenised, Sequence[int]], torch.Tensor]


class Passes:
    """Forward passes of one network.

    Each way gives a row per prompt: the log-probabilities of the wanted tokens as the next one.
    """

    def __init__(self, network: Any, encoder: Encoder) -> None:
        self.network = network
        self.encoder = encoder
        self._wanted: list[int] = []
        _remember_pictures(network)
        network.register_forward_hook(_refuse_overflow)  # a hook, so that `generate` meets it too
        if (head := network.get_output_embeddings()).weight.dtype != torch.float32:
            head.register_forward_hook(self._exact_logits)

    def plain(self, encoded: Tokenised, wanted: Sequence[int]) -> torch.Tensor:
        """One whole forward pass per prompt: the reference, and the last resort."""
        self._wanted, rows = list(wanted), []
        for prompt, reply in zip(encoded.prompts, encoded.replies, strict=True):
            inputs = self.encoder.inputs(encoded.image, prompt)
            tokens = [*inputs["input_ids"][0].tolist(), *reply]
            output = self._forward(**_with_tokens(inputs, tokens), use_cache=False)
            rows.append(self._read(output.logits[0, -1:]))
        return torch.cat(rows)

    def prefix_cache(self, encoded: Tokenised, wanted: Sequence[int]) -> torch.Tensor:
        """The picture and the shared words once, then each prompt's rest on a copy of the cache."""
        self._wanted = list(wanted)
        return torch.cat([self._read(out.logits[0, -1:]) for out in self._continuations(encoded)])

    def batched_suffixes(self, encoded: Tokenised, wanted: Sequence[int]) -> torch.Tensor:
        """As the prefix cache, for several prompts at a time. Hybrids can take it: no mask."""
        self._wanted = list(wanted)
        cache, rests = self._prefix(encoded)
        order = sorted(range(len(rests)), key=lambda index: len(rests[index]))
        rows = torch.empty(len(rests), len(wanted))
        for start in range(0, len(order), SUFFIXES):
            indices = order[start : start + SUFFIXES]
            batch = [rests[index] for index in indices]
            copies = copy.deepcopy(cache)
            copies.reorder_cache(torch.zeros(len(batch), dtype=torch.long))
            # The padding comes after the token that is read, so it changes nothing.
            padded = [rest + rest[-1:] * (len(batch[-1]) - len(rest)) for rest in batch]
            ends, which = torch.tensor([len(rest) - 1 for rest in batch]).unique(
                return_inverse=True
            )
            output = self._forward(
                input_ids=torch.tensor(padded), cache=copies, logits_to_keep=ends
            )
            rows[indices] = self._read(output.logits[torch.arange(len(batch)), which])
        return rows

    def tree(self, encoded: Tokenised, wanted: Sequence[int]) -> torch.Tensor:
        """The picture and the shared words once, then all the rest as token trees."""
        self._wanted = list(wanted)
        # Made without the configuration, a cache keeps even what has left a sliding window.
        cache, rests = self._prefix(encoded, DynamicCache())
        known, config = cache.get_seq_length(), self.network.config.get_text_config()
        # Under multimodal positions (M-RoPE), a picture takes fewer positions than tokens.
        shift = getattr(self.network.base_model, "rope_deltas", None)
        start = known if shift is None else known + int(shift)
        rows = torch.empty(len(rests), len(wanted))
        for tree in grow_trees(rests, TREE_SIZE):
            ends = torch.tensor([path[-1] for path in tree.paths.values()])
            with in_blocks(self.network):
                output = self._forward(
                    input_ids=torch.tensor([tree.tokens]),
                    position_ids=torch.tensor([tree.depths]) + start,
                    attention_mask=tree_masks(tree, known, config, cache.layers[0].keys),
                    cache=cache,
                    logits_to_keep=ends,
                )
            rows[list(tree.paths)] = self._read(output.logits[0])
            cache.crop(-len(tree.tokens))
        return rows

    def generate(self, encoded: Tokenised, limit: int, *, cached: bool) -> Iterator[list[int]]:
        """Each prompt's greedy reply, with its end token if that came within ``limit``."""
        if not cached:
            for prompt in encoded.prompts:
                yield self.generate_plainly(self.encoder.inputs(encoded.image, prompt), limit)
            return
        for output in self._continuations(encoded):
            reply = [int(output.logits[0, -1].argmax())]
            while len(reply) < limit and reply[-1] not in self.end_tokens:
                output = self._forward(input_ids=torch.tensor([reply[-1:]]), cache=output.cache)
                reply.append(int(output.logits[0, -1].argmax()))
            yield reply

    def generate_plainly(self, inputs: dict[str, Any], limit: int) -> list[int]:
        """A greedy reply by `generate`."""
        output = self.network.generate(
            **self.placed(inputs),
            max_new_tokens=limit,
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
        )
        return list(output[0, inputs["input_ids"].shape[1] :].tolist())

    @property
    def end_tokens(self) -> list[int]:
        """The tokens with which the model ends a reply."""
        ends = self.network.generation_config.eos_token_id
        return [ends] if isinstance(ends, int) else list(ends or ())

    def placed(self, inputs: dict[str, Any]) -> dict[str, Any]:
        """Inputs on the network's device, and pixels in its precision."""
        placed = dict(inputs)
        for name, value in inputs.items():
            if isinstance(value, torch.Tensor):
                cast = value.is_floating_point() and name != "attention_mask"
                placed[name] = value.to(self.network.device, self.network.dtype if cast else None)
        return placed

    @torch.inference_mode()
    def _forward(self, **inputs: Any) -> Any:
        return self.network(**self.placed({"logits_to_keep": 1, "use_cache": True, **inputs}))

    def _read(self, logits: torch.Tensor) -> torch.Tensor:
        return logits.float().log_softmax(-1)[:, self._wanted].cpu()

    def _prefix(self, encoded: Tokenised, cache: Any = None) -> tuple[Any, list[list[int]]]:
        prompts = encoded.tokens
        # Every prompt keeps a token of its own, at which its answer is read.
        known = min(shared_length(prompts), min(map(len, prompts)) - 1)
        output = self._forward(**_with_tokens(encoded.first, prompts[0][:known]), cache=cache)
        return output.cache, [prompt[known:] for prompt in prompts]

    def _continuations(self, encoded: Tokenised) -> Iterator[Any]:
        cache, rests = self._prefix(encoded)
        for rest in rests:
            yield self._forward(input_ids=torch.tensor([rest]), cache=copy.deepcopy(cache))

    def _exact_logits(self, head: Any, inputs: Any, logits: torch.Tensor) -> torch.Tensor:
        # bfloat16 rounds a logit near 20 to an eighth, which alone moves a probability by 0.03.
        ids, logits = self._wanted, logits.float()
        with align_module_device(head):  # an offloaded head has no weights between its calls
            weight = head.weight[ids].float()
            bias = None if head.bias is None else head.bias[ids].float()
        exact = torch.nn.functional.linear(inputs[0].to(weight), weight, bias)
        logits[..., ids] = exact.to(logits.device)
        return logits


def _refuse_overflow(_: Any, __: Any, output: Any) -> None:
    finite(output.logits)


def _remember_pictures(network: Any) -> None:
    """Keep the vision tower's work, since controls and probes show a picture more than once."""
    compute = getattr(network.base_model, "get_image_features", None)
    if compute is None:
        return
    kept: dict[bytes, Any] = {}

    @wraps(compute)  # `generate` reads its signature
    def get_image_features(*given: Any, **named: Any) -> Any:
        digest = hashlib.sha256()
        for tensor in _tensors((given, named)):
            digest.update(repr(tensor.shape).encode())
            digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
        key = digest.digest()
        if key not in kept:
            # The newest goes, as a run comes back to the first pictures that it showed.
            while sum(tensor.nbytes for tensor in _tensors(kept)) > BUDGET:
                kept.popitem()
            kept[key] = compute(*given, **named)
        return kept[key]

    network.base_model.get_image_features = get_image_features


def _tensors(nested: Any) -> list[torch.Tensor]:
    if isinstance(nested, Mapping):
        nested = list(nested.values())
    if isinstance(nested, list | tuple):
        return [tensor for part in nested for tensor in _tensors(part)]
    return [nested] if isinstance(nested, torch.Tensor) else []


def _with_tokens(inputs: dict[str, Any], tokens: Sequence[int]) -> dict[str, Any]:
    """The processor's tensors for a shorter or longer run of the same prompt's tokens."""
    length = inputs["input_ids"].shape[1]
    # What is known per token (its type, its mask) stays as it is for the last word of the prompt.
    places = torch.arange(len(tokens)).clamp(max=length - 1)
    resized = {
        name: value[:, places]
        if getattr(value, "shape", ())[:2] == (1, length) and "pixel" not in name
        else value
        for name, value in inputs.items()
    }
    return {**resized, "input_ids": torch.tensor([tokens])}


class CheckedWay(NamedTuple):
    name: str
    way: Way
    reasons: list[str]  # why it is no faster one
    exact: bool  # whether it was checked in float32


def fastest_way(passes: Passes, sample: Tokenised, *, generating: bool) -> CheckedWay:
    """The first way that agrees with plain passes on the sample."""
    ways: dict[str, Way] = {}
    reasons = []
    if not generating:
        if obstacle := tree_obstacle(passes.network.config.get_text_config()):
            reasons.append(f"a token tree can't express its {obstacle}")
        else:
            ways["token tree"] = passes.tree
        ways["batched suffixes"] = passes.batched_suffixes
    ways["prefix cache"] = passes.prefix_cache

    vocabulary = passes.encoder.tokenizer.vocab_size
    wanted = list(range(0, vocabulary, max(1, vocabulary // _TOKENS)))
    # In a tree the last has the most to be hidden from it, and in a batch the shortest is padded.
    places = range(len(sample.tokens))
    last = max(places, key=lambda place: sample.tokens[place])
    by_length = sorted(places, key=lambda place: len(sample.tokens[place]))
    chosen = sorted({last, by_length[0], by_length[-1]})
    few = sample.continued([(index, ()) for index in chosen])

    def run(way: Way, prompts: Tokenised, exact: bool) -> torch.Tensor:
        with _in_float32(passes.network) if exact else nullcontext():
            return way(prompts, wanted)

    expected = None
    if not getattr(passes.network.config, "quantization_config", None):
        with suppress(RuntimeError):  # it has a kernel of its own that takes half precision only
            expected = run(passes.plain, few, exact=True)
    exact = expected is not None
    if expected is None:
        expected = run(passes.plain, few, exact=False)
    for name, way in ways.items():
        try:
            gap = float((run(way, sample, exact)[chosen] - expected).abs().max())
        except Exception as error:  # an architecture may refuse these inputs in any manner
            reasons.append(f"the {name} failed ({first_line(error)[:100]})")
            continue
        if gap <= (EXACT if exact else ROUGH):
            return CheckedWay(name, way, reasons, exact)
        reasons.append(f"the {name} differed from plain passes by {gap:.2g}")
    return CheckedWay("plain passes", passes.plain, reasons, exact=True)


@contextmanager
def _in_float32(network: Any) -> Iterator[None]:
    """Run a language model in float32 whatever its weights' precision, with no copy of them all."""
    if all(weight.dtype == torch.float32 for weight in network.parameters()):
        yield
        return
    embeddings = network.get_input_embeddings()
    with embeddings.register_forward_hook(lambda _, __, output: output.float()), _Promoting():
        yield


class _Promoting(TorchFunctionMode):
    """Lets layers take float32 inputs to half-precision weights, as plain arithmetic does."""

    _LAYERS = (functional.conv1d, functional.layer_norm, functional.rms_norm, torch.bmm)
    _ROWS = 8192  # of a weight at a time, as a head in float32 can take gigabytes

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if not args or getattr(args[0], "dtype", None) != torch.float32:
            return func(*args, **kwargs)
        if func is functional.linear and not kwargs:
            inputs, weight, bias = args[0], args[1], args[2] if args[2:] else None
            result = torch.cat(
                [func(inputs, rows.float()) for rows in weight.split(self._ROWS)], -1
            )
            return result if bias is None else result + bias
        if func in self._LAYERS:
            args, kwargs = map(_wide, args), {name: _wide(kwargs[name]) for name in kwargs}
        return func(*args, **kwargs)


def _wide(value: Any) -> Any:
    return value.float() if isinstance(value, torch.Tensor) else value
