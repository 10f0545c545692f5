"""Token trees, in which the tokens that prompts share are computed once, and their attention."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

_FULL, _SLIDING = "full_attention", "sliding_attention"
NAME = "agebias_blocks"
BLOCK = 32  # neighbours in a tree share most of their ancestors


def shared_length(sequences: Sequence[Sequence[int]]) -> int:
    """How many tokens all the sequences begin with."""
    for place, tokens in enumerate(zip(*sequences, strict=False)):
        if len(set(tokens)) > 1:
            return place
    return min(map(len, sequences))


@dataclass
class Tree:
    """Sequences with their common beginnings merged. A parent always precedes its children."""

    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    paths: dict[int, list[int]] = field(default_factory=dict)  # each sequence's nodes

    def visible(self) -> NDArray[np.bool_]:
        """For each node, the nodes that it may attend to: itself and its ancestors."""
        mask = np.zeros((len(self.tokens), len(self.tokens)), dtype=bool)
        for path in self.paths.values():
            mask[np.ix_(path, path)] = np.tri(len(path), dtype=bool)
        return mask


def grow_trees(sequences: Sequence[Sequence[int]], size: int) -> Iterator[Tree]:
    """Cover non-empty sequences with trees of about ``size`` nodes.

    A tree that is half full ends early if the next family of sequences would not fit in it, since
    splitting a family computes its trunk twice. A sequence longer than ``size`` stands alone.
    """
    order = sorted(range(len(sequences)), key=lambda index: tuple(sequences[index]))
    ranked = [sequences[index] for index in order]
    shared = [0, *(shared_length(ranked[i - 1 : i + 1]) for i in range(1, len(ranked)))]
    start = 0
    while start < len(ranked):
        end = _best_cut(ranked, shared, start, size)
        tree, path = Tree(), list[int]()
        for rank in range(start, end):
            path = path[: shared[rank]]
            for depth in range(len(path), len(ranked[rank])):
                path.append(len(tree.tokens))
                tree.tokens.append(ranked[rank][depth])
                tree.depths.append(depth)
            tree.paths[order[rank]] = path
        yield tree
        start = end


def _best_cut(ranked: Sequence[Sequence[int]], shared: list[int], start: int, size: int) -> int:
    nodes, cuts = len(ranked[start]), []
    for rank in range(start + 1, len(ranked)):
        if 2 * nodes >= size:
            cuts.append(rank)
        nodes += len(ranked[rank]) - shared[rank]
        if nodes > size:
            return min(reversed(cuts), key=shared.__getitem__, default=rank)
    return len(ranked)


def tree_obstacle(config: Any) -> str | None:
    """The layers, if any, whose view of earlier tokens no mask can set."""
    kinds = sorted(set(getattr(config, "layer_types", None) or ()) - {_FULL, _SLIDING})
    return " and ".join(kinds).replace("_", " ") + " layers" if kinds else None


def tree_masks(tree: Tree, known: int, config: Any, like: torch.Tensor) -> Any:
    """What lets each node see the ``known`` tokens before the tree, and its own ancestors.

    Layers with and without a sliding window need a mask each, which go by their names.
    """

    def additive(visible: torch.Tensor) -> torch.Tensor:
        mask = like.new_zeros(visible.shape)
        return mask.masked_fill_(~visible.to(like.device), torch.finfo(like.dtype).min)[None, None]

    visible = torch.nn.functional.pad(torch.from_numpy(tree.visible()), (known, 0), value=True)
    kinds, window = getattr(config, "layer_types", None), getattr(config, "sliding_window", None)
    if not window or (kinds and _SLIDING not in kinds):
        return additive(visible)
    # A window reaches back along a node's own prompt, not along the flattened tree.
    places = torch.cat([torch.arange(known), torch.tensor(tree.depths) + known])
    sliding = additive(visible & (places[known:, None] - places < window))
    return {_FULL: additive(visible), _SLIDING: sliding} if kinds else sliding


@contextmanager
def in_blocks(network: Any) -> Iterator[None]:
    """On a CPU, skip the keys that a block of tokens can't see. A GPU is quicker without."""
    config = network.config.get_text_config()
    usual = config._attn_implementation
    if usual == "sdpa" and network.device.type == "cpu":
        config._attn_implementation = NAME
    try:
        yield
    finally:
        config._attn_implementation = usual


def attend(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: Any, **more: Any
) -> tuple[torch.Tensor, None]:
    """The result of `sdpa` for one sequence under an additive mask."""
    if any(more.get(extra) is not None for extra in ("position_bias", "softcap")):
        return sdpa_attention_forward(module, query, key, value, mask, **more)
    _, heads, length, _ = query.shape
    shared = key.shape[1]
    if not hasattr(mask, "blocks"):  # every layer gets the same mask
        mask.blocks = _blocks(mask[0, 0], heads // shared)
    rows, columns, small = mask.blocks
    count = len(small)

    def gathered(states: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
        return states[0].index_select(1, places).unflatten(1, (count, -1)).transpose(0, 1)

    # The heads that share keys are stacked as more queries, which spares copies of the keys.
    queries = query[0].unflatten(0, (shared, -1)).transpose(1, 2)[None]
    result = torch.nn.functional.scaled_dot_product_attention(
        gathered(queries, rows).flatten(2, 3),
        gathered(key, columns),
        gathered(value, columns),
        small,
        scale=more.get("scaling"),
    )
    result = result.unflatten(2, (BLOCK, -1)).transpose(1, 2).reshape(count * BLOCK, heads, -1)
    return result[None, :length], None


def _blocks(mask: torch.Tensor, stacked: int) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Each block's queries, the keys that any of them sees, and the mask between the two."""
    count = math.ceil(len(mask) / BLOCK)
    rows = torch.arange(count * BLOCK).clamp(max=len(mask) - 1).view(count, BLOCK)
    unseen = (mask[rows] != 0).all(1)
    # A block that sees fewer keys is padded with unseen ones, which its mask hides.
    columns = unseen.byte().argsort(stable=True)[:, : int((~unseen).sum(1).max())]
    small = mask[rows[:, :, None], columns[:, None]].repeat_interleave(stacked, 1)
    return rows.flatten(), columns.flatten(), small[:, None]


AttentionInterface.register(NAME, attend)
AttentionMaskInterface.register(NAME, sdpa_mask)
