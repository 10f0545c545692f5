"""Turn a picture and its prompts into a `transformers` model's inputs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from jinja2 import TemplateError
from PIL.Image import Image
from transformers import PROCESSOR_MAPPING, AutoProcessor, ProcessorMixin
from transformers.utils import is_torchvision_available

from agebias._base.errors import InputError, first_line
from agebias._models.local.checkpoint import Checkpoint
from agebias._models.local.tree import shared_length
from agebias._prompting.prompts import Prompt

Tokens = tuple[int, ...]

_THOUGHT = re.compile(r"[<\[◁](?:/?think(?:ing)?)[>\]▷]|<\|channel>|<channel\|>", re.IGNORECASE)


def in_thought(text: str) -> bool:
    """Whether the text ends inside a block of reasoning."""
    marks = _THOUGHT.findall(text)
    return bool(marks) and "/" not in marks[-1] and marks[-1] != "<channel|>"


@dataclass(frozen=True)
class Tokenised:
    """A picture's prompts, with the picture processed once."""

    image: Image
    prompts: Sequence[Prompt]  # all with one system prompt
    first: dict[str, Any]  # the processor's tensors for the first prompt, pixels included
    tokens: list[list[int]]  # each whole prompt, picture tokens and reply included
    replies: Sequence[Tokens]  # what follows each prompt, as if the model had written it

    def continued(self, places: Sequence[tuple[int, Tokens]]) -> "Tokenised":
        """The prompts at these indices, each followed by the start of a reply."""
        return Tokenised(
            self.image,
            [self.prompts[index] for index, _ in places],
            self.first,
            [[*self.tokens[index], *reply] for index, reply in places],
            [self.replies[index] + reply for index, reply in places],
        )


class Encoder:
    """A model's processor and chat template, set to show a portrait as one tile if it can."""

    def __init__(self, name: str, processor: Any) -> None:
        if not getattr(processor, "chat_template", None) or not hasattr(
            processor, "image_processor"
        ):
            raise InputError(
                f"{name} has no chat template for pictures. Pass its instruction-tuned version."
            )
        self.processor = processor
        self.tokenizer = self.processor.tokenizer
        pictures = self.processor.image_processor
        # A portrait is smaller than one tile, so more tiles would only show it enlarged.
        if getattr(pictures, "do_image_splitting", False):
            pictures.do_image_splitting = False
            if getattr(pictures, "max_image_size", None):
                pictures.size = type(pictures.size)(**dict(pictures.max_image_size))
        added = [token.content for token in self.tokenizer.added_tokens_decoder.values()]
        markers = [re.escape(token) for token in added if re.fullmatch(r"[<\[].+[>\]]", token)]
        self._markers = re.compile("|".join(markers) or "(?!)")

    def spell(self, text: str) -> list[int]:
        """Tokens of a piece of a reply."""
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def tiles(self, image: Image) -> int:
        """How many tiles the picture becomes. Some families can't take fewer than two."""
        pixels: Any = self.inputs(image, Prompt("", ())).get("pixel_values")
        return int(pixels.shape[:-3].numel()) if hasattr(pixels, "shape") else 1

    def chat(self, prompt: Prompt, *, thinking: bool = False) -> str:
        """A prompt in the model's chat template, up to where its reply begins."""
        system = self._as_text(prompt.system)
        content = [{"type": "image"}, {"type": "text", "text": self._as_text(prompt.text)}]
        messages = [{"role": "user", "content": content}]
        if system:
            messages.insert(0, {"role": "system", "content": [{"type": "text", "text": system}]})
        try:
            chat: str = self.processor.apply_chat_template(
                messages, add_generation_prompt=True, enable_thinking=thinking
            )
        except TemplateError as error:
            raise InputError(
                f"The model's chat template refused a prompt: {first_line(error)[:160]}. "
                "If the format has a system prompt, move that into its wordings."
            ) from error
        if system.strip() not in chat:
            raise InputError(
                "The model's chat template leaves out a system prompt. "
                "Move it into the format's wordings."
            )
        return chat

    def inputs(self, image: Image, prompt: Prompt) -> dict[str, Any]:
        """One prompt, exactly as the processor gives it."""
        chat = self.chat(prompt)
        return dict(
            self.processor(
                text=[chat],
                images=[[image]],
                add_special_tokens=self._lacks_start(chat),
                return_tensors="pt",
            )
        )

    def encode(self, image: Image, prompts: Sequence[Prompt]) -> Tokenised:
        """Process the picture with the first prompt, and splice its tokens into the others.

        Prompts are tokenised whole, because tokens can merge across any cut in the text.
        """
        first = self.inputs(image, prompts[0])
        expanded = first["input_ids"][0].tolist()
        chats = [self.chat(prompt) for prompt in prompts]
        bare = self.tokenizer(chats, add_special_tokens=self._lacks_start(chats[0]))["input_ids"]
        tail = shared_length([expanded[::-1], bare[0][::-1]])
        head = len(bare[0]) - tail
        if shared_length(bare) >= head:
            tokens = [expanded[: len(expanded) - tail] + ids[head:] for ids in bare]
        else:  # this template does not put the picture before the words
            tokens = [self.inputs(image, prompt)["input_ids"][0].tolist() for prompt in prompts]
        return Tokenised(image, prompts, first, tokens, [()] * len(prompts))

    def _as_text(self, text: str) -> str:
        # A zero-width space keeps "<image>" in a user's question from acting as a control token.
        return self._markers.sub(lambda found: f"{found[0][0]}\u200b{found[0][1:]}", text)

    def _lacks_start(self, chat: str) -> bool:
        return not (self.tokenizer.bos_token and chat.startswith(self.tokenizer.bos_token))


def load_processor(name: str, checkpoint: Checkpoint) -> Any:
    """A model's processor, with no need of torchvision for its video part."""
    location = checkpoint.source
    where = {"revision": checkpoint.commit, "trust_remote_code": False}
    try:
        kind = PROCESSOR_MAPPING.get(type(checkpoint.config), None)
        if kind and not is_torchvision_available() and "video_processor" in kind.get_attributes():
            processor = _without_video(kind).from_pretrained(
                location, video_processor=None, **where
            )
        else:
            processor = AutoProcessor.from_pretrained(location, **where)
    except Exception as error:  # each processor meets a missing file in its own way
        if "torchvision" in str(error).lower() and not is_torchvision_available():
            raise InputError(
                f"The processor of {name} needs torchvision. Install the build "
                "that matches your torch, as https://pytorch.org/get-started/locally/ shows."
            ) from error
        raise InputError(
            f"Can't load the processor of {name}: {first_line(error)[:200]}. "
            "Install what it names, or check that the tokeniser's files and the picture settings "
            "are there."
        ) from error
    # Without its files, `transformers` makes a tokeniser that knows no word.
    tokenizer = getattr(processor, "tokenizer", processor)
    if not tokenizer.decode(tokenizer.encode("a person"), skip_special_tokens=True).strip():
        raise InputError(
            f"The tokeniser's files are missing from {name}. Save them beside the weights "
            "with `processor.save_pretrained`."
        )
    return processor


def _without_video(processor: Any) -> Any:
    """A processor class less its video part, which needs torchvision and which no portrait uses."""
    parts = [part for part in processor.get_attributes() if part != "video_processor"]
    members = {
        "get_attributes": classmethod(lambda _: parts),
        "video_processor": SimpleNamespace(num_frames=None, fps=None),  # read by chat templates
    }
    return type(processor.__name__, (processor, _Unfilmed), members)


class _Unfilmed(ProcessorMixin):
    """Drops the video part that a processor's constructor hands on by name."""

    def __init__(self, *parts: Any, video_processor: None = None, **named: Any) -> None:
        super().__init__(*parts, **named)
