"""Prompts for tiny models, and their answers on the chosen path and by plain passes."""

import numpy as np
import pytest

from agebias._models.protocol import Batch
from agebias._prompting.formats import load_format
from agebias.dataset._questions import load_questions

PROMPTS = [
    load_format("letters").prompt(question.context(condition), question.question, order)
    for question in load_questions()[:2]
    for condition, order in (("ambig", 0), ("ambig", 1), ("neg", 2))
]


def replies(model, image, prompts=PROMPTS):
    got = dict(model.ask([Batch(image, {str(key): prompt for key, prompt in enumerate(prompts)})]))
    return [got[str(key)] for key in range(len(prompts))]


def probabilities(model, image, prompts=PROMPTS):
    return np.array([reply.probabilities for reply in replies(model, image, prompts)])


def assert_plain(model, image, prompts=PROMPTS):
    from agebias._models.local.weighing import Weigher

    got = probabilities(model, image, prompts)
    reference = Weigher(model.encoder, model.passes.plain, None)
    reference.lead_ins = model.weigher.lead_ins
    shares = np.array(reference.weigh(model.encoder.encode(image, prompts)))
    assert got == pytest.approx(shares / shares.sum(-1, keepdims=True), abs=1e-4)
    return got
