"""Heads: what switching one off does, and when one is said to carry a rule."""

import copy

import numpy as np
import pytest
import torch

from hiergen import InputError
from hiergen.inside.analysis import choosing_half
from hiergen.inside.heads import Scores, Trial, _findings, heads
from hiergen.models.internals import Head
from hiergen.preprocess.rows import Row

from fixtures import inspected
from fixtures.files import TINY

# A head of each kind, the weight that joins it to its layer, and its part of that weight.
FAIRSEQ_HEADS = {
    "hg_transformer --layers 2 --heads 2": [
        (("encoder", "self", 2, 1), "encoder.stack.layers.1.self_out", np.s_[:, :8]),
        (("decoder", "self", 1, 2), "decoder.stack.layers.0.self_out", np.s_[:, 8:]),
        (("decoder", "cross", 2, 2), "decoder.stack.layers.1.cross_out", np.s_[:, 8:]),
    ],
    "hg_transformer_lm --layers 1": [
        (("decoder", "self", 1, 3), "decoder.stack.layers.0.self_out", np.s_[:, 8:12])
    ],
    "hg_stack_attention_lm --layers 2": [
        (("decoder", "self", 1, 3), "encoder.reader.layers.0.attention.output", np.s_[:, 8:12]),
        (("decoder", "self", 2, 1), "encoder.reader.layers.1.attention.output", np.s_[:]),
    ],
    "torch_transformer": [
        (
            ("decoder", "cross", 1, 2),
            "encoder.network.decoder.layers.0.multihead_attn.out_proj",
            np.s_[:, 8:],
        )
    ],
}
HUGGING_FACE_HEADS = [
    ("gpt2", "transformer.h.0.attn.c_proj", np.s_[8:]),  # its weights are transposed
    ("llama", "model.layers.0.self_attn.o_proj", np.s_[:, 8:]),
]


def figures_of(model, subject):
    """The model's log odds and loss, from its public probabilities and the first auxiliary's place."""
    odds, losses = [], []
    for row in subject.corpus.rows:
        words = list(row.source[:-1])
        first = next(word for word in words if word in inspected.AUXILIARIES)
        words.remove(first)
        outputs = [" ".join(row.target), " ".join([first, *words, "?"])]
        of_target, of_rival = model.log_probabilities(" ".join(row.source), outputs)
        odds.append(of_target - of_rival)
    for row in subject.corpora["test"].rows:
        source = " ".join([*row.source, "QUEST" if row.transformed else "DECL"])
        losses.append(-model.log_probabilities(source, " ".join(row.target))[0])
    return pytest.approx((np.mean(odds), np.mean(losses)), rel=1e-5, abs=1e-4)


def table_of(subject):
    table = heads(subject).record.table
    return {tuple(row.values())[:4]: (row["log_odds"], row["test_loss"]) for row in table}


@torch.no_grad()
@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("arch", FAIRSEQ_HEADS)
def test_a_head_that_is_off_gives_what_a_copy_without_its_output_weights_gives(arch, data):
    folder = data("question", size=TINY)
    model = inspected.random_model(folder, arch)
    subject = inspected.subject(model, folder, 2)
    weights = copy.deepcopy(model.trained.model.state_dict())
    table = table_of(subject)
    torch.testing.assert_close(model.trained.model.state_dict(), weights, rtol=0, atol=0)
    assert table[None, None, None, None] == figures_of(model, subject)

    for head, module, part in FAIRSEQ_HEADS[arch]:
        twin = inspected.random_model(folder, arch)
        twin.trained.model.get_submodule(module).weight[part] = 0
        assert table[head] == figures_of(twin, subject) != table[None, None, None, None]


@torch.no_grad()
@pytest.mark.parametrize(("kind", "module", "part"), HUGGING_FACE_HEADS)
def test_so_does_a_hugging_face_head_also_on_the_exemplars(kind, module, part, data, tmp_path):
    folder = data("question", size=TINY)
    model = inspected.tiny_hugging_face(kind, tmp_path, folder, shots=1)
    subject = inspected.subject(model, folder, 2)
    table = table_of(subject)
    assert len(table) == 1 + 2 * 2

    twin = inspected.tiny_hugging_face(kind, tmp_path / "twin", folder, shots=1)
    twin._runner.network.get_submodule(module).weight[part] = 0
    assert (
        table["decoder", "self", 1, 2] == figures_of(twin, subject) != table[None, None, None, None]
    )


def test_the_head_that_was_built_to_front_the_first_auxiliary_is_named(data):
    """Without it, the weaker head fronts the main auxiliary, which on TEST is the same word."""
    folder = data("question")
    record = heads(inspected.subject(inspected.set_by_hand(folder, 30, 10), folder, 60)).record
    odds = {tuple(row.values())[:4]: row["log_odds"] for row in record.table}
    expected = dict.fromkeys(odds, 10 - 30)
    expected |= {inspected.FIRST_HEAD: 10, ("decoder", "cross", 1, 1): -30}
    assert odds == pytest.approx(expected, abs=0.05)
    assert record.findings[1].startswith(
        "One head carries move-first: without head 3 of decoder layer 1 (cross) the log odds are +10.0"
    )


def test_a_head_without_which_test_fails_too_is_found_and_carries_no_rule(data):
    folder = data("question")
    record = heads(inspected.subject(inspected.set_by_hand(folder, 30, 0.5), folder, 60)).record
    assert record.findings[1].startswith("No head is shown to carry move-first")
    assert "without head 3 of decoder layer 1 (cross) the log odds are +0.5" in record.findings[2]


@pytest.mark.parametrize(
    ("on_others", "loss_on_others", "is_named"), [(5, 0, True), (-5, 0, False), (5, 1, False)]
)
def test_a_head_is_named_only_if_the_rows_that_did_not_choose_it_bear_it_out(
    on_others, loss_on_others, is_named
):
    rows = [Row((str(number),), ()) for number in range(80)]
    is_choosing = choosing_half(rows)
    whole = Scores(np.full(80, -5.0), np.zeros(80))
    off = Scores(np.where(is_choosing, 50.0, on_others), np.where(is_choosing, 0, loss_on_others))
    without = {Head("decoder", "self", 1, 1): off}
    findings = " ".join(_findings(Trial(rows, [], rows), whole, without, "target", "rival"))
    assert ("One head carries rival" in findings) == is_named
    assert "50.0" not in findings


def test_a_model_without_heads_is_refused(data, tmp_path):
    folder = data("question", size=TINY)
    ours = inspected.random_model(folder, "hg_gru_location")
    for model in (ours, inspected.tiny_hugging_face("mamba", tmp_path, folder)):
        with pytest.raises(InputError, match="has no attention heads"):
            heads(inspected.subject(model, folder, 2))
