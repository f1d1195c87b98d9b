"""The compiled kernels against their plain twins. Widths are those that they take: multiples of 32."""

import copy
from collections import Counter

import pytest
import torch

import hiergen
from hiergen.fairseq_plugins.kernels import native
from hiergen.fairseq_plugins.kernels.linear import linear, norm, product

from fixtures.models import RECURRENT, SEVEN, batch, build, outputs_and_gradients, set_plain

TRANSFORMERS = [
    "hg_transformer --heads 1",
    "hg_transformer --torch-defaults --ffn-width 96 --positions alibi",
    "hg_transformer --heads 16 --positions learned",
    "hg_transformer_lm",
    "hg_transformer_prefix_lm --torch-defaults",
]


@pytest.fixture
def calls(monkeypatch):
    """How often each compiled kernel has run."""
    counts, library = Counter(), native.library()
    assert library, "the kernels do not compile"

    class Counting:
        def __getattr__(self, name):
            counts[name] += 1
            return getattr(library, name)

    monkeypatch.setattr(native, "library", Counting)
    return counts


def seeded(model, inputs):
    torch.manual_seed(3)
    return outputs_and_gradients(model, inputs)


@pytest.mark.parametrize(
    "arch",
    [
        *(f"{arch} --width 32" for arch in RECURRENT + TRANSFORMERS),
        "hg_lstm_additive --width 96 --layers 2 --dropout 0.2 --torch-defaults",
        "hg_gru_multiplicative --width 288",
        "hg_transformer_lm --width 32 --murty-defaults --start-token",
        *(
            f"{arch} --width 32"
            for arch in ("hg_gru_lm", "hg_lstm_lm --layers 2", "hg_gru_location")
        ),
        "hg_transformer --width 128 --ffn-width 544 --layers 1",
    ],
)
def test_outputs_and_gradients_are_the_twins_under_the_same_dropout(arch, data, calls):
    task, model = build(data("question"), arch)
    batches = [batch(task, rows)["net_input"] for rows in (range(5), [1] * 25, [2], range(8))]
    tuned = [seeded(model.train(), inputs) for inputs in batches]
    assert calls["scan_backward"] or calls["layer_backward"]
    set_plain(model)
    calls.clear()
    plain = [seeded(model, inputs) for inputs in batches]
    assert not calls
    torch.testing.assert_close(tuned, plain, atol=5e-4, rtol=1e-3)


@pytest.mark.parametrize(("inputs", "outputs"), [(32, 32), (288, 96), (64, 1056)])
def test_products_are_torchs_at_every_number_of_rows(inputs, outputs, calls):
    torch.manual_seed(0)
    for rows in (*range(1, 15), 255, 257, 600):
        operands = [
            torch.randn(*s).requires_grad_() for s in ((rows, inputs), (outputs, inputs), [outputs])
        ]
        noise, found = torch.randn(rows, outputs), []
        for plain in (False, True):
            output = linear(*operands, plain)
            found.append((output, torch.autograd.grad(output, operands, noise)))
        torch.testing.assert_close(*found, atol=5e-4, rtol=1e-4)
    assert calls["product"] == 3 * 17


@pytest.mark.parametrize(("inputs", "outputs"), [(32, 32), (544, 96), (64, 1056)])
def test_products_in_bf16_are_those_of_the_rounded_operands(inputs, outputs):
    with torch.autocast("cpu"):
        if not native.supports_precision():
            pytest.skip("this processor has no bf16")
    torch.manual_seed(0)
    for rows in (*range(1, 20), 255, 513, 600):
        x, weight, d = (
            torch.randn(rows, inputs),
            torch.randn(outputs, inputs),
            torch.randn(rows, outputs),
        )
        for a, b in [(d, weight), (d.T, x)] + [(x, weight.T)] * (rows > 6):  # fewer stay in fp32
            expected = a.bfloat16().float() @ b.bfloat16().float()
            torch.testing.assert_close(product(a, b, bf16=True), expected, atol=5e-4, rtol=1e-4)


def test_the_norm_is_that_of_all_the_numbers(calls):
    torch.manual_seed(0)
    tensors = [torch.randn(size) for size in (1, 63, 64, 65, 100_003)]
    assert norm(tensors).item() == pytest.approx(torch.cat(tensors).double().norm().item())
    assert norm([*tensors, torch.tensor([torch.inf])]).isinf() and calls["sum_of_squares"] == 2


@pytest.mark.parametrize("arch", ["hg_transformer", "hg_transformer_lm"])
def test_a_cache_that_grows_in_place_gives_the_full_pass_also_where_it_branches(arch, data):
    task, model = build(data("question"), f"{arch} --width 32")
    source = model.encoder(batch(task)["net_input"]["src_tokens"])
    tokens, state = torch.randint(4, 30, (5, 70), generator=torch.Generator().manual_seed(0)), None
    with torch.no_grad():
        full = model.decoder.advance(tokens, source, None)[0]
        for step, word in enumerate(tokens.split(1, 1)):
            before, (logits, state) = state, model.decoder.advance(word, source, state)
            model.decoder.advance(word + 1, source, before)
            torch.testing.assert_close(logits[:, 0], full[:, step], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("arch", [*RECURRENT, "hg_transformer", "hg_transformer_lm"])
def test_in_bf16_they_are_close(arch, data):
    task, model = build(data("question"), f"{arch} --width 32")
    inputs = batch(task)["net_input"]
    exact = seeded(model.train(), inputs)
    object.__setattr__(model.config, "mixed_bf16", True)
    rounded = seeded(model, inputs)
    for ours, theirs in zip(
        *(
            [output, torch.cat([g.flatten() for g in of.values()])]
            for output, of in (rounded, exact)
        ),
        strict=True,
    ):
        assert 0 < (ours - theirs).norm() < 0.1 * theirs.norm()


@pytest.mark.parametrize("arch", SEVEN)
def test_a_nan_is_passed_on(arch, data, calls):
    task, model = build(data("question"), f"{arch} --width 32")
    inputs = batch(task)["net_input"]
    next(w for name, w in model.named_parameters() if "embedding" in name).data[:, 3] = torch.nan
    assert model(**inputs)[0].isnan().all() and calls


@pytest.mark.parametrize("prefix", ["", "--forced-prefix 1", "--forced-prefix 1 --marker-first"])
@pytest.mark.parametrize("arch", ["hg_transformer", "hg_transformer_lm", *RECURRENT[1::2]])
def test_a_model_fed_its_own_output_gives_the_twins_logits(arch, prefix, data):
    task, model = build(data("question"), f"{arch} --width 32 --dropout 0 {prefix}")
    set_plain(twin := copy.deepcopy(model.train()))
    inputs = batch(task)["net_input"] | {"free_running": True}
    expected = seeded(twin, inputs)
    for model.last_output_was_gold in (
        False,
        True,
    ):  # the guess that the output is the gold one is wrong
        torch.testing.assert_close(seeded(model, inputs), expected, atol=5e-4, rtol=1e-3)
        assert not model.last_output_was_gold


def test_a_model_that_gives_the_gold_output_is_not_decoded_again(data, monkeypatch):
    task, model = build(data("question"), "hg_transformer --width 32")
    inputs = batch(task, [0])["net_input"] | {"free_running": True}
    source = model.encoder(inputs["src_tokens"])
    inputs["prev_output_tokens"] = model.decoder.greedy_tokens(
        inputs["prev_output_tokens"], source, 1
    )
    decoded = model(**inputs)[0]
    monkeypatch.setattr(model.decoder, "greedy_tokens", None)
    assert torch.equal(model(**inputs)[0], decoded)


@pytest.mark.parametrize("arch", ["hg_transformer", "hg_lstm_additive"])
def test_without_a_compiler_a_model_warns_and_gives_the_same(
    arch, data, monkeypatch, tmp_path, caplog
):
    task, model = build(data("question"), f"{arch} --width 32")
    compiled = seeded(model.train(), inputs := batch(task)["net_input"])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert native.library.__wrapped__() is None and "slower without" in caplog.text
    monkeypatch.setattr(native, "library", lambda: None)
    torch.testing.assert_close(seeded(model, inputs), compiled, atol=5e-4, rtol=1e-3)


@pytest.mark.parametrize("lanes", [4, 16])
def test_other_processors_vectors_give_the_same(lanes, data, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(native, "FLAGS", [*native.FLAGS, "-O0", f"-DFLOATS={lanes}"])
    other = native.library.__wrapped__()
    assert other
    for arch in ("hg_transformer --torch-defaults", "hg_lstm_additive", "hg_gru_multiplicative"):
        task, model = build(data("question"), f"{arch} --width 32")
        usual = seeded(model.train(), inputs := batch(task)["net_input"])
        with monkeypatch.context() as patched:
            patched.setattr(native, "library", lambda: other)
            torch.testing.assert_close(seeded(model, inputs), usual, atol=5e-4, rtol=1e-3)


def test_a_damaged_library_is_found_and_built_again(monkeypatch, tmp_path):
    sources = tmp_path / "cpp"  # a library that is quick to build
    sources.mkdir()
    (sources / "answer.cpp").write_text('extern "C" int answer() { return 42; }')
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(native, "SOURCES", sources)
    assert native.library.__wrapped__().answer() == 42 and not native.is_damaged()
    (file,) = tmp_path.glob("hiergen/*.so")
    whole = file.read_bytes()
    for damaged in (b"", whole[:5000], whole[:5000] + bytes(len(whole) - 5000), whole[:-1]):
        file.unlink()  # this process has it mapped
        file.write_bytes(damaged)
        assert native.is_damaged()
        assert native.library.__wrapped__().answer() == 42
        assert file.read_bytes() == whole


def test_doctor_tells_of_a_damaged_library(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "hiergen").mkdir()
    native._library_path().write_bytes(b"\x7fELF")
    assert any("kernels are damaged" in note for note in hiergen.doctor()["notes"])
