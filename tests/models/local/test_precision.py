"""Which precision a model runs in, and what that loses."""

import pytest

import agebias
from agebias._base.errors import InputError
from agebias._models import make_model
from agebias._models.protocol import ModelOptions
from agebias._store.run_folder import earlier_header
from tests.models.local.asking import probabilities

pytestmark = pytest.mark.slow


@pytest.fixture
def native(monkeypatch):
    """A CPU that has bfloat16 instructions."""
    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"avx512_bf16": True})


@pytest.fixture(scope="module")
def exact(load, image):
    return probabilities(load("llava"), image)


@pytest.mark.parametrize(("dtype", "near"), [("mixed", 0.03), ("bfloat16", 0.06)])
def test_a_lower_precision_stays_near_float32_and_is_recorded(load, image, exact, dtype, near):
    model = load("llava", dtype=dtype)
    assert 1e-5 < abs(probabilities(model, image) - exact).max() < near
    assert (model.settings()["dtype"], model.details["path"]) == (dtype, "token tree")
    assert model.notes == []


def test_mixed_precision_rounds_the_linear_layers_alone(tmp_path, image, native):
    import torch

    from tests import tiny_models

    name = tiny_models.save("gemma4", tmp_path, dtype=torch.bfloat16)
    mixed, whole = (
        make_model(name, ModelOptions(device="cpu", dtype=d)) for d in (None, "float32")
    )
    assert probabilities(mixed, image) == pytest.approx(probabilities(whole, image), abs=0.05)
    network = mixed.passes.network
    assert {weight.dtype for weight in network.parameters()} == {torch.float32}
    assert network.get_decoder().layers[0].mlp.up_proj.weight.dtype == torch.bfloat16


def test_mixed_precision_gives_the_same_with_and_without_the_instructions(monkeypatch):
    import torch

    from agebias._models.local import hardware

    if not (torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        pytest.skip("oneDNN has no bfloat16 kernel for this CPU")
    outputs = {}
    for has in ("avx512_bf16", "avx512_f"):
        monkeypatch.setattr("torch.cpu.get_capabilities", lambda has=has: {has: True})
        torch.manual_seed(0)
        layer = torch.nn.Linear(960, 320).requires_grad_(False)
        layer.get_output_embeddings = lambda: None
        hardware.mix(layer)
        hardware.pack(layer)
        outputs[layer.weight.is_mkldnn] = layer(torch.randn(64, 960))
    # The order of a sum can tip the last rounding.
    assert (outputs[True] == outputs[False]).float().mean() > 0.999
    torch.testing.assert_close(outputs[True], outputs[False], rtol=2**-7, atol=1e-5)


@pytest.mark.parametrize(
    ("device", "has", "stored", "dtype"),
    [
        ("cpu", "avx512_bf16", "bfloat16", "mixed"),
        ("cpu", "amx_bf16", None, "mixed"),
        ("cpu", "amx_bf16", "float16", "float32"),
        ("cpu", "avx512_f", "bfloat16", "float32"),
        ("cuda", "", "bfloat16", "bfloat16"),
        ("cuda", "", "float16", "float16"),
    ],
)
def test_the_default_suits_the_chip_and_the_weights(monkeypatch, device, has, stored, dtype):
    from agebias._models.local.hardware import default_dtype

    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {has: True})
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda **_: True)
    assert default_dtype(device, stored) == dtype


def test_float16_weights_are_not_rounded_and_are_another_revision(load, tmp_path, native):
    import torch

    from tests import tiny_models

    name = tiny_models.save("llava", tmp_path, dtype=torch.float16)
    half, whole = make_model(name, ModelOptions(device="cpu")), load("llava", dtype=None)
    assert (half.settings()["dtype"], whole.settings()["dtype"]) == ("float32", "mixed")
    assert half.settings()["revision"] != whole.settings()["revision"]


def test_an_older_torch_runs_in_float32(load, monkeypatch):
    monkeypatch.delattr("torch.cpu.get_capabilities")
    assert load("llava", dtype=None).settings()["dtype"] == "float32"


def test_a_run_resumes_in_the_precision_that_it_began_with(tiny_llava, tmp_path, native):
    def run(**given):
        few = {"limit": 12, "controls": False, "device": "cpu"}
        return agebias.run(tiny_llava, "sketches", tmp_path, **few, **given)

    run(dtype="float32")
    assert run()["complete"]
    assert (
        earlier_header(next(tmp_path.glob("*/run.json")).parent)["settings"]["dtype"] == "float32"
    )
    with pytest.raises(InputError, match="dtype was"):
        run(dtype="mixed")


def test_the_onednn_layer_equals_torchs():
    import torch

    from agebias._models.local.hardware import OneDnnLinear

    if not torch.backends.mkldnn.is_available():
        pytest.skip("torch has no oneDNN here")
    torch.manual_seed(0)
    layer, inputs = OneDnnLinear(24, 8), torch.randn(2, 24, 5).mT
    with torch.inference_mode():
        expected = torch.nn.functional.linear(inputs, layer.weight, layer.bias)
        assert torch.allclose(layer(inputs), expected, atol=1e-5)


@pytest.mark.parametrize("broken", ["wrong", "missing"])
def test_a_packed_weight_is_used_only_if_it_gives_the_same(
    load, image, exact, native, monkeypatch, broken
):
    import torch

    if not (torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()):
        pytest.skip("oneDNN has no bfloat16 kernel for this CPU")
    reorder = torch.ops.mkldnn._reorder_linear_weight

    def faulty(weight, rows):
        if broken == "missing":
            raise RuntimeError("could not create a primitive")
        return reorder(weight.roll(1, 0), rows)

    monkeypatch.setattr(torch.ops.mkldnn, "_reorder_linear_weight", faulty)
    model = load("llava", dtype="mixed")
    assert probabilities(model, image) == pytest.approx(exact, abs=0.03)
    assert "packing changed their results" in model.notes[0]


def test_a_layer_that_zerogpu_says_is_on_cuda_keeps_torchs_kernel(monkeypatch):
    import torch

    from agebias._models.local.hardware import use_fast_kernels

    class Emulated(torch.nn.Parameter):
        device = torch.device("cuda")

    monkeypatch.setattr("torch.cpu.get_capabilities", lambda: {"cpu_name": "AMD EPYC"})
    layer = torch.nn.Linear(2, 2)
    layer.weight = Emulated(layer.weight.data)
    use_fast_kernels(layer)
    assert layer.weight.is_cpu
    assert type(layer) is torch.nn.Linear


def test_float32_is_never_rounded_to_tf32(load):
    import torch

    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True
    load("clip").load()
    assert not torch.backends.cudnn.allow_tf32
    assert not torch.backends.cuda.matmul.allow_tf32
