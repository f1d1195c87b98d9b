"""A fairseq checkpoint to ask: a run's, one that it kept, or one of plain `fairseq-train`."""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from hiergen import devices, files
from hiergen.activations import AttentionMap, States
from hiergen.errors import InputError, did_you_mean
from hiergen.fairseq_plugins.architectures.user_dir import import_user_dir, outside_code
from hiergen.fairseq_plugins.training.checkpoints import Trained, binaries_of, read_checkpoint
from hiergen.grammars.catalog import TaskLike
from hiergen.grammars.language import SENTENCES
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.limits import MAX_WORDS
from hiergen.options.asking import ACCEPTABILITY, AskOptions
from hiergen.options.data import DataOptions
from hiergen.options.fields import ignore
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.dataset import MANIFEST, Dataset
from hiergen.preprocess.readers.markers import marker_meaning
from hiergen.preprocess.readers.spelling import Speller
from hiergen.preprocess.readers.symbols import SymbolSpeller
from hiergen.preprocess.rows import Row, laid_out
from hiergen.provenance import PLAIN, ModelStage
from hiergen.records import Json
from hiergen.results.folder import ResultFolder
from hiergen.run.askable import Askable, Response, Texts, listed

log = logging.getLogger(__name__)


class Checkpointed(Askable):
    chunk = 10_000

    def __init__(
        self,
        path: Path,
        options: AskOptions,
        task: TaskLike | None = None,
        data: Path | None = None,
    ) -> None:
        """`data` may have the dictionaries of a plain checkpoint whose own are gone."""
        self.name, self.options, self.named_task = str(path), options, task
        self.file = ResultFolder(path).checkpoint if path.is_dir() else path
        if not self.file.is_file():
            raise InputError("is not a finished run: it has no checkpoint.pt", path)
        if options.user_dir:
            import_user_dir(options.user_dir)
        above = (ResultFolder(folder) for folder in self.file.absolute().parents[:2])
        self.run = next((run for run in above if (run.vocabulary / MANIFEST).is_file()), None)
        state, self.device = read_checkpoint(self.file), devices.device_for(options.device)
        if self.run and options.dictionaries:
            ignore("dictionaries", "is for a plain checkpoint: a run keeps its own")
        binaries = self.run.vocabulary if self.run else options.dictionaries
        binaries = binaries_of(self.file, state, binaries, data)
        described = next((f for f in (binaries, binaries.parent) if (f / MANIFEST).is_file()), None)
        self.dataset = described and Dataset.open(described, verify=False)
        manifest = self.dataset.manifest if self.dataset else None
        self.trained = Trained.of(state, self.file, binaries, self.device == "cuda", manifest)
        self.settings, self.updates = state["cfg"], state["optimizer_history"][-1]["num_updates"]
        self.layout = self.dataset.options if self.dataset else DataOptions()
        self.markers = tuple(manifest.markers) if manifest else ()
        self.ending, self.setup = (manifest.ending, manifest.setup) if manifest else ("", SENTENCES)
        self.held = self.run and self.run.provenance()
        self.label = result.label if (result := self.run and self.run.result()) else ""
        code, model = outside_code([type(self.trained.model)]), self.held and self.held.model
        if code and model and (model.settings or {}).get("code", code) != code:
            log.warning("the code of %s has changed since %s was trained", model.arch, path)

    @cached_property
    def _parsing(self) -> ConfiguredTask[Any]:
        assert self.dataset  # the tree model's shapes come from one
        return self.dataset.task(self.named_task)

    @cached_property
    def _spellers(self) -> list[Speller | SymbolSpeller]:
        kind = Speller if self.setup == SENTENCES else SymbolSpeller
        return [kind(words) for words in (self.trained.seen_words, self.trained.output_words)]

    def row(self, sentence: str) -> Row:
        """The marker may stand at either end or be left out, and so may final punctuation."""
        typed, transformed, spell = sentence.split(), True, self._spellers[0].words
        known = self.trained.seen_words
        for end in (-1, 0) if typed else ():
            is_word = known.difference(self.markers).issuperset(spell(typed[end]))
            if not is_word and (meaning := marker_meaning(typed[end], self.markers)) is not None:
                typed, transformed = (typed[:-1] if end else typed[1:]), meaning
                break
        words = spell(" ".join(typed))
        for other in self.dataset.manifest.joined if self.dataset else ():
            if {*words[:1], *words[-1:]}.intersection(other.markers) - {*self.markers}:
                cause = f"the sentence has a marker of {other.task}, and not of the run's own task"
                raise InputError(f"{cause}; ask with `hiergen evaluate --task {other.task}`")
        if words and self.ending:
            words = (*without_punctuation(words), self.ending)
        elif words and words[-1] not in known:
            words = without_punctuation(words)
        if not 0 < len(words) <= MAX_WORDS:
            raise InputError(f"a sentence needs from 1 to {MAX_WORDS:,} words")
        _require(words, known, "the model has never seen")
        return Row(words, (), transformed)

    def check_sentence(self, sentence: str) -> None:
        self.row(sentence)

    def _laid_out(self, row: Row) -> tuple[Tokens, Tokens]:
        return laid_out(row, self.markers, self.layout.marker)

    def _with_shapes(self, rows: Sequence[Row]) -> tuple[Sequence[Row], list[str]]:
        return self._parsing.with_shapes(list(rows)) if self.trained.needs_shapes else (rows, [])

    def predict(self, sentences: Texts) -> list[str]:
        return [response.text for response in self.respond(list(map(self.row, listed(sentences))))]

    def _log_probabilities(self, sources: list[str] | None, outputs: list[str]) -> list[float]:
        rows = [Row((), ())] * len(outputs) if sources is None else list(map(self.row, sources))
        words = list(map(self._spellers[1].words, outputs))
        if not self.layout.punctuation:
            words = list(map(without_punctuation, words))
        _require(
            (w for own in words for w in own), self.trained.output_words, "its dictionary lacks"
        )
        return [
            figure for (figure,) in self._weigh(rows, [[own] for own in words], sources is None)
        ]

    def states(self, sentences: Texts) -> list[States]:
        rows, shapes = self._with_shapes(list(map(self.row, listed(sentences))))
        with devices.working(self.options.threads):
            return [
                self.trained.states(self._laid_out(row), shapes[at : at + 1])
                for at, row in enumerate(rows)
            ]

    def attention_maps(self, sentence: str) -> list[AttentionMap]:
        return self.trained.attention(*self._laid_out(self.row(sentence)))

    @property
    def is_language_model(self) -> bool:
        model = self.trained.model
        objective = getattr(getattr(model, "config", None), "objective", None)
        return getattr(model, "is_language_model", False) or objective == "lm"

    @cached_property
    def weights(self) -> str:
        return files.digest(self.file)

    @property
    def stage(self) -> ModelStage:
        """A run's model is known by its training, so that evaluations of its seeds are pooled."""
        if not (self.run and self.held and (model := self.held.model)):
            own = {"arch": self.settings.model._name, "seed": self.settings.common.seed}
            return ModelStage(
                **own, recipe=PLAIN, options={}, settings={"weights": self.weights[:12]}
            )
        early = {"updates": self.updates} if self.file.absolute() != self.run.checkpoint else {}
        settings = (model.settings or model.options) | {"trained_on": self.held.data.text}
        return model.replace(options=self.held.options | early, settings=settings | early)

    def facts(self) -> Json:
        parameters = sum(weight.numel() for weight in self.trained.model.parameters())
        own = {"device": devices.device_name(self.device), "precision": "fp32"}
        return own | {"parameters": parameters, "updates": self.updates}

    def face(self, corpora: dict[str, Corpus]) -> tuple[dict[str, Corpus], list[str]]:
        """Each row gets the marker's place, and the punctuation, that the model was trained with."""
        first, warnings = next(iter(corpora.values())), []
        if self.dataset and first.setup != self.setup:
            raise InputError(
                f"was trained for {self.setup}, and the data is for {first.setup}", self.name
            )
        if not self.dataset:
            self.layout = first.task.options
            warnings.append(
                f"no {MANIFEST} lies beside the model's dictionaries, so it is given the marker "
                f"where this data has it: at the {self.layout.marker}"
            )
        elif first.task.name != self.dataset.manifest.task:
            self.ending = ""
        if self.markers or not self.dataset:
            self.markers = first.task.markers or self.markers
        layout = replace(first.task.options, marker=self.layout.marker)
        vars(self)["_parsing"] = type(first.task)(first.task.named, layout)
        if not self.layout.punctuation:
            corpora = {name: _unpunctuated(corpus) for name, corpus in corpora.items()}
        for name, corpus in corpora.items():
            words = {word for row in corpus.rows for word in row.source}
            if unseen := words - self.trained.seen_words:
                what = f'{len(unseen)} words that the model has never seen, such as "{min(unseen)}"'
                warnings.append(f"{name} has {what}")
        return corpora, warnings

    def check(self, row: Row, outputs: Sequence[Tokens]) -> None:
        lacks = f"the dictionary of {self.name} lacks"
        source, prefix = self._laid_out(row._replace(target=()))
        if self.options.by != ACCEPTABILITY:
            _require(source, self.trained.source_words, lacks)
            if self.ending and row.source[-1:] != (self.ending,):
                raise InputError(f'{self.name} was trained on sources that end in "{self.ending}"')
        _require((w for own in (prefix, *outputs) for w in own), self.trained.output_words, lacks)
        longest = max(map(len, outputs), default=len(row.target)) + len(prefix)
        for length, most in zip((len(source), longest), self.trained.limits, strict=True):
            if length > most:
                raise InputError(
                    f"has {length:,} tokens, and the positions of {self.name} stop at {most:,}"
                )

    def respond(self, rows: Sequence[Row]) -> list[Response]:
        rows, shapes = self._with_shapes(rows)
        if not shapes:  # a gold output may have words that the dictionary lacks, and is not needed
            rows = [row._replace(target=()) for row in rows]
        size, outputs = self.options.batch_size or len(rows) or 1, list[Tokens]()
        with devices.working(self.options.threads):
            for at in range(0, len(rows), size):
                pairs = list(map(self._laid_out, rows[at : at + size]))
                outputs += self.trained.predict(pairs, shapes[at : at + size])
        return [Response(" ".join(words)) for words in outputs]

    def weigh(self, rows: Sequence[Row], outputs: Sequence[Sequence[Tokens]]) -> list[list[float]]:
        return self._weigh(rows, outputs, self.options.by == ACCEPTABILITY)

    def _weigh(
        self, rows: Sequence[Row], outputs: Sequence[Sequence[Tokens]], alone: bool
    ) -> list[list[float]]:
        """A tree decoder is given the gold output's shape, and cannot write another length."""
        rows, shapes = self._with_shapes(rows)
        places, pairs = [], []
        for at, (row, own) in enumerate(zip(rows, outputs, strict=True)):
            for n, output in enumerate(own):
                if not self.trained.fills_a_shape or len(output) == len(row.target):
                    source, target = self._laid_out(row._replace(target=output))
                    places.append((at, n))
                    pairs.append((() if alone else source, target))
        shapes = [shapes[at] for at, _ in places if shapes]
        with devices.working(self.options.threads):
            size = self.options.batch_size
            found = self.trained.log_probabilities(pairs, shapes, size) if pairs else []
        figures = dict(zip(places, found, strict=True))
        return [
            [figures.get((at, n), -math.inf) for n in range(len(own))]
            for at, own in enumerate(outputs)
        ]


def _require(words: Iterable[str], known: set[str], lacks: str) -> None:
    for word in words:
        if word not in known:
            raise InputError(f'{lacks} the word "{word}"{did_you_mean(word, known)}')


def _unpunctuated(corpus: Corpus) -> Corpus:
    rows = [Row(without_punctuation(s), without_punctuation(t), mark) for s, t, mark in corpus.rows]
    return replace(corpus, rows=rows)
