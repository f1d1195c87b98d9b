"""`hiergen inspect`: load a model and its rows, make one analysis, and write its result folder."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any

from hiergen import environment
from hiergen.errors import InputError, require_choice
from hiergen.eval.prompting.candidates import candidates_to_ask
from hiergen.grammars.catalog import TaskLike
from hiergen.grammars.trees import FINAL_PUNCTUATION
from hiergen.inside.heat_maps import save_figure
from hiergen.models.loading import find_model
from hiergen.models.model import Model
from hiergen.models.saved import SavedModel
from hiergen.options.data import DataOptions
from hiergen.options.evaluation import EvaluationOptions
from hiergen.options.inspection import InspectionOptions, split_options
from hiergen.preprocess.loading import open_dataset
from hiergen.preprocess.sentences.corpus import SentenceCorpus
from hiergen.progress import Progress, no_progress
from hiergen.provenance import Provenance
from hiergen.records import Json
from hiergen.results.folder import ResultFolder
from hiergen.results.result import Result
from hiergen.results.writer import ResultWriter, Stopwatch
from hiergen.run.evaluation import unseen_word_warnings
from hiergen.run.questions import Decoding
from hiergen.run.seen_rows import SeenRows
from hiergen.spreadsheets import write_csv

if TYPE_CHECKING:
    from hiergen.inside.analysis import Analysis

VERSION = 1  # raised when the same options would give other figures
FURTHER_SPLITS = {"patching": (), "heads": ("test",), "probe": ("train", "test")}
TRAINING_ROWS_PER_ROW = 5  # a probe is fitted on so many times as many rows as it is tested on
PICTURES = ("png", "pdf")

Corpora = Mapping[str, SentenceCorpus]


def inspect(
    model: str | Path,
    data: str | Path,
    out: str | Path,
    *,
    task: TaskLike | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
    **options: Any,
) -> Json:
    """Look inside a run, a fairseq checkpoint or "hf:NAME", `by` "patching", "heads" or "probe".

    Returns the object of `hiergen inspect --json`, and takes that command's options, with underscores.
    """
    stopwatch = Stopwatch()
    inspecting, asking = split_options(options)
    folder = ResultFolder(Path(out))
    folder.require_no_model()
    corpora = _open_splits(Path(data), task, inspecting)
    corpus = corpora[inspecting.split]
    saved = find_model(model, asking, Path(data))
    if corpus.task.is_alone or saved.needs_sentences_alone:
        raise InputError(
            "inspect changes a source and watches the output, so it takes no masked language "
            "model, and no model or data of sentences alone"
        )
    seen = SeenRows.among({inspecting.split: corpus}, saved)
    seen.require_others(corpora)
    wanted = _provenance(saved, corpus, inspecting, asking)
    writer = ResultWriter(folder, wanted, overwrite, stopwatch)
    written = [folder.inspection(inspecting.by, suffix) for suffix in ("csv", *PICTURES)]
    if writer.is_done and all(file.exists() for file in written):
        return writer.reuse(asking.label).plain()

    progress("loading the model", 0, None)
    loaded = saved.load_for(list(corpora.values()), asking)
    warnings = saved.warnings(corpus.task) + seen.warnings + _row_warnings(loaded, corpora)
    corpora = {split: _for_model(loaded, split, each, seen) for split, each in corpora.items()}
    analysis = _analyse(loaded, corpora, inspecting, asking, wanted.model.seed, progress)

    datasets = [each for each in (corpus.dataset, saved.training_data) if each]
    audit_errors = [error for dataset in datasets for error in dataset.manifest.audit_errors]
    result = Result.begin(corpus.task, wanted).replace(
        label=asking.label or saved.label,
        model=saved.name,
        by=inspecting.by,
        prompt=loaded.prompt(corpora[inspecting.split].rows[0]),
        inspection=analysis.record,
        signature=corpus.signature,
        options=asking.changed() | inspecting.changed() | {"by": inspecting.by},
        versions=environment.versions() | {"transformers": environment.version_of("transformers")},
        warnings=[*warnings, *analysis.warnings],
        audit_errors=list(dict.fromkeys(audit_errors)),
        **saved.facts(),
        **loaded.facts(),
    )
    with writer.writing(in_use=Path(data)):
        table = analysis.record.table
        rows = [row.values() for row in table]
        write_csv(folder.inspection(inspecting.by, "csv"), list(table[0]), rows)
        for suffix in PICTURES:
            save_figure(analysis.figure, folder.inspection(inspecting.by, suffix), dpi=200)
            analysis.figure.set_layout_engine("none")  # laying it out is most of the work
        return writer.finish(result).plain()


def _open_splits(data: Path, module: TaskLike | None, options: InspectionOptions) -> Corpora:
    """Read the first rows of the split to inspect, and as many as are needed of any others."""
    task, dataset = open_dataset(data, module, DataOptions())
    if getattr(task.task, "choice", None) is None:
        raise InputError(
            f"{task.name} has no `choice`, so hiergen does not know among which words its rules "
            "choose; only a sentence task can have one",
            data,
        )
    require_choice("split", options.split, dataset.splits)
    corpora = {}
    for split in dict.fromkeys([options.split, *FURTHER_SPLITS[options.by]]):
        if split not in dataset.splits:
            raise InputError(f"has no split {split}, which --by {options.by} needs", data)
        corpus = dataset.corpus(task, split)
        assert isinstance(corpus, SentenceCorpus)
        if split == "train" and split != options.split:
            count = min(len(corpus.rows), TRAINING_ROWS_PER_ROW * options.limit)
            corpora[split] = corpus.part(Random(1).sample(range(len(corpus.rows)), count))
        else:
            corpora[split] = corpus.head(options.limit)
    return corpora


def _provenance(
    saved: SavedModel,
    corpus: SentenceCorpus,
    inspecting: InspectionOptions,
    asking: EvaluationOptions,
) -> Provenance:
    """An inspection is one more way to ask a model, which is given its rows as for a choice."""
    provenance = saved.provenance(corpus.provenance, corpus.task, corpus.setup, asking)
    assert provenance.asking
    options = provenance.asking.options | {
        "split": inspecting.split,
        "limit": inspecting.limit,
        "inspection_version": VERSION,
    }
    options.pop("per_word", None)
    return provenance.replace(asking=provenance.asking.replace(by=inspecting.by, options=options))


def _for_model(model: Model, split: str, corpus: SentenceCorpus, seen: SeenRows) -> SentenceCorpus:
    """Return the rows that the model can fairly be asked, spelled as in its training."""
    trained_on = seen.by_split.get(split, set())
    askable = [index for index, row in enumerate(corpus.rows) if model.can_be_asked(row)]
    corpus = corpus.part([index for index in askable if index not in trained_on])
    if not corpus.rows:
        raise InputError(f"has no row to ask: {Decoding.why_unasked}", corpus.file)
    if model.has_punctuation:
        return corpus
    return replace(corpus, rows=[row.without_punctuation() for row in corpus.rows])


def _row_warnings(model: Model, corpora: Corpora) -> list[str]:
    """Say which rows the model cannot be asked, and which words it has never seen."""
    warnings = []
    for split, corpus in corpora.items():
        unasked = sum(not model.can_be_asked(row) for row in corpus.rows)
        if unasked:
            warnings.append(f"{split}: {unasked:,} rows are left out, since {Decoding.why_unasked}")
    if model.seen_words is None:
        return warnings
    if not model.has_punctuation:
        return warnings + unseen_word_warnings(corpora, {*model.seen_words, *FINAL_PUNCTUATION})
    return warnings + unseen_word_warnings(corpora, model.seen_words)


def _analyse(
    model: Model,
    corpora: Corpora,
    inspecting: InspectionOptions,
    asking: EvaluationOptions,
    seed: int,
    progress: Progress,
) -> "Analysis":
    """Check every row, and make the analysis. Its modules import torch, which may not be there."""
    from hiergen import devices
    from hiergen.inside import analysis, heads, patching, probe

    internals = model.internals()
    for split, corpus in corpora.items():
        _check_rows(model, corpus, must_parse=split == inspecting.split)
    analyses = {"patching": patching.patching, "heads": heads.heads, "probe": probe.probe}
    subject = analysis.Subject(model, internals, inspecting.split, corpora, seed, progress)
    with devices.using_threads(asking.threads):
        internals.check(subject.corpus.rows[0])
        return analyses[inspecting.by](subject)


def _check_rows(model: Model, corpus: SentenceCorpus, must_parse: bool) -> None:
    """Refuse the first row that the model cannot take, with its file and line."""
    outputs = [[row.target] for row in corpus.rows]
    if must_parse:
        outputs = [list(each.outputs.values()) for each in candidates_to_ask(corpus)]
    for index, row in enumerate(corpus.rows):
        try:
            model.check(row, outputs[index])
        except InputError as error:
            raise InputError(str(error), corpus.place(index)) from None
