"""Patching: its identities in every kind of model, its pairs in every task, and a positive control."""

from dataclasses import replace

import pytest

from hiergen import InputError
from hiergen.inside.choices import Chooser
from hiergen.inside.patching import measure, patching
from hiergen.inside.swaps import swaps_by_rule
from hiergen.models.internals import Layer
from hiergen.options.data import DataOptions
from hiergen.preprocess.loading import open_splits
from hiergen.progress import no_progress

from fixtures import inspected
from fixtures.files import TINY
from fixtures.inspected import MORE_GEN

IN_DECODER = "--forced-prefix 1"
# Each `--arch` with its flags, and whether it reads its source from left to right.
CAUSAL = {
    "hg_transformer": False,
    "hg_transformer_prefix_lm --positions rotary": False,
    "hg_transformer_lm": True,
    "hg_transformer_lm --start-token": True,
    "hg_gru": True,
    "hg_lstm_additive --layers 2": True,
    "hg_gru_location": True,
    "hg_on_lstm": True,
    "hg_lstm_lm --layers 2": True,
    "hg_mamba_lm": True,
    "hg_stack_attention_lm": True,
    "torch_transformer": False,
    f"hg_gru_lm {IN_DECODER} --marker-first": True,
    f"hg_transformer_lm {IN_DECODER} --marker-first --start-token": True,
}


def swaps_of(folder, limit, split="gen"):
    corpus = open_splits(folder, None, DataOptions(), [split])[split].head(limit)
    chooser = Chooser(corpus.parser)
    return swaps_by_rule(chooser, list(map(chooser.read, corpus.rows)), lambda swap: True)


def assert_identities_hold(model, swaps, is_causal):
    internals = model.internals()
    internals.check(swaps[0].base)
    effects = measure(internals, swaps, no_progress, "move-main")
    embeddings, *_, last = internals.layers
    assert min(map(abs, effects.whole)) > 1e-5
    own_output = pytest.approx(effects.whole, rel=1e-3, abs=2e-6)
    assert effects.patched[embeddings, "move-main's word"] == own_output
    assert effects.patched[last, "decision"] == own_output

    earlier_sites = ("subject's noun", "relativiser", "move-first's word")
    reading = [layer for layer in internals.layers if layer.stack == embeddings.stack]
    earlier = [effects.patched[layer, site] for layer in reading for site in earlier_sites]
    assert all(len(of_site) == len(swaps) for of_site in earlier)
    greatest = max(abs(effect) for of_site in earlier for effect in of_site)
    assert (greatest < 1e-6) == is_causal


@pytest.mark.parametrize(("arch", "is_causal"), CAUSAL.items())
def test_the_swapped_words_embedding_does_all_and_in_a_causal_model_earlier_words_nothing(
    arch, is_causal, data
):
    folder = data("question", size=TINY, **({"marker": "decoder"} if IN_DECODER in arch else {}))
    model = inspected.random_model(folder, arch)
    assert_identities_hold(model, swaps_of(folder, 2)["move-main"], is_causal)


@pytest.mark.parametrize("kind", ["gpt2", "llama", "mamba"])
def test_both_identities_hold_of_hugging_face_models(kind, data, tmp_path):
    """The first needs words of as many tokens as each other, and here `do` has as many as `does`."""
    folder = data("question", size=TINY)
    model = inspected.tiny_hugging_face(kind, tmp_path, folder)
    other_number = {"do": "does", "does": "do", "don't": "doesn't", "doesn't": "don't"}
    swaps = []
    for swap in swaps_of(folder, 2)["move-main"]:
        source, target = list(swap.base.source), swap.base.target
        source[swap.roles["move-main's word"]] = other_number[target[0]]
        changed = (other_number[target[0]], *target[1:])
        swapped = swap.base._replace(source=tuple(source), target=changed)
        swaps.append(replace(swap, swapped=swapped))
    assert_identities_hold(model, swaps, is_causal=True)


def test_a_word_of_several_tokens_is_found_in_the_prompt_and_matched_at_its_end(data, tmp_path):
    folder = data("question", size=TINY)
    model = inspected.tiny_hugging_face("llama", tmp_path, folder, shots=2)
    for swap in swaps_of(folder, 3)["move-first"]:
        line = model.internals().line(swap.base, *swap.outputs_after(swap.base))
        spelled = [model.release.decode([line.fed[n] for n in w.positions]) for w in line.words]
        assert tuple(word.strip().lower() for word in spelled) == swap.base.source
    analysis = patching(inspected.subject(model, folder, 1))
    assert any("in 2 pairs" in warning for warning in analysis.warnings)


@pytest.mark.parametrize(
    ("task", "arch"),
    [
        ("reinflection", "hg_transformer_lm --start-token"),
        ("anaphora", "hg_lstm_lm"),
    ],
)
def test_a_decision_within_an_output_has_the_log_odds_of_a_plain_forward_pass(task, arch, data):
    folder = data(task, size=MORE_GEN)
    model = inspected.random_model(folder, arch)
    internals = model.internals()
    swaps = next(iter(swaps_of(folder, 3).values()))
    assert all(swap.step > 0 for swap in swaps)
    for swap in swaps:
        so_far, word = swap.base.target[: swap.step], swap.base.target[swap.step]
        other = swap.swapped.target[swap.step]
        line = internals.line(swap.base, *swap.outputs_after(swap.base))
        pair = model._pair(swap.base._replace(target=(*so_far, word)))
        batch = model.trained._encoded([pair], (), True).collater([0])
        logits = model.trained.model(**batch["net_input"])[0][0, swap.step].detach()
        index = model.trained.task.tgt_dict.index
        expected = float(logits[index(word)] - logits[index(other)])
        assert internals.log_odds([line]).item() == pytest.approx(expected, abs=1e-5)
    effects = measure(internals, swaps, no_progress, "target")
    assert effects.patched[internals.layers[-1], "decision"] == pytest.approx(
        effects.whole, abs=1e-5
    )


def test_a_recurrent_layers_patch_is_carried_to_its_later_steps(data):
    """Without attention, all that the decoder knows of the source has passed through each state."""
    folder = data("question", size=TINY)
    for arch in ("hg_gru", "hg_on_lstm", "hg_lstm"):
        internals = inspected.random_model(folder, arch).internals()
        effects = measure(internals, swaps_of(folder, 2)["move-main"], no_progress, "move-main")
        at_marker = effects.patched[Layer("encoder", 1), "marker"]
        assert at_marker == pytest.approx(effects.whole, rel=1e-3, abs=1e-6)


def swapped_words(swap):
    pairs = zip(swap.base.source, swap.swapped.source, strict=True)
    return [(index, old, new) for index, (old, new) in enumerate(pairs) if old != new]


def test_questions_swap_an_auxiliary_for_its_negation_or_back(data):
    for rule, swaps in swaps_of(data("question", size=TINY), 10).items():
        assert len(swaps) == 10
        for swap in swaps:
            ((index, old, new),) = swapped_words(swap)
            places = [n for n, word in enumerate(swap.base.source) if word in inspected.AUXILIARIES]
            assert index == places[rule == "move-main"]
            assert {old, new} in ({"do", "don't"}, {"does", "doesn't"})
            assert (swap.step, swap.base.target[0], swap.swapped.target[0]) == (0, old, new)


def test_reinflection_swaps_the_number_of_the_subject_or_of_the_noun_before_the_verb(data):
    swaps = swaps_of(data("reinflection", size=MORE_GEN), 10)
    assert [len(of_rule) for of_rule in swaps.values()] == [10, 10]
    for swap in swaps["agree-subject"]:
        assert swapped_words(swap)[0][0] == 1
    for swap in swaps["agree-recent"]:
        # The noun follows a determiner, and only the verb of its own clause may come after it.
        ((index, _, _),) = swapped_words(swap)
        assert swap.base.source[index - 1] in ("the", "some", "my", "your", "our", "her")
        assert index > 1 and swap.step - index in (1, 2)
    for swap in (*swaps["agree-subject"], *swaps["agree-recent"]):
        verb, changed = swap.base.target[swap.step], swap.swapped.target[swap.step]
        assert swap.step == swap.roles["verb"] and (f"{verb}s" == changed or f"{changed}s" == verb)


@pytest.mark.parametrize("task", ["anaphora", "passive"])
def test_other_tasks_have_swaps_at_the_choice(task, data):
    for swaps in swaps_of(data(task, size=MORE_GEN), 30).values():
        assert swaps and all(swap.is_at_the_choice for swap in swaps)
        for swap in swaps:
            ((_, _, new),) = swapped_words(swap)
            assert swap.swapped.target[swap.step].lower() == new.lower()


def test_no_rule_is_named_where_a_swap_changes_only_what_is_copied(data):
    """Whichever verb is swapped in, each rule of negation puts its "not" where it did."""
    folder = data("negation", size=MORE_GEN)
    model = inspected.random_model(folder, "hg_gru")
    findings = patching(inspected.subject(model, folder, 20)).record.findings
    assert "not which rule chose it" in findings[-1]


@pytest.mark.parametrize(("first", "main", "rule"), [(30, 0, "move-first"), (5, 30, "move-main")])
def test_patching_finds_the_word_that_a_model_was_built_to_front(first, main, rule, data):
    """A swap takes a head's logit from one auxiliary and gives it to the other, so it counts twice."""
    folder = data("question")
    model = inspected.set_by_hand(folder, first, main)
    record = patching(inspected.subject(model, folder, 20)).record
    for cell in record.table:
        is_at_word = cell["site"] == f"{cell['changed']}'s word"
        is_at_output = (cell["site"], cell["layer"]) == ("decision", 1)
        strength = first if cell["changed"] == "move-first" else main
        expected = 2 * strength if is_at_word or is_at_output else 0
        assert (cell["effect"], cell["n"]) == (pytest.approx(expected, abs=0.05), 20), cell
    assert record.findings[1:] == [
        f"So the decision goes with {rule}'s word.",
        f"A patch gives half or more of the effect of {rule}'s word at \"{rule}'s word\" "
        '(encoder layers 0 to 1) and "decision" (decoder layer 1).',
    ]


@pytest.mark.parametrize(
    ("first", "main", "limit", "finding"),
    [
        (10, 8, 20, "No rule's word clearly outweighs"),
        (0.2, 0, 20, "not shown to move with any"),
        (30, 0, 19, "nothing is concluded"),
    ],
)
def test_no_rule_is_named_on_like_effects_slight_ones_or_few_pairs(
    first, main, limit, finding, data
):
    folder = data("question")
    model = inspected.set_by_hand(folder, first, main)
    assert finding in patching(inspected.subject(model, folder, limit)).record.findings[1]


def test_rows_on_which_the_rules_agree_are_refused(data):
    folder = data("question", size=TINY)
    on_test = inspected.subject(inspected.random_model(folder, "hg_gru"), folder, 10, ["test"])
    with pytest.raises(InputError, match="no row on which the rules choose different words"):
        patching(on_test)
