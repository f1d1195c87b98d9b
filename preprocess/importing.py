"""`hiergen import`: make a dataset folder from other people's files."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from hiergen.errors import InputError
from hiergen.grammars.catalog import TaskLike
from hiergen.options.data import LAYOUT, READING, WRITING, DataOptions
from hiergen.preprocess.alone.files import configure_for_files
from hiergen.preprocess.auditing import File
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus, corpus_of_rows
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.leaks import refuse_leak_in_splits
from hiergen.preprocess.manifest import FAILS_AUDIT
from hiergen.preprocess.readers.layouts import for_import, read_raw
from hiergen.preprocess.rows import Row, laid_out, stable_share, unpunctuated
from hiergen.preprocess.writing import LEFT_OUT, NewDataset, check_destination

log = logging.getLogger(__name__)
TEST_SHARE = 0.1
VALID_SHARE = 0.1


def import_data(
    task: TaskLike,
    out: str | Path,
    *,
    train: File = None,
    valid: File = None,
    test: File = None,
    gen: File = None,
    mixed: File = None,
    overwrite: bool = False,
    **options: Any,
) -> Dataset:
    """Write a dataset folder from files of splits, or from one mixed file, split by the holdout."""
    named = {"train": train, "valid": valid, "test": test, "gen": gen}
    given = {split: Path(file) for split, file in named.items() if file}
    if bool(mixed) == bool(given):
        raise InputError("give either --mixed, or some of --train, --valid, --test and --gen")
    data_options = DataOptions.of(options)
    data_options.require_groups([READING, LAYOUT, WRITING], "is for generated data")
    if data_options.range and not mixed:
        raise InputError("--range says where to split a --mixed file, and there is none")
    # The files may have punctuation that the task's own sentences lack.
    configured = configure_for_files(
        task,
        data_options,
        [Path(mixed)] if mixed else given.values(),
        judged_by_rows=["punctuation"],
    )
    out = Path(out)
    check_destination(out, overwrite)

    left_out: list[str] = []
    if mixed:
        corpora, left_out = _split_by_holdout(_read(Path(mixed), configured))
    else:
        corpora = {split: _read(file, configured) for split, file in given.items()}
    audit = configured.audit(corpora)
    warnings = [*audit.unchecked, *audit.warnings]
    for warning in (*map(FAILS_AUDIT.format, audit.errors), *warnings):
        log.warning("%s", warning)
    if left_out:
        message = "%d rows are repeats or cannot tell the rules apart; %s lists them"
        log.warning(message, len(left_out), out / LEFT_OUT)

    splits = {split: corpus.rows for split, corpus in corpora.items()}
    if not data_options.punctuation:
        splits = unpunctuated(splits)
    first = next(iter(corpora.values()))
    try:
        refuse_leak_in_splits(splits, configured.markers, first.setup, out)
    except InputError as leak:
        # Without binaries, plain fairseq cannot train on it either.
        log.warning("%s. It gets no binaries, and no model will be trained on it", leak)
        configured = type(configured)(configured.named, replace(configured.options, binaries=False))
    facts = {"imported": True, "audit_errors": audit.errors, "audit_warnings": warnings}
    dataset = NewDataset(configured, first.grammar, splits, facts | first.facts, left_out=left_out)
    return dataset.write(out, overwrite)


def _read(file: Path, task: ConfiguredTask[Any]) -> Corpus:
    raw = read_raw(file, task, needs_targets=not task.is_alone)
    return corpus_of_rows(for_import(raw, task), task)


def _split_by_holdout(corpus: Corpus) -> tuple[dict[str, Corpus], list[str]]:
    """Deal a mixed file's rows into splits. Also return the lines of left-out.tsv."""
    indices: dict[str, list[int]] = {"train": [], "valid": [], "test": [], "gen": []}
    seen: set[Row] = set()
    left_out = []
    for index, row in enumerate(corpus.rows):
        split = corpus.held_out_as(index) or _split_by_hash(row)
        if split == "undecidable":
            left_out.append(_left_out_line(corpus, index, "undecidable"))
        elif split != "train" and row in seen:
            left_out.append(_left_out_line(corpus, index, f"repeat in {split}"))
        else:
            indices[split].append(index)
            seen.add(row)

    if not any(indices.values()):
        raise InputError("has only held-out rows that cannot tell the rules apart", corpus.file)
    empty = [split for split, kept in indices.items() if not kept]
    if empty:
        log.warning("%s gives no rows for %s", corpus.file, ", ".join(empty))
    return {split: corpus.part(kept) for split, kept in indices.items() if kept}, left_out


def _split_by_hash(row: Row) -> str:
    """Choose by the source alone, so that no sentence is in two splits."""
    share = stable_share(row.source)
    if share < TEST_SHARE:
        return "test"
    return "valid" if share < TEST_SHARE + VALID_SHARE else "train"


def _left_out_line(corpus: Corpus, index: int, reason: str) -> str:
    source, target = laid_out(corpus.rows[index], corpus.task.markers, "end")
    return "\t".join([str(corpus.lines[index]), reason, " ".join(source), " ".join(target)])
