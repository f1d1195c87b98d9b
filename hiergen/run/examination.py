"""One split, put to a model: what is asked, what it answered, and the score."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from hiergen import files
from hiergen.errors import InputError, RunError
from hiergen.eval.predictions.reading import Predictions, predictions_from
from hiergen.eval.prompting.candidates import Candidates, candidates_of, log_odds
from hiergen.eval.scorer import Score, score_corpus
from hiergen.grammars.trees import Tokens
from hiergen.options.asking import DECODING, ModelName
from hiergen.preprocess.corpus import Corpus
from hiergen.records import Json, StoredRecord
from hiergen.results.folder import ResultFolder
from hiergen.results.summary import Summary
from hiergen.run.askable import Askable, Response
from hiergen.spreadsheets import write_csv

COLUMNS = ("line", "source", "rule", "candidate", "log_probability", "chosen")


class Answers(StoredRecord):
    """To some rows, kept until the evaluation is finished. Figures are text, since -inf is no JSON."""

    responses: list[Response] = []
    figures: list[list[str]] = []


@dataclass(frozen=True)
class Examination:
    split: str
    corpus: Corpus
    model: Askable

    @cached_property
    def offered(self) -> dict[int, Candidates]:
        """The rows that are asked, with their candidates; there are none in decoding."""
        options, rows = self.model.options, self.corpus.rows
        if options.by == DECODING:
            return {at: Candidates({}) for at, row in enumerate(rows) if self.model.covers(row)}
        every = enumerate(candidates_of(self.corpus, options.candidates))
        return {at: candidates for at, candidates in every if candidates.offer_a_choice}

    def _outputs(self, at: int) -> list[Tokens]:
        return list(self.offered[at].outputs.values())

    def check(self) -> None:
        for at in self.offered:
            try:
                self.model.check(self.corpus.rows[at], self._outputs(at))
            except InputError as error:
                raise InputError(str(error), self.corpus.place(at)) from None

    def answers(
        self, folder: ResultFolder, stamp: str, progress: Callable[[int], None]
    ) -> dict[int, Response | list[float]]:
        """Asks only what the folder does not hold. Rows of like length go together."""
        rows, found = self.corpus.rows, dict[int, Response | list[float]]()
        order = sorted(self.offered, key=lambda at: (rows[at].transformed, len(rows[at].source)))
        for start in range(0, len(order), self.model.chunk):
            places = order[start : start + self.model.chunk]
            own, outputs = [rows[at] for at in places], list(map(self._outputs, places))
            file = folder.asking / f"{files.fingerprint([stamp, own, outputs])}.json"
            if not (kept := Answers.read_if_whole(file)):
                if self.model.options.by == DECODING:
                    kept = Answers(format=Answers.FORMAT, responses=self.model.respond(own))
                else:
                    figures = [list(map(repr, row)) for row in self.model.weigh(own, outputs)]
                    kept = Answers(format=Answers.FORMAT, figures=figures)
                kept.write(file)
            numbers = [list(map(float, row)) for row in kept.figures]
            found.update(zip(places, [*kept.responses, *numbers], strict=True))
            progress(len(found))
        return {at: found[at] for at in self.offered}

    def scored(
        self, answers: dict[int, Response | list[float]], folder: ResultFolder, how: str
    ) -> Score:
        """Writes the split's files. `how` joins the signature. A row that was not asked stays blank."""
        corpus, asked = self.corpus, self.corpus.part(list(answers))
        responses = [answer for answer in answers.values() if isinstance(answer, Response)]
        if self.model.options.by != DECODING:
            score = self._by_figures(asked, answers, folder)  # type: ignore[arg-type]
        else:
            score = self._by_responses(asked, responses)
        record, signature = score.record, corpus.signature + how
        subsets = {
            name: part.replace(signature=f"{signature}|subset:{name}")
            for name, part in record.subsets.items()
        }
        record = record.replace(signature=signature, **{"subsets": subsets} if subsets else {})
        if unasked := len(corpus.rows) - len(answers):
            record = record.replace(unasked=unasked)
        verdicts = dict(zip(answers, score.verdicts, strict=True))
        folder.keep_predictions(self.split, [verdicts.get(at) for at in range(len(corpus.rows))])
        return replace(score, record=record)

    def _score(self, asked: Corpus, predictions: Callable[[], Predictions]) -> Score:
        if asked.rows:
            return score_corpus(asked, predictions())
        nothing: Json = {"exact_match": None, "categories": None, "subsets": {}, "warnings": []}
        return Score(Summary(task=asked.task.name, signature="", n=0, **nothing), [])

    def _by_responses(self, asked: Corpus, responses: list[Response]) -> Score:
        texts, talks = [r.text for r in responses], ModelName(self.model.name).takes_prompts

        def predictions() -> Predictions:
            found = predictions_from(texts, asked, matched=True, bare=not talks)
            if cut := sum(response.cut_short for response in responses):
                found.warnings.append(f"{cut:,} responses ran on to the cap of --max-new-tokens")
            return replace(found, responses=texts) if talks else found

        score = self._score(asked, predictions)
        right = [
            v["correct"]
            for v, row in zip(score.verdicts, asked.rows, strict=True)
            if row.transformed
        ]
        if talks and 0 < len(right) < len(asked.rows):  # copying is no sign of the rule
            return replace(
                score, record=score.record.replace(transformed_match=sum(right) / len(right))
            )
        return score

    def _by_figures(
        self, asked: Corpus, answers: dict[int, list[float]], folder: ResultFolder
    ) -> Score:
        figures, chosen, table = [], list[str](), []
        for at, candidates in self.offered.items():
            if any(map(math.isnan, answers[at])):
                raise RunError(f"{self.model.name} gives no number for {self.corpus.place(at)}")
            figures.append(own := dict(zip(candidates.outputs, answers[at], strict=True)))
            chosen.append(best := candidates.best(own, self.model.options.per_word))
            place = self.corpus.lines[at], " ".join(self.corpus.rows[at].source)
            for rule, output in candidates.outputs.items():
                table.append((*place, rule, " ".join(output), own[rule], int(rule == best)))
        write_csv(folder.path / "log-probabilities" / f"{self.split}.csv", COLUMNS, table)
        offered = list(self.offered.values())
        outputs = [row.outputs[rule] for row, rule in zip(offered, chosen, strict=True)]
        score, counts = self._score(asked, lambda: Predictions(outputs, True)), Counter(chosen)
        shares = {rule: counts[rule] / len(chosen) for row in offered for rule in row.outputs}
        subsets = {}
        for name, part in score.record.subsets.items():
            own_rows = [n for n, v in enumerate(score.verdicts) if name in v["subsets"].split()]
            odds = log_odds([offered[n] for n in own_rows], [figures[n] for n in own_rows])
            subsets[name] = part.replace(log_odds=odds)
        record = score.record.replace(log_odds=log_odds(offered, figures), chosen=shares)
        return replace(score, record=record.replace(subsets=subsets) if subsets else record)
