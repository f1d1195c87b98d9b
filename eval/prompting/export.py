"""Hand a split to other tools, in the very strings that `evaluate` scores."""

import json
import logging
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from hiergen import files
from hiergen.errors import InputError, require_choice
from hiergen.eval.prompting.candidates import candidates_of
from hiergen.eval.prompting.prompts import Prompts
from hiergen.grammars.catalog import TaskLike
from hiergen.options import asking
from hiergen.options.asking import ACCEPTABILITY, CHOICE, DECODING, ModelName
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.dataset import MANIFEST, Dataset
from hiergen.preprocess.loading import corpora_at
from hiergen.preprocess.rows import marker_of
from hiergen.records import Json

log = logging.getLogger(__name__)
WAYS = {"pairs": (ACCEPTABILITY,), "prompts": (DECODING,), "lm-eval": (CHOICE, ACCEPTABILITY)}
GROUPS = asking.ROWS, asking.CHOOSING, asking.PROMPTING
# lm-eval would look for a data file from the current folder, and so lose a task that is moved.
LOADER = '''"""Gives lm-evaluation-harness the rows that lie beside this file."""

import json
from pathlib import Path

import datasets


def load(rows, **_):
    lines = Path(__file__).with_name(rows).read_text(encoding="utf-8").splitlines()
    return {"test": datasets.Dataset.from_list([json.loads(line) for line in lines])}
'''


def export(
    data: str | Path,
    format: str,
    out: str | Path,
    *,
    task: TaskLike | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Json:
    """Write a split ("gen" by default) as "pairs", "prompts" or a task for "lm-eval".

    Returns the object of `hiergen export --json`, and takes that command's options.
    """
    require_choice("format", format, WAYS)
    by, data, out = options.get("by") or WAYS[format][0], Path(data), Path(out)
    reading, wanted = asking.split_options(options | {"by": by})
    if wanted.by not in WAYS[format]:
        raise InputError(f"--format {format} is for --by {' or '.join(WAYS[format])}")
    wanted = wanted.within(GROUPS, "is for evaluate").fitted(ModelName(asking.HUB))
    if not wanted.split and (data / MANIFEST).is_file():
        wanted = replace(wanted, split=("gen",))
        if "gen" not in (splits := Dataset.open(data, verify=False).splits):
            raise InputError(f"has the splits {', '.join(splits)}; choose one with --split", data)
    if len(wanted.split) > 1:
        raise InputError("export takes one --split at a time")
    ((split, corpus),) = corpora_at(data, task, reading, wanted).items()
    prompts = Prompts(corpus.task, corpus.setup, wanted, [corpus])
    name = re.sub(r"[^\w-]", "_", f"hiergen_{corpus.task.name}_{split}")
    rows = _prompts(corpus, prompts) if format == "prompts" else _choices(corpus, prompts)
    why = "offer no choice" if format != "prompts" else "need an {instruction} in the prompt"
    if not rows:
        raise InputError(f"all of its rows {why}", corpus.file)
    if left_out := len(corpus.rows) - len(rows):
        log.warning("%s of %s rows %s, and are left out", left_out, len(corpus.rows), why)
    if format == "lm-eval":
        _write_task(out, name, rows, corpus, prompts, overwrite)
    else:
        files.refuse_existing(out, overwrite)
        files.write_text(
            out, _json_lines(rows := _pairs(name, rows) if format == "pairs" else rows)
        )
    facts = {"format": format, "out": str(out), "name": name, "rows": len(rows)}
    return facts | {"left_out": left_out, "signature": corpus.signature}


def _json_lines(rows: Iterable[Json]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def _prompts(corpus: Corpus, prompts: Prompts) -> list[Json]:
    markers = corpus.task.markers
    return [
        {
            "id": at,
            "prompt": prompts.of(row),
            "source": prompts.text(row.source),
            "target": prompts.text(row.target),
            **({"marker": marker_of(markers, row.transformed)[0]} if markers else {}),
        }
        for at, row in enumerate(corpus.rows)
        if prompts.covers(row)
    ]


def _choices(corpus: Corpus, prompts: Prompts) -> list[Json]:
    """The target comes last: the harness gives a tie to the first, and a tie is never right."""
    offered, given = candidates_of(corpus, prompts.options.candidates), prompts.options.by == CHOICE
    rows = []
    for at, (row, candidates) in enumerate(zip(corpus.rows, offered, strict=True)):
        if candidates.offer_a_choice:
            rules = candidates.target_last
            rows.append(
                {
                    "id": at,
                    "prompt": prompts.of(row) if given else "",
                    "source": prompts.text(row.source),
                    "choices": [prompts.text(candidates.outputs[rule]) for rule in rules],
                    "rules": rules,
                    "gold": len(rules) - 1,
                }
            )
    return rows


def _pairs(name: str, rows: list[Json]) -> list[Json]:
    """One for each wrong candidate of each row."""
    wrong = [(row, at) for row in rows for at in range(row["gold"])]
    return [
        {
            "sentence_good": row["choices"][-1],
            "sentence_bad": row["choices"][at],
            "field": "syntax",
            "linguistics_term": "hierarchical_generalisation",
            "UID": name,
            "simple_LM_method": True,
            "one_prefix_method": False,
            "two_prefix_method": False,
            "lexically_identical": _words(row["choices"][-1]) == _words(row["choices"][at]),
            "pairID": str(number),
            "source": row["source"],
            "rule": row["rules"][at],
        }
        for number, (row, at) in enumerate(wrong)
    ]


def _words(sentence: str) -> list[str]:
    return sorted(re.findall(r"[\w']+", sentence.casefold()))


def _write_task(
    out: Path, name: str, rows: list[Json], corpus: Corpus, prompts: Prompts, overwrite: bool
) -> None:
    """Several tasks may share a folder. JSON is YAML, and keeps any text as text."""
    settings = {
        "task": name,
        "dataset_kwargs": {"rows": f"{name}.jsonl"},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "prompt",
        "doc_to_choice": "choices",
        "doc_to_target": "gold",
        "target_delimiter": prompts.gap if prompts.options.by == CHOICE else "",
        "num_fewshot": 0,  # the exemplars are in the prompt
        "metric_list": [{"metric": "acc", "aggregation": "mean", "higher_is_better": True}],
        "metadata": {"version": 1, "signature": corpus.signature},
    }
    yaml = "".join(f"{key}: {json.dumps(value)}\n" for key, value in settings.items())
    written = {
        out / "hiergen_rows.py": LOADER,
        out / f"{name}.jsonl": _json_lines(rows),
        out / f"{name}.yaml": f"{yaml}custom_dataset: !function hiergen_rows.load\n",
    }
    files.contents(out)  # which refuses a file
    for path, text in written.items():
        files.refuse_existing(path, overwrite or (path.is_file() and files.read_text(path) == text))
    for path, text in written.items():
        files.write_text(path, text)
