"""The ways to put one split to a model: it writes its outputs, chooses among them, or judges pairs."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

from hiergen import files
from hiergen.errors import InputError, RunError
from hiergen.eval.pairs import JudgedPair, judge, score_pairs
from hiergen.eval.predictions.reading import Predictions, predictions_from
from hiergen.eval.prompting.candidates import (
    Candidates,
    candidates_to_ask,
    chooses_per_word,
    log_odds,
)
from hiergen.eval.scorer import Score, score_corpus
from hiergen.grammars.trees import Tokens
from hiergen.models.model import Model, Response
from hiergen.options.evaluation import ACCEPTABILITY, DECODING, EvaluationOptions
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.pairs import PairSet
from hiergen.preprocess.rows import Row
from hiergen.progress import Progress
from hiergen.records import StoredRecord
from hiergen.results.folder import ResultFolder
from hiergen.results.summary import Summary
from hiergen.shares import counted
from hiergen.spreadsheets import write_csv

FIGURE_COLUMNS = ("line", "source", "rule", "candidate", "log_probability", "chosen")
PAIR_COLUMNS = ("file", "line", "paradigm", "rule", "candidate", "log_probability", "chosen")
Rows = TypeVar("Rows", bound=Corpus | PairSet)
Answer = Sequence[Any]  # a `Response`, or the log probability of each candidate


class SavedAnswers(StoredRecord):
    """A model's answers to some rows, which are kept until the evaluation is finished."""

    answers: list[list[str | bool]]


def questions_for(
    split: str,
    corpus: Corpus | PairSet,
    model: Model,
    options: EvaluationOptions,
    trained_on: Set[int],
) -> "Questions[Any]":
    """Prepare to ask a model about a split, in the way that the options say."""
    if isinstance(corpus, PairSet):
        return JudgingPairs(split, corpus, model, options, trained_on)
    kind = Decoding if options.by == DECODING else Choosing
    return kind(split, corpus, model, options, trained_on)


@dataclass(frozen=True)
class Questions(ABC, Generic[Rows]):
    """One split, to be put to one model. A row is known by its index in the corpus."""

    split: str
    corpus: Rows
    model: Model
    options: EvaluationOptions
    trained_on: Set[int]  # the rows that the model has been shown, which are therefore not asked

    why_unasked = ""  # the reason why some rows may be left out

    @cached_property
    def asked(self) -> list[int]:
        """The rows that are asked."""
        rows = range(len(self.corpus.rows))
        return [index for index in rows if index not in self.trained_on and self._can_ask(index)]

    @abstractmethod
    def _can_ask(self, index: int) -> bool:
        """Whether a row can be put to the model in this way."""

    def candidates(self, index: int) -> list[Tokens]:
        """Return the outputs among which the model chooses on a row. In decoding there are none."""
        return []

    def check(self) -> None:
        """Refuse the first row that the model cannot take, with its file and line."""
        alone = self.options.by == ACCEPTABILITY
        for index in self.asked:
            try:
                self.model.check(self.corpus.rows[index], self.candidates(index), alone)
            except InputError as error:
                raise InputError(str(error), self.corpus.place(index)) from None

    def ask(self, folder: ResultFolder, stamp: str, progress: Progress) -> Score:
        """Ask the model, write the split's files, and return its score.

        Answers are saved on the way under `stamp`, which must identify the model and how it is asked.
        """
        answers: dict[int, Answer] = {}
        for indices in self._chunks():
            progress(f"asking {self.split}", len(answers), len(self.asked))
            answers.update(zip(indices, self._answers(indices, folder, stamp), strict=True))

        if self.asked:
            score, texts = self._score([answers[index] for index in self.asked], folder)
        else:
            score, texts = Score(self._empty_summary(), []), []
        lines = [""] * len(self.corpus.rows)  # a row that was not asked stays blank
        for index, text in zip(self.asked, texts, strict=True):
            lines[index] = text
        folder.write_predictions(self.split, lines, score.scored_rows)
        if self.trained_on:
            score = score.with_fields(trained_on=len(self.trained_on))
        unasked = len(self.corpus.rows) - len(self.asked) - len(self.trained_on)
        return score.with_fields(unasked=unasked) if unasked else score

    def _chunks(self) -> list[list[int]]:
        """Group the rows that are asked between two saves, so that rows of like length go together."""
        rows, size = self.corpus.rows, self.model.rows_per_save
        order = self.asked
        if len(order) > size:
            order = sorted(order, key=lambda i: (rows[i].transformed, len(rows[i].source)))
        return [order[start : start + size] for start in range(0, len(order), size)]

    def _answers(self, indices: list[int], folder: ResultFolder, stamp: str) -> Sequence[Answer]:
        """Return the answers that an interrupted attempt saved, or else ask and save them."""
        rows = [self.corpus.rows[index] for index in indices]
        candidates = [self.candidates(index) for index in indices]
        file = folder.saved_answers / f"{files.fingerprint([stamp, rows, candidates])}.json"
        saved = SavedAnswers.read_if_whole(file)
        if saved is None:
            answers = self._ask_model(rows, candidates)
            saved = SavedAnswers(format=SavedAnswers.FORMAT, answers=answers)
            saved.write(file)
        return saved.answers

    def _empty_summary(self) -> Summary:
        return Summary(
            task=self.corpus.provenance.task.name,
            signature=self.corpus.signature,
            n=0,
            exact_match=None,
            categories=None,
            agreement=None,
            verdict=None,
            subsets={},
            warnings=[],
        )

    @abstractmethod
    def _ask_model(self, rows: list[Row], candidates: list[list[Tokens]]) -> list[list[str | bool]]:
        """Return the model's answer to each row, in a form that JSON can hold."""

    @abstractmethod
    def _score(self, answers: list[Answer], folder: ResultFolder) -> tuple[Score, list[str]]:
        """Score the answers to the asked rows. Also return each row's line of the predictions file."""


class Decoding(Questions[Corpus]):
    """The model writes its own output."""

    why_unasked = "identity rows need an {instruction} in the prompt"

    def _can_ask(self, index: int) -> bool:
        return self.model.can_be_asked(self.corpus.rows[index])

    def _ask_model(self, rows: list[Row], candidates: list[list[Tokens]]) -> list[list[str | bool]]:
        return [list(response) for response in self.model.decode(rows)]

    def _score(self, answers: list[Answer], folder: ResultFolder) -> tuple[Score, list[str]]:
        corpus = self.corpus.part(self.asked)
        responses = [Response(*answer) for answer in answers]
        texts = [response.text for response in responses]
        if not self.model.writes_free_text:
            return score_tokens(corpus, texts), texts

        predictions = predictions_from(texts, corpus, matched=True, starts_are_marked=True)
        predictions = replace(predictions, responses=texts)
        cut = sum(response.cut_short for response in responses)
        if cut:
            subject = counted(cut, "response", "responses")
            predictions.warnings.append(f"{subject} ran on to the cap of --max-new-tokens")
        score = score_corpus(corpus, predictions)
        # A prompted model may copy a sentence with no idea of the rule, so that is counted apart.
        pairs = zip(score.scored_rows, corpus.rows, strict=True)
        transformed = [scored["correct"] for scored, row in pairs if row.transformed]
        if 0 < len(transformed) < len(corpus.rows):
            score = score.with_fields(transformed_match=sum(transformed) / len(transformed))
        return score, score.predictions


def score_tokens(corpus: Corpus, lines: list[str], with_verdict: bool = True) -> Score:
    """Score the outputs of a fairseq model. Each is taken whole, as it has no talk around it."""
    predictions = predictions_from(lines, corpus, matched=True, bare=True)
    return score_corpus(corpus, predictions, with_verdict)


class Weighing(Questions[Rows]):
    """The model gives a log probability to each of a row's candidates."""

    def _ask_model(self, rows: list[Row], candidates: list[list[Tokens]]) -> list[list[str | bool]]:
        figures = self.model.score(rows, candidates, alone=self.options.by == ACCEPTABILITY)
        return [[repr(figure) for figure in row] for row in figures]  # JSON has no -inf

    def _numbers(self, index: int, answer: Answer) -> list[float]:
        """Return the log probabilities in the answer to a row."""
        figures = [float(text) for text in answer]
        if any(math.isnan(figure) for figure in figures):
            raise RunError(f"{self.model.name} gives no number for {self.corpus.place(index)}")
        return figures


class Choosing(Weighing[Corpus]):
    """The model's prediction is the rule's output to which it gives the highest probability."""

    why_unasked = "a row on which all the rules agree offers no choice"

    @cached_property
    def _offered(self) -> list[Candidates]:
        return candidates_to_ask(self.corpus, self.options.candidates)

    def _can_ask(self, index: int) -> bool:
        return self._offered[index].offers_a_choice

    def candidates(self, index: int) -> list[Tokens]:
        return list(self._offered[index].outputs.values())

    def _score(self, answers: list[Answer], folder: ResultFolder) -> tuple[Score, list[str]]:
        offered = [self._offered[index] for index in self.asked]
        figures = [self._figures(i, answer) for i, answer in zip(self.asked, answers, strict=True)]
        per_word = chooses_per_word(self.corpus.task, self.corpus.setup, self.options)
        chosen = [
            candidates.best(by_rule, per_word)
            for candidates, by_rule in zip(offered, figures, strict=True)
        ]
        self._write_figures(figures, chosen, folder)

        outputs = [row.outputs[rule] for row, rule in zip(offered, chosen, strict=True)]
        among = [self.candidates(index) for index in self.asked]
        predictions = Predictions(outputs, matched=True, offered=among)
        score = score_corpus(self.corpus.part(self.asked), predictions)
        counts = Counter(chosen)
        score = score.with_fields(
            log_odds=log_odds(offered, figures),
            chosen={rule: counts[rule] / len(chosen) for row in offered for rule in row.outputs},
        )
        subsets = {}
        for name, summary in score.record.subsets.items():
            members = score.rows_in(name)
            odds = log_odds([offered[n] for n in members], [figures[n] for n in members])
            subsets[name] = summary.replace(log_odds=odds)
        if subsets:
            score = score.with_fields(subsets=subsets)
        return score, score.predictions

    def _figures(self, index: int, answer: Answer) -> dict[str, float]:
        """Return the log probability of each rule's output on a row."""
        return dict(zip(self._offered[index].outputs, self._numbers(index, answer), strict=True))

    def _write_figures(
        self, figures: list[dict[str, float]], chosen: list[str], folder: ResultFolder
    ) -> None:
        table = []
        for index, by_rule, best in zip(self.asked, figures, chosen, strict=True):
            line = self.corpus.lines[index]
            source = " ".join(self.corpus.rows[index].source)
            for rule, output in self._offered[index].outputs.items():
                table.append(
                    (line, source, rule, " ".join(output), by_rule[rule], int(rule == best))
                )
        write_csv(folder.log_probabilities(self.split), FIGURE_COLUMNS, table)


class JudgingPairs(Weighing[PairSet]):
    """The model's prediction is the likelier sentence of a minimal pair."""

    def _can_ask(self, index: int) -> bool:
        return True

    def candidates(self, index: int) -> list[Tokens]:
        pair = self.corpus.pairs[index]
        return [self.model.read_output(pair.good), self.model.read_output(pair.bad)]

    def _score(self, answers: list[Answer], folder: ResultFolder) -> tuple[Score, list[str]]:
        judged = []
        for index, (pair, answer) in enumerate(zip(self.corpus.pairs, answers, strict=True)):
            of_good, of_bad = self._numbers(index, answer)
            judged.append(judge(pair, of_good, of_bad, bool(self.options.per_word)))
        self._write_figures(judged, folder)
        score = score_pairs(self.corpus, judged)
        return score, score.predictions

    def _write_figures(self, judged: list[JudgedPair], folder: ResultFolder) -> None:
        table = []
        for pair, of_good, of_bad, is_right, _ in judged:
            place = pair.file.name, pair.line, pair.paradigm
            table.append((*place, "good", pair.good, of_good, int(is_right)))
            table.append((*place, "bad", pair.bad, of_bad, int(not is_right)))
        write_csv(folder.log_probabilities(self.split), PAIR_COLUMNS, table)
