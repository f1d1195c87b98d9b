"""Ask a model about some splits, and score its answers.

`hiergen evaluate` does this alone, and `hiergen run` does it after training.
"""

from collections.abc import Mapping, Set
from dataclasses import replace
from pathlib import Path
from typing import Any

from hiergen import environment
from hiergen.errors import InputError
from hiergen.eval.scorer import with_scores
from hiergen.grammars.catalog import TaskLike
from hiergen.grammars.language import ALONE
from hiergen.models.loading import find_model
from hiergen.models.saved import SavedModel
from hiergen.options.data import READING_OPTIONS, DataOptions
from hiergen.options.evaluation import (
    ACCEPTABILITY,
    DECODING,
    EvaluationOptions,
    ModelName,
    split_options,
)
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.loading import (
    could_be_pairs,
    dataset_folder_of,
    open_pairs,
    open_splits,
    says_it_is_pairs,
)
from hiergen.preprocess.pairs import PAIRS, PairSet
from hiergen.progress import Progress, no_progress
from hiergen.provenance import Provenance
from hiergen.records import Json
from hiergen.results.folder import ResultFolder
from hiergen.results.result import Result
from hiergen.results.writer import ResultWriter, Stopwatch
from hiergen.run.questions import questions_for
from hiergen.run.seen_rows import SeenRows


def evaluate(
    model: str | Path,
    data: str | Path,
    out: str | Path,
    *,
    task: TaskLike | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **options: Any,
) -> Json:
    """Ask a run, a fairseq checkpoint or "hf:NAME" about a dataset folder, a file, or minimal pairs.

    Returns the object of `hiergen evaluate --json`, and takes that command's options, with
    underscores. Called again on the same folder, it does only what is missing.
    """
    stopwatch = Stopwatch()
    reading, asking = split_options(options)
    folder = ResultFolder(Path(out))
    folder.require_no_model()
    finding = EvaluationOptions(user_dir=asking.user_dir, dictionaries=asking.dictionaries)
    saved = find_model(model, finding, dataset_folder_of(Path(data)))
    corpora = _open_data(saved, Path(data), task, reading, asking)
    first = next(iter(corpora.values()))
    if first.setup == ALONE:
        asking = by_acceptability(asking, way_is_named=options.get("by") is not None)
    if isinstance(first, PairSet):
        asking = suited_to_pairs(first, asking)
    asking.require_fit(ModelName(str(model)))
    wanted = saved.provenance(first.provenance, first.task, first.setup, asking)
    writer = ResultWriter(folder, wanted, overwrite, stopwatch)
    seen = SeenRows.among(_of_a_task(corpora), saved)
    if writer.is_done and not seen.are_scored_in(writer.earlier):
        return writer.reuse(asking.label).plain()

    evaluation = Evaluation(saved, corpora, asking, seen)
    progress("loading the model", 0, None)
    result = Result.begin(first.task, wanted).replace(
        label=asking.label or saved.label,
        model=saved.name,
        by=asking.by,
        prompt=evaluation.example_prompt(),
        options=asking.changed(),
        versions=environment.versions() | {"transformers": environment.version_of("transformers")},
        **saved.facts(),
        **evaluation.model.facts(),
    )
    with writer.writing(in_use=first.file):
        return writer.finish(evaluation.carry_out(result, folder, progress)).plain()


def _open_data(
    saved: SavedModel,
    data: Path,
    task: TaskLike | None,
    reading: DataOptions,
    asking: EvaluationOptions,
) -> Mapping[str, Corpus | PairSet]:
    """Read the rows to ask about. Unless told otherwise, a file is read as the model's own data was."""
    training_data = saved.training_data
    if task is None and could_be_pairs(data):
        has_sources = training_data and not saved.needs_sentences_alone
        may_be_own_rows = has_sources and data.is_file() and not asking.good
        if not may_be_own_rows or says_it_is_pairs(data):
            return {PAIRS: open_pairs(data, reading, asking.good).head(asking.limit)}
    if asking.good and data.exists():
        raise InputError("--good is for minimal pairs, which have no --task and no dataset folder")
    if training_data and data.is_file() and dataset_folder_of(data) is None:
        task = task or training_data.task().named
        task_name = Path(task).stem if isinstance(task, str | Path) else task.name
        if task_name == training_data.manifest.task and not reading.changed():
            trained_with = training_data.options
            reading = DataOptions(**{name: getattr(trained_with, name) for name in READING_OPTIONS})
    corpora = open_splits(data, task, reading, asking.split, needs_targets=False)
    return {split: corpus.head(asking.limit) for split, corpus in corpora.items()}


def by_acceptability(options: EvaluationOptions, way_is_named: bool) -> EvaluationOptions:
    """Ask in the one way that needs no source, and refuse any other that the user has named."""
    if way_is_named and options.by != ACCEPTABILITY:
        raise InputError(
            f"--by {options.by} needs a source; minimal pairs and sentences alone go by acceptability"
        )
    return replace(options, by=ACCEPTABILITY)


def suited_to_pairs(pairs: PairSet, options: EvaluationOptions) -> EvaluationOptions:
    """Compare exported pairs as their task does, and refuse the options that need a task."""
    if options.candidates or options.split not in ((), (PAIRS,)):
        flag = "--candidates" if options.candidates else "--split"
        raise InputError(f"{flag} is for the rows of a task, and not for minimal pairs")
    if options.per_word is None and pairs.asks_for_per_word:
        return replace(options, per_word=True)
    return options


def _of_a_task(corpora: Mapping[str, Corpus | PairSet]) -> dict[str, Corpus]:
    """Return the splits that are a task's, which are all of them unless they are minimal pairs."""
    return {split: corpus for split, corpus in corpora.items() if isinstance(corpus, Corpus)}


class Evaluation:
    """A model and the splits that it is to be asked about. Making one checks every row."""

    def __init__(
        self,
        saved: SavedModel,
        corpora: Mapping[str, Corpus | PairSet],
        options: EvaluationOptions,
        seen: SeenRows,
    ) -> None:
        of_task = _of_a_task(corpora)
        seen.require_others(of_task)
        first = next(iter(corpora.values()))
        self.options = options
        self.training_data = saved.training_data
        if of_task:
            self.model = saved.load_for(list(of_task.values()), options)
        else:
            self.model = saved.load(options, task=None)
        if of_task and not self.model.has_punctuation:
            of_task = {split: _without_punctuation(corpus) for split, corpus in of_task.items()}
            corpora = of_task
        self.warnings = saved.warnings(first.task) + seen.warnings
        if self.model.seen_words is not None:
            self.warnings += unseen_word_warnings(of_task, self.model.seen_words)

        self.questions = [
            questions_for(split, corpus, self.model, options, seen.by_split.get(split, set()))
            for split, corpus in corpora.items()
        ]
        for questions in self.questions:
            questions.check()
        if not any(questions.asked for questions in self.questions):
            place = first.dataset.folder if first.dataset else first.file
            raise InputError(f"has no row to ask: {self.questions[0].why_unasked}", place)

    def example_prompt(self) -> str | None:
        """Return the prompt of one row of the last split that has any to ask, which is usually GEN."""
        if self.options.by == ACCEPTABILITY:
            return None
        last = [questions for questions in self.questions if questions.asked][-1]
        return self.model.prompt(last.corpus.rows[last.asked[0]])

    def carry_out(self, result: Result, folder: ResultFolder, progress: Progress) -> Result:
        """Ask the model, write its predictions to the folder, and return the result with their scores."""
        stamp = f"{result.provenance.work_key}/{result.checkpoint_hash}"
        manner = _manner_of_asking(result.provenance, self.options)
        warnings = list(self.warnings)
        scores = {}
        for questions in self.questions:
            score = questions.ask(folder, stamp, progress)
            signature = questions.corpus.signature + manner
            if questions.trained_on:
                signature += f"|trained-on:{len(questions.trained_on)}"
            scores[questions.split] = score.with_signature(signature)
            # Of sentences alone, only the copies go unasked, and no rule is about those.
            if score.record.unasked and questions.corpus.setup != ALONE:
                warnings.append(
                    f"{questions.split}: {score.record.unasked:,} of {len(questions.corpus.rows):,} "
                    f"rows are left out of its score, since {questions.why_unasked}"
                )
        dataset = self.questions[0].corpus.dataset
        result = with_scores(result, scores, dataset, warnings)
        # The faults of a model's own training data stay with it, whatever it is asked about.
        inherited = self.training_data.manifest.audit_errors if self.training_data else []
        return result.replace(audit_errors=list(dict.fromkeys(result.audit_errors + inherited)))


def unseen_word_warnings(corpora: Mapping[str, Corpus], seen: Set[str]) -> list[str]:
    """Name each split whose sources, or sentences alone, have words that the model was not trained on."""
    warnings = []
    for split, corpus in corpora.items():
        texts = [row.target if corpus.setup == ALONE else row.source for row in corpus.rows]
        unseen = {word for text in texts for word in text} - seen
        if unseen:
            warnings.append(
                f"{split} has {len(unseen)} words that the model has never seen, "
                f'such as "{min(unseen)}"'
            )
    return warnings


def _without_punctuation(corpus: Corpus) -> Corpus:
    return replace(corpus, rows=[row.without_punctuation() for row in corpus.rows])


def _manner_of_asking(provenance: Provenance, options: EvaluationOptions) -> str:
    """Return what a score's signature says of how the model was asked. Plain decoding adds nothing."""
    asking = provenance.asking
    if asking is None:
        return ""
    parts: Json = {}
    if asking.by != DECODING:
        parts["by"] = asking.by
    parts |= {name: value for name, value in asking.options.items() if name != "split"}
    if asking.prompt:
        parts["prompt"] = asking.prompt
    if options.shots:
        parts["exemplars"] = options.seed
    if asking.version > 1:
        parts["method"] = asking.version
    return "".join(f"|{name}:{value}" for name, value in parts.items())
