"""Make a dataset folder from other people's files."""

import logging
from pathlib import Path
from typing import Any

from hiergen.errors import InputError
from hiergen.grammars.catalog import TaskLike
from hiergen.options.data import GROUPS, SAMPLING, SPLITTING, DataOptions
from hiergen.options.fields import ignore
from hiergen.preprocess.auditing import File
from hiergen.preprocess.corpus import Corpus, corpus_of_file
from hiergen.preprocess.dataset import LEFT_OUT, Dataset, check_destination, write_dataset
from hiergen.preprocess.kinds import configure
from hiergen.preprocess.rows import Row, laid_out, stable_share, unpunctuated

log = logging.getLogger(__name__)
TEST_SHARE = VALID_SHARE = 0.1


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
    if bool(mixed) == any(named.values()):
        raise InputError("give either --mixed, or some of --train, --valid, --test and --gen")
    settings = DataOptions.of(options).within({*GROUPS} - {SAMPLING}, "is for generated data", True)
    loaded = configure(task, settings.within({*GROUPS} - {SPLITTING}, "is for generated data"))
    if loaded.options.range and not mixed:
        ignore("range", "says where to split a --mixed file")
    check_destination(out := Path(out), overwrite)
    given = {"mixed": mixed} if mixed else named
    corpora = {
        name: corpus_of_file(Path(file), loaded, importing=True)
        for name, file in given.items()
        if file
    }
    first, left_out = next(iter(corpora.values())), list[str]()
    if mixed:
        corpora, left_out = _split(first)
    audit = loaded.audit(corpora)
    for finding in (*audit.errors, *audit.unchecked, *audit.warnings):
        log.warning("%s", finding)
    if left_out:
        why = "rows are repeats or cannot tell the rules apart"
        log.warning("%d %s; %s lists them", len(left_out), why, out / LEFT_OUT)
    splits = {name: corpus.rows for name, corpus in corpora.items()}
    splits = splits if loaded.options.punctuation else unpunctuated(splits)
    facts = {"imported": True, "audit_errors": audit.errors, **first.facts}
    return write_dataset(out, loaded, first.grammar, splits, facts, overwrite, left_out)


def _split(corpus: Corpus) -> tuple[dict[str, Corpus], list[str]]:
    """The splits, and the lines of left-out.tsv."""
    indices: dict[str, list[int]] = {"train": [], "valid": [], "test": [], "gen": []}
    seen, left_out = set[Row](), []
    for index, row in enumerate(corpus.rows):
        share = stable_share(row.source)
        by_hash = "test" if share < TEST_SHARE else "valid"
        name = corpus.held_out_as(index) or (
            by_hash if share < TEST_SHARE + VALID_SHARE else "train"
        )
        if name == "undecidable" or (name != "train" and row in seen):
            why = name if name == "undecidable" else f"repeat in {name}"
            sides = map(" ".join, laid_out(row, corpus.task.markers, "end"))
            left_out.append("\t".join([str(corpus.lines[index]), why, *sides]))
        else:
            indices[name].append(index)
            seen.add(row)
    if not any(indices.values()):
        raise InputError("has only held-out rows that cannot tell the rules apart", corpus.file)
    if empty := [name for name, kept in indices.items() if not kept]:
        log.warning("%s gives no rows for %s", corpus.file, ", ".join(empty))
    return {name: corpus.part(kept) for name, kept in indices.items() if kept}, left_out
