"""Linear probes on each word's vector, which mean something only beside baselines (Hewitt and Liang 2019).

A probe is fitted on rows of train, copies included, and tested on other splits. It says something of
what the model has learned only if it beats an untrained model, position alone, and chance.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hiergen.errors import InputError
from hiergen.grammars.trees import without_punctuation
from hiergen.inside.analysis import (
    LEAST_ROWS,
    Analysis,
    Subject,
    choosing_half,
    has_rows_for_a_claim,
    interval,
)
from hiergen.inside.choices import Chooser, Sentence, ancestors
from hiergen.inside.classifier import Classifier
from hiergen.inside.figures import Curves, draw_curves
from hiergen.models.internals import Internals, Layer
from hiergen.progress import Progress
from hiergen.report.names import split_name
from hiergen.results.inspection import Cells, Inspection
from hiergen.shares import percent

FITTING_SPLIT = "train"
Features = Mapping[str, Sequence[Tensor]]  # for each split and sentence: (words, features)
Classes = dict[int, int]  # of the words of one sentence that are probed, by their positions


class Label(ABC):
    """Something to be read off a word's vector."""

    name: str
    subject: str  # of a sentence about it

    @abstractmethod
    def classes(self, sentence: Sentence, chooser: Chooser) -> Classes:
        """Return the classes of a sentence's words. With none, the sentence does not count."""

    @abstractmethod
    def accuracy(self, scores: Tensor, classes: Tensor) -> float:
        """Return how right these scores (words, classes) are on one sentence, from 0 to 1."""


class Target(Label):
    """Whether a candidate is the one that the target rule chooses."""

    name = "target"
    subject = "The target's word"

    def classes(self, sentence: Sentence, chooser: Chooser) -> Classes:
        """A sentence counts if it has several candidates."""
        if len(set(sentence.positions)) < 2:
            return {}
        chosen = chooser.chosen_by(chooser.parser.task.target, sentence)
        if chosen is None:
            return {}
        return {each: int(each == sentence.positions[chosen]) for each in sentence.positions}

    def accuracy(self, scores: Tensor, classes: Tensor) -> float:
        """The probe is right if it ranks the target's word first. A tie counts as a guess."""
        margins = scores[:, 1] - scores[:, 0]
        is_first = torch.isclose(margins, margins.max(), rtol=0, atol=1e-4)
        return float(classes[is_first].double().mean())


class Depth(Label):
    """How many nodes of the grammar's tree stand above a word."""

    name = "depth"
    subject = "Each word's depth"

    def classes(self, sentence: Sentence, chooser: Chooser) -> Classes:
        """Every word counts, but for the final punctuation."""
        words = len(without_punctuation(sentence.row.source))
        return dict(enumerate(map(len, ancestors(sentence.reading.tree)[:words])))

    def accuracy(self, scores: Tensor, classes: Tensor) -> float:
        """Return the share of the words whose depth the probe gives exactly."""
        return float((scores.argmax(1) == classes).double().mean())


@dataclass(frozen=True)
class Probing:
    """One label, and its classes in each sentence of each split."""

    label: Label
    classes: Mapping[str, Sequence[Classes]]

    def accuracies(self, features: Features) -> dict[str, np.ndarray]:
        """Fit a probe, and return its accuracy on each sentence that counts in each other split."""
        examples = {split: self._examples(split, features) for split in self.classes}
        vectors, classes = zip(*examples.pop(FITTING_SPLIT), strict=True)
        classifier = Classifier.fit(torch.cat(vectors), torch.cat(classes))
        return {
            split: np.array([self.label.accuracy(classifier.scores(x), y) for x, y in of_split])
            for split, of_split in examples.items()
        }

    def _examples(self, split: str, features: Features) -> list[tuple[Tensor, Tensor]]:
        return [
            (vectors[list(classes)], torch.tensor(list(classes.values())))
            for vectors, classes in zip(features[split], self.classes[split], strict=True)
            if classes
        ]


@dataclass(frozen=True)
class Accuracies:
    """Of one label's probes on one split. Each array has an entry for each sentence that counts."""

    trained: dict[Layer, np.ndarray]
    untrained: dict[Layer, np.ndarray]
    position_only: np.ndarray
    chance: np.ndarray  # of a probe that is given nothing


def probe(subject: Subject) -> Analysis:
    """Probe each layer that reads the source, for each label."""
    if subject.split == FITTING_SPLIT:
        raise InputError("a probe is fitted on train, so it needs another --split")
    sentences, probings, warnings = _labelled(subject)
    trained = _word_vectors(subject.internals, sentences, subject.progress, "the model")
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(subject.seed)
        fresh = subject.internals.untrained()
    untrained = _word_vectors(fresh, sentences, subject.progress, "an untrained model")

    table, findings, panels = [], [], []
    for probing in probings:
        by_split = _accuracies(probing, sentences, trained, untrained, subject.progress)
        for split, accuracies in by_split.items():
            table += _table(probing.label, split, accuracies)
        counted = zip(sentences[subject.split], probing.classes[subject.split], strict=True)
        is_choosing = choosing_half([sentence.row for sentence, classes in counted if classes])
        findings.append(_finding(probing.label, by_split[subject.split], is_choosing))
        panels.append(_curves(probing.label, by_split[subject.split]))

    split = split_name(subject.split)
    record = Inspection(
        split=subject.split,
        n=len(sentences[subject.split]),
        findings=findings,
        caption=f"The accuracy on {split} of linear probes that were fitted on rows of train",
        table=table,
    )
    return Analysis(record, draw_curves(panels, f"accuracy on {split}"), warnings)


def _labelled(subject: Subject) -> tuple[dict[str, list[Sentence]], list[Probing], list[str]]:
    """Return each split's sentences, the labels that can be probed on them, and any warnings."""
    choosers = {split: Chooser(corpus.parser) for split, corpus in subject.corpora.items()}
    sentences, warnings = {}, []
    for split, corpus in subject.corpora.items():
        sentences[split] = [each for each in map(choosers[split].read, corpus.rows) if each]
        if not sentences[split]:
            raise InputError(f"has no row that {corpus.grammar.name} parses", corpus.file)
        if len(sentences[split]) < len(corpus.rows):
            unparsed = len(corpus.rows) - len(sentences[split])
            warnings.append(f"{split}: {unparsed:,} rows are left out, since they lack one parse")

    probings = []
    for label in (Target(), Depth()):
        classes = {
            split: [label.classes(sentence, choosers[split]) for sentence in of_split]
            for split, of_split in sentences.items()
        }
        classes = {split: of_split for split, of_split in classes.items() if any(of_split)}
        lacking = [split for split in (FITTING_SPLIT, subject.split) if split not in classes]
        if lacking:
            cause = f"no row taken from {lacking[0]} has it among several candidates"
            warnings.append(f"{label.subject.lower()} is not probed, since {cause}")
        else:
            probings.append(Probing(label, classes))
    return sentences, probings, warnings


def _word_vectors(
    internals: Internals,
    sentences: Mapping[str, Sequence[Sentence]],
    progress: Progress,
    whose: str,
) -> dict[Layer, Features]:
    """Return each word's vector, which is that of its last token, in each layer that reads it."""
    found: dict[Layer, dict[str, list[Tensor]]] = defaultdict(dict)
    for split, of_split in sentences.items():
        lines = [internals.line(sentence.row) for sentence in of_split]
        layers = [layer for layer in internals.layers if layer.stack == lines[0].words[0].stack]
        of_line: dict[int, dict[Layer, Tensor]] = {}
        for batch in internals.batches(lines):
            progress(f"reading {split} with {whose}", len(of_line), len(lines))
            vectors = internals.vectors([lines[number] for number in batch])
            for place, number in enumerate(batch):
                last = [word.positions[-1] for word in lines[number].words]
                of_line[number] = {
                    each: vectors[each][place, last].float().cpu() for each in layers
                }
        for layer in layers:
            found[layer][split] = [of_line[number][layer] for number in range(len(lines))]
    return dict(found)


def position_features(sentences: Mapping[str, Sequence[Sentence]]) -> Features:
    """Describe each word by its distance from the start, that from the end, and the two together."""
    lengths = {split: [len(each.row.source) for each in of] for split, of in sentences.items()}
    columns: dict[tuple[int | None, int | None], int] = {}  # None stands for any distance
    active = {}  # for each length, and each word of a sentence so long: its three columns
    for length in sorted({length for of_split in lengths.values() for length in of_split}):
        distances = [(before, length - 1 - before) for before in range(length)]
        keys = [[(before, None), (None, after), (before, after)] for before, after in distances]
        active[length] = [[columns.setdefault(key, len(columns)) for key in word] for word in keys]
    features = {
        length: torch.zeros(length, len(columns)).scatter(1, torch.tensor(of_words), 1)
        for length, of_words in active.items()
    }
    return {split: [features[each] for each in of_split] for split, of_split in lengths.items()}


def _accuracies(
    probing: Probing,
    sentences: Mapping[str, Sequence[Sentence]],
    trained: Mapping[Layer, Features],
    untrained: Mapping[Layer, Features],
    progress: Progress,
) -> dict[str, Accuracies]:
    """Fit all the probes of one label, and return their accuracies on each split."""
    of_trained, of_untrained = {}, {}
    for done, layer in enumerate(trained):
        progress(f"fitting probes for {probing.label.name}", done, len(trained))
        of_trained[layer] = probing.accuracies(trained[layer])
        of_untrained[layer] = probing.accuracies(untrained[layer])
    of_position = probing.accuracies(position_features(sentences))
    nothing = {
        split: [torch.zeros(len(sentence.row.source), 1) for sentence in of_split]
        for split, of_split in sentences.items()
    }
    of_chance = probing.accuracies(nothing)
    return {
        split: Accuracies(
            trained={layer: by_split[split] for layer, by_split in of_trained.items()},
            untrained={layer: by_split[split] for layer, by_split in of_untrained.items()},
            position_only=of_position[split],
            chance=of_chance[split],
        )
        for split in of_position
    }


def _table(label: Label, split: str, accuracies: Accuracies) -> list[Cells]:
    return [
        {
            "label": label.name,
            "stack": layer.stack,
            "layer": layer.number,
            "split": split,
            "accuracy": float(of_layer.mean()),
            "untrained": float(accuracies.untrained[layer].mean()),
            "position_only": float(accuracies.position_only.mean()),
            "chance": float(accuracies.chance.mean()),
            "n": len(of_layer),
        }
        for layer, of_layer in accuracies.trained.items()
    ]


def _curves(label: Label, accuracies: Accuracies) -> Curves:
    layers = list(accuracies.trained)
    return Curves(
        title=label.subject.lower(),
        stack=layers[0].stack,
        model=[accuracies.trained[layer].mean() for layer in layers],
        untrained=[accuracies.untrained[layer].mean() for layer in layers],
        position_only=accuracies.position_only.mean(),
        chance=accuracies.chance.mean(),
    )


def _finding(label: Label, accuracies: Accuracies, is_choosing: np.ndarray) -> str:
    """Choose a layer on one half of the rows. On the other, it must beat each baseline at its best."""
    if not has_rows_for_a_claim(is_choosing):
        return (
            f"{label.subject} is not judged, since that takes {LEAST_ROWS} rows to choose a layer "
            "and as many others to test it."
        )
    layer = max(accuracies.trained, key=lambda each: accuracies.trained[each][is_choosing].mean())
    model = accuracies.trained[layer][~is_choosing]
    untrained = max((each[~is_choosing] for each in accuracies.untrained.values()), key=np.mean)
    position_only, chance = accuracies.position_only[~is_choosing], accuracies.chance[~is_choosing]
    figures = (
        f"{percent(model.mean())} on the {len(model):,} rows that did not choose the layer, beside "
        f"{percent(untrained.mean())} for an untrained model's best layer, "
        f"{percent(position_only.mean())} for position alone and {percent(chance.mean())} by chance"
    )
    if all(interval(model - baseline)[0] > 0 for baseline in (untrained, position_only, chance)):
        return f"{label.subject} can be read off {layer.name} beyond the baselines: {figures}."
    return (
        f"{label.subject} is not shown beyond the baselines. At best, in {layer.name}: {figures}."
    )
