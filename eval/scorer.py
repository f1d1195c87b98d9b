"""Score predictions on the rows of a corpus, and put such scores into a result."""

import textwrap
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hiergen.environment import without_cycle_collection
from hiergen.eval.evidence import Evidence
from hiergen.eval.mix import match_under_mix
from hiergen.eval.predictions.common_errors import common_errors
from hiergen.eval.predictions.reading import Predictions
from hiergen.eval.sentences import score_sentences
from hiergen.eval.strings import score_strings
from hiergen.eval.verdict import verdict_of
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.dataset import Dataset
from hiergen.provenance import Provenance
from hiergen.records import Json
from hiergen.results.result import Example, Result
from hiergen.results.summary import LEARNED, Summary, learning_score
from hiergen.shares import percent

if TYPE_CHECKING:
    import pandas as pd

# This is the one place where scoring tells the kinds of task apart. A scorer returns the summary,
# the columns that its kind of task adds to each row, and the evidence for a verdict.
Scorer = Callable[[Any, Predictions, bool], tuple[Summary, list[Json], Evidence | None]]
SCORERS: dict[str, Scorer] = {
    "sentences": score_sentences,
    "language": score_strings,
}
EXAMPLES_OF_EACH_KIND = 2
LONGEST_EXAMPLE = 400  # characters of its source


@dataclass(frozen=True)
class Score:
    """What `hiergen.score` returns. `summary` and `rows` are public."""

    record: Summary
    scored_rows: list[Json]
    # The summary's warnings, without those that only describe the model's errors.
    cautions: Sequence[str] = ()
    evidence: Evidence | None = field(default=None, repr=False, compare=False)

    def __repr__(self) -> str:
        """Give the main figures and the verdict, which is what a notebook shows."""
        record = self.record
        shares = {"exact match": record.exact_match, "accuracy": record.accuracy}
        shares |= {name: share for name, share in (record.categories or {}).items() if share}
        figures = [
            f"{name} {percent(share)}" for name, share in shares.items() if share is not None
        ]
        lines = [f"Score of {record.n:,} rows of {record.task}: {', '.join(figures)}"]
        if record.verdict:
            lines.append(record.verdict.text)
        lines += [f"warning: {textwrap.shorten(text, 200)}" for text in record.warnings[:3]]
        lines.append("The rest is in .summary and .rows.")
        return "\n".join(lines)

    @cached_property
    def summary(self) -> Json:
        """The object of `hiergen score --json`."""
        return self.record.plain()

    @property
    def rows(self) -> "pd.DataFrame":
        """A frame that says how each row was judged."""
        import pandas as pd

        return pd.DataFrame(self.scored_rows).convert_dtypes()

    @property
    def predictions(self) -> list[str]:
        """Each row's prediction, in the task's own spelling."""
        return [row["prediction"] for row in self.scored_rows]

    def rows_in(self, subset: str) -> list[int]:
        """List the indices of a subset's rows."""
        return [n for n, row in enumerate(self.scored_rows) if subset in row["subsets"].split()]

    def with_fields(self, **fields: Any) -> "Score":
        """Return the score with these fields set in its summary."""
        return replace(self, record=self.record.replace(**fields))

    def with_signature(self, signature: str) -> "Score":
        """Return the score with another signature, in its subsets too."""
        if not self.record.subsets:
            return self.with_fields(signature=signature)
        subsets = {
            name: summary.replace(signature=f"{signature}|subset:{name}")
            for name, summary in self.record.subsets.items()
        }
        return self.with_fields(signature=signature, subsets=subsets)

    def examples(self) -> list[Example]:
        """Pick the first short rows of each category, for each combination of subsets.

        Where rows decide no rule, right and wrong outputs count as two categories.
        """
        counts: Counter[object] = Counter()
        examples = []
        for row in self.scored_rows:
            category = row.get("category", "")
            decides_nothing = category in ("", "identity", "undecidable")
            kind = category, decides_nothing and row["correct"], row.get("subsets")
            if counts[kind] < EXAMPLES_OF_EACH_KIND and len(row["source"]) < LONGEST_EXAMPLE:
                counts[kind] += 1
                examples.append(Example(**row))
        return examples


def score_corpus(corpus: Corpus, predictions: Predictions, with_verdict: bool = True) -> Score:
    """Score one prediction for each row. Without a verdict and `agreement`, that takes less time."""
    with without_cycle_collection():
        summary, details, evidence = SCORERS[corpus.task.kind](corpus, predictions, with_verdict)
    cautions = summary.warnings
    normalised = corpus.normalised | {"predictions": predictions.normalised}
    summary = summary.replace(
        extracted=predictions.extracted,
        unclear=predictions.unclear,
        normalised={side: changes for side, changes in normalised.items() if changes},
        warnings=[*cautions, *common_errors(corpus, predictions.outputs)],
    )
    scored_rows = [
        {
            "line": line,
            "source": " ".join(row.source),
            "target": " ".join(row.target),
            "prediction": " ".join(output),
            "correct": output == row.target,
            **detail,
        }
        for line, row, output, detail in zip(
            corpus.lines, corpus.rows, predictions.outputs, details, strict=True
        )
    ]
    if predictions.responses:
        for scored, response in zip(scored_rows, predictions.responses, strict=True):
            scored["response"] = response
    return Score(summary, scored_rows, cautions, evidence)


def with_scores(
    result: Result,
    scores: Mapping[str, Score],
    dataset: Dataset | None,
    warnings: Sequence[str] = (),
    kept: Result | None = None,
) -> Result:
    """Return the result with the scores of these splits, and with all that is known to qualify them.

    The splits of the result `kept` stay, unless they are among the new ones. The verdict is over
    the new ones.
    """
    splits = dict(kept.splits) if kept else {}
    examples = dict(kept.examples) if kept else {}
    cautions = []
    for split, score in scores.items():
        splits[split] = _under_mix(score, result.provenance) if split == "test" else score.record
        examples[split] = score.examples()
        cautions += [f"{split}: {caution}" for caution in score.cautions]
    evidence = [score.evidence for score in scores.values() if score.evidence]
    return result.replace(
        verdict=verdict_of(Evidence.joined(evidence)) if evidence else None,
        splits=splits,
        examples=examples,
        warnings=[*_not_learned(splits, result.provenance), *warnings, *cautions],
        audit_errors=dataset.manifest.audit_errors if dataset else [],
        audit_warnings=dataset.manifest.audit_warnings if dataset else [],
    )


def _under_mix(test: Score, provenance: Provenance) -> Summary:
    """Return TEST's summary, with its `mix_match` if the model's training left out some of its kinds."""
    mix = provenance.training_mix
    if not mix or test.record.categories is None:  # without parses, a row's kind is not known
        return test.record
    match = match_under_mix(test.scored_rows, mix)
    return test.record if match is None else test.record.replace(mix_match=match)


def _not_learned(splits: Mapping[str, Summary], provenance: Provenance) -> list[str]:
    """Warn if TEST shows that the model has not learned the task."""
    test = splits.get("test")
    if test is None or not test.n:
        return []
    accuracy = learning_score(test.metrics | test.further_metrics, provenance)
    if accuracy is None or accuracy >= LEARNED:
        return []
    return [
        f"TEST is only {percent(accuracy)}: the model has not learned the task, "
        "so its GEN scores say little"
    ]
