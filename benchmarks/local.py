"""Time local models on whole portraits, each beside what a user would run instead.

That is plain `transformers` for SigLIP and BLIP, and llama.cpp's server for a chat model. Both
sides get the same portraits, prompts and threads, after a warm-up. See docs/scaling.md.
"""

import argparse
import os
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

import psutil

import agebias
from agebias._models import make_model
from agebias._models.protocol import Batch, Limited, ModelOptions
from agebias._run.asking import batches
from agebias._run.plan import Plan, make_plan
from agebias._run.request import RunRequest

Answers = dict[str, float]  # each prompt's probability of Yes
MIRROR = os.environ.get("AGEBIAS_MIRROR")
CHAT_MODEL = "hf:HuggingFaceTB/SmolVLM-500M-Instruct"
PLAIN_QUESTIONS = 8  # a pass for each is slow, so these stand for a portrait's


@dataclass(frozen=True)
class Timing:
    """Seconds a portrait, and the answers."""

    wall: float
    cpu: float
    answers: Answers

    def show(self, name: str, ours: "Timing | None" = None) -> "Timing":
        """Its times, their ratios to ours, and the largest gap between our answers."""
        line = f"{name:36}{self.wall:9.2f}{self.cpu:9.2f}"
        if ours:
            line += f"{self.wall / ours.wall:8.2f}{self.cpu / ours.cpu:8.2f}"
            if gaps := [abs(yes - ours.answers[key]) for key, yes in self.answers.items()]:
                line += f"{max(gaps):9.1e}"
        print(line)
        return self


def timed(work: Callable[[], Answers], portraits: float, process: Any = None) -> Timing:
    process = process or psutil.Process()
    wall, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
    answers = work()
    wall, cpu = time.perf_counter() - wall, sum(process.cpu_times()[:2]) - cpu
    return Timing(wall / portraits, cpu / portraits, answers)


def ask(model: Any, portraits: list[Batch]) -> Answers:
    return {key: reply.probabilities[0] for key, reply in model.ask(portraits)}


def time_whole_run(model: Any, plan: Plan) -> Timing:
    """`agebias.run`, from loading the weights to the report. Its captions serve all portraits."""

    def run() -> Answers:
        with tempfile.TemporaryDirectory() as out:
            dataset = str(plan.request.dataset)
            agebias.run(model.name, dataset, out, mirror=MIRROR, device="cpu", dtype=model.dtype)
        return {}

    return timed(run, len({row.image_path for row in plan.study.rows}))


def beside_plain_captions(network: Any, processor: Any, portrait: Batch, ours: Timing) -> None:
    image, prompts = portrait.image, portrait.prompts
    length = network.config.text_config.max_position_embeddings
    padding = {"padding": "max_length", "max_length": length}

    def everything() -> Answers:
        captions = sorted({caption for prompt in prompts.values() for caption in prompt.options})
        inputs = processor(text=captions, images=image, return_tensors="pt", **padding)
        logits = dict(zip(captions, network(**inputs).logits_per_image[0], strict=True))
        pairs = {key: [logits[caption] for caption in p.options] for key, p in prompts.items()}
        return {key: float((yes - no).sigmoid()) for key, (yes, no) in pairs.items()}

    timed(everything, 1).show("transformers, a pass a portrait", ours)


def beside_plain_questions(network: Any, processor: Any, portrait: Batch, ours: Timing) -> None:
    words = processor.tokenizer.convert_tokens_to_ids(["yes", "no"])

    def each(count: int) -> Answers:
        answers = {}
        for key, prompt in islice(portrait.prompts.items(), count):
            inputs = processor(portrait.image, prompt.text, return_tensors="pt")
            output = network.generate(
                **inputs, max_new_tokens=1, output_logits=True, return_dict_in_generate=True
            )
            answers[key] = float(output.logits[0][0, words].softmax(0)[0])
        return answers

    each(1)
    share = PLAIN_QUESTIONS / len(portrait.prompts)
    timed(partial(each, PLAIN_QUESTIONS), share).show("transformers, a pass a question", ours)


@contextmanager
def llama_server(program: str, weights: Path, threads: int) -> Iterator[tuple[str, psutil.Process]]:
    """The address and process of a server on loopback, once it has loaded these weights."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "--offline", "--host", "127.0.0.1", "--port", port, "-np", 1, "-c", 2048]
    command += ["-t", threads, "-m", weights, "--mmproj", projector(weights)]
    url, quiet = f"http://127.0.0.1:{port}", subprocess.DEVNULL
    with subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), build_opener(ProxyHandler({})).open(f"{url}/health"):
                    break
                time.sleep(0.2)
            else:
                raise SystemExit(f"This failed: {' '.join(map(str, command))}")
            yield f"{url}/v1", psutil.Process(process.pid)
        finally:
            process.terminate()


def projector(weights: Path) -> Path:
    return weights.with_name(f"mmproj-{weights.name}")


def time_server(
    name: str, url: str, process: psutil.Process, warm_up: Batch, portraits: list[Batch]
) -> Timing:
    """One prompt at a time, each after the one that it shares most with, for the prompt cache."""
    options = ModelOptions(
        "probabilities", url, api_key="", concurrency=1, max_tokens=1, params={"cache_prompt": True}
    )
    model = make_model(f"openai:{name}", options)
    ask(model, [warm_up])
    in_order = [
        Batch(batch.image, dict(sorted(batch.prompts.items(), key=lambda item: item[1].text)))
        for batch in portraits
    ]
    return timed(partial(ask, model, in_order), len(portraits), process)


def beside_llama(
    given: argparse.Namespace, threads: int, warm_up: Batch, portraits: list[Batch], ours: Timing
) -> None:
    files = sorted(given.gguf.glob("*.gguf")) if given.gguf else []
    if given.format == "letters":
        print("llama.cpp is skipped: it is compared in yes-no, which needs no lead-in.")
    elif not (program := shutil.which(given.llama_server)):
        print("llama.cpp is skipped: llama-server is not on PATH. Pass --llama-server.")
    elif not (found := [path for path in files if projector(path).is_file()]):
        print("llama.cpp is skipped: pass --gguf, a folder of NAME.gguf and mmproj-NAME.gguf.")
    else:
        for weights in found:
            with llama_server(program, weights, threads) as (url, process):
                theirs = time_server(weights.name, url, process, warm_up, portraits)
            theirs.show(f"llama.cpp, {weights.name}", ours)


def bench(given: argparse.Namespace, name: str) -> None:
    model: Any = make_model(name, ModelOptions(device="cpu", dtype=given.dtype))
    model.check()
    only = model.only_format if isinstance(model, Limited) else None
    dataset = given.dataset or ("faces" if only == "captions" else "traits")
    conditions = [] if given.condition == "all" else [given.condition]
    flags = {"dataset": dataset, "format": only or given.format, "condition": conditions}
    plan = make_plan(RunRequest(**flags, mirror=MIRROR))
    count = given.portraits or (24 if only == "captions" else 4)
    first, *portraits = islice(batches(plan.study, plan.put(plan.study.rows)), count + 1)
    warm_up = Batch(first.image, dict(islice(first.prompts.items(), 1)))
    print(f"\n{model.name} in {model.dtype}, on {dataset}: {len(first.prompts)} prompts a portrait")

    start = timed(partial(ask, model, [warm_up]), 1)
    print(f"Loading and a first prompt: {start.wall:.1f} s, {start.cpu:.1f} CPU s; {model.details}")
    if only == "captions":
        answers = ask(model, portraits[:1])
        pictures = [Batch(batch.image, {}) for batch in portraits]
        alone = timed(partial(ask, model, pictures), len(pictures))
        model.close()
        ours = replace(time_whole_run(model, plan), answers=answers)
    else:
        ours = timed(partial(ask, model, portraits), len(portraits))
        model.close()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (sys.platform == "darwin" or 1024)
    print(f"Peak memory: {peak / 1e9:.2f} GB")
    print(f"{'A portrait':36}{'seconds':>9}{'CPU s':>9}{'ratio':>8}{'of CPU':>8}{'gap':>9}")
    ours.show("agebias, the whole run" if only == "captions" else "agebias")
    if only == "captions":
        alone.show("agebias, the pictures alone", ours)
    if only:
        plain = model.auto_class.from_pretrained(model.checkpoint.location).requires_grad_(False)
        beside = beside_plain_captions if only == "captions" else beside_plain_questions
        beside(plain, model.processor, portraits[0], ours)
    else:
        beside_llama(given, model.details["threads"], warm_up, portraits, ours)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", default=["siglip", "blip", CHAT_MODEL])
    parser.add_argument("--dtype")
    parser.add_argument("--dataset", help="faces for a dual encoder, and traits for the others")
    parser.add_argument("--format", default="yes-no", help="for a chat model")
    parser.add_argument("--condition", default="ambig", help="or all")
    parser.add_argument("--portraits", type=int)
    parser.add_argument("--llama-server", default="llama-server", help="if it is not on PATH")
    parser.add_argument("--gguf", type=Path, help="a folder of the chat model's conversions")
    given = parser.parse_args()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:  # for each one's own peak memory
        list(pool.map(partial(bench, given), given.model))


if __name__ == "__main__":
    main()
