"""Probes: their labels, their baselines, and what they may claim."""

from random import Random

import numpy as np
import pytest
import torch

from hiergen.inside import probe
from hiergen.inside.choices import Chooser
from hiergen.models.internals import Layer
from hiergen.options.data import DataOptions
from hiergen.preprocess.loading import open_splits
from hiergen.preprocess.rows import Row
from hiergen.progress import no_progress

from fixtures import inspected
from fixtures.files import TINY

SPLITS = ("gen", "train")


def classes_in(folder, label, text):
    corpus = open_splits(folder, None, DataOptions(), ["gen"])["gen"]
    chooser = Chooser(corpus.parser)
    return label.classes(chooser.read(Row(tuple(text.split()), (), False)), chooser)


def test_the_labels_come_from_the_tree(data):
    questions, verbs = data("question", size=TINY), data("reinflection", size=inspected.MORE_GEN)
    sentence = "the yak that does swim does eat ."
    assert classes_in(questions, probe.Target(), sentence) == {3: 0, 5: 1}
    assert classes_in(questions, probe.Target(), "the yak does eat .") == {}
    # ROOT, S, NP and Det stand above "the", and RC too above "that".
    assert list(classes_in(questions, probe.Depth(), sentence).values()) == [4, 4, 5, 5, 5, 4, 4]
    # Agreeing with any of these nouns gives the same verb, and only one of them is its subject.
    sentence = "the yak near the newt amused the zebra ."
    assert classes_in(verbs, probe.Target(), sentence) == {1: 1, 4: 0, 7: 0}


def test_a_probe_reads_what_is_there_and_on_shuffled_labels_is_at_chance(data):
    folder = data("question")
    model = inspected.random_model(folder, "hg_transformer --layers 1 --width 32")
    subject = inspected.subject(model, folder, 200, SPLITS)
    sentences, (target, depth), _ = probe._labelled(subject)
    features = probe._word_vectors(subject.internals, sentences, no_progress, "")[
        Layer("encoder", 0)
    ]
    assert target.accuracies(features)["gen"].mean() > 0.7

    rng = Random(1)

    def shuffled(classes):
        return dict(zip(classes, rng.sample(list(classes.values()), len(classes)), strict=True))

    def accuracy_if_shuffled(probing, features):
        classes = {split: list(map(shuffled, each)) for split, each in probing.classes.items()}
        return probe.Probing(probing.label, classes).accuracies(features)["gen"].mean()

    # Each sentence of GEN has two auxiliaries. The bound is three standard errors over 1,000 rows.
    guesses = [accuracy_if_shuffled(target, features) for _ in range(5)]
    assert np.mean(guesses) == pytest.approx(0.5, abs=0.047)
    depths = [each for classes in depth.classes["gen"] for each in classes.values()]
    commonest = np.bincount(depths).max() / len(depths)
    assert accuracy_if_shuffled(depth, features) < commonest + 0.03
    assert depth.accuracies(features)["gen"].mean() > commonest + 0.2


def test_the_vectors_are_those_of_the_public_states(data, tmp_path):
    folder = data("question", size=TINY)
    for arch in ("hg_transformer_lm --start-token", "hg_gru", "hg_mamba_lm"):
        model = inspected.random_model(folder, arch)
        subject = inspected.subject(model, folder, 4, SPLITS)
        sentences, _, _ = probe._labelled(subject)
        vectors = probe._word_vectors(subject.internals, sentences, no_progress, "")
        for number, states in enumerate(model.row_states(subject.corpus.rows)):
            for of_layer, expected in zip(vectors.values(), states.layers, strict=True):
                torch.testing.assert_close(of_layer["gen"][number], torch.tensor(expected[:-1]))


def test_each_figure_has_its_baselines_and_the_untrained_model_has_other_weights(data, tmp_path):
    folder = data("question", size=TINY)
    model = inspected.tiny_hugging_face("gpt2", tmp_path, folder)
    state = torch.get_rng_state()
    table = probe.probe(inspected.subject(model, folder, 30, SPLITS)).record.table
    assert torch.equal(state, torch.get_rng_state())
    assert [(row["label"], row["layer"]) for row in table] == [
        (label, layer) for label in ("target", "depth") for layer in range(3)
    ]
    assert table[0]["chance"] == 0.5
    assert table[-1]["position_only"] > table[-1]["chance"]
    assert table[-1]["accuracy"] != table[-1]["untrained"]


@pytest.mark.parametrize("equal", [None, "untrained", "position_only", "chance", "other half"])
def test_nothing_is_claimed_that_a_baseline_shows_too_or_only_the_choosing_rows(equal):
    is_choosing = np.arange(60) < 30
    right, half = np.ones(60), np.arange(60) % 2.0
    first, second = Layer("encoder", 0), Layer("encoder", 1)
    of_second = np.where(is_choosing, right, half) if equal == "other half" else right
    accuracies = probe.Accuracies(
        trained={first: half, second: of_second},
        untrained={first: right if equal == "untrained" else half, second: half},
        position_only=right if equal == "position_only" else half,
        chance=right if equal == "chance" else half,
    )
    finding = probe._finding(probe.Target(), accuracies, is_choosing)
    assert ("can be read off encoder layer 1" in finding) == (equal is None)
