"""Hand a split to other tools, in the very strings that `evaluate` scores."""

import json
import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hiergen import files
from hiergen.errors import InputError, require_choice
from hiergen.eval.prompting.candidates import candidates_to_ask, chooses_per_word
from hiergen.eval.prompting.prompts import Prompts
from hiergen.grammars.catalog import TaskLike
from hiergen.grammars.language import ALONE
from hiergen.options import evaluation
from hiergen.options.data import DataOptions
from hiergen.options.evaluation import ACCEPTABILITY, CHOICE, DECODING, EvaluationOptions, ModelName
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.loading import open_splits
from hiergen.preprocess.rows import marker_of
from hiergen.records import Json

log = logging.getLogger(__name__)

WAYS_OF_ASKING = {  # the values of --by that each format can express; the first is its default
    "pairs": (ACCEPTABILITY,),
    "prompts": (DECODING,),
    "lm-eval": (CHOICE, ACCEPTABILITY),
}
GROUPS = (
    evaluation.ROWS,
    evaluation.CHOOSING,
    evaluation.PROMPTING,
)  # of the options that `export` takes

# lm-eval would look for a data file from the current folder, and so lose a task that is moved.
HARNESS_LOADER = '''"""Gives lm-evaluation-harness the rows that lie beside this file."""

import json
from pathlib import Path

import datasets


def load(rows, **_):
    lines = Path(__file__).with_name(rows).read_text(encoding="utf-8").splitlines()
    return {"test": datasets.Dataset.from_list([json.loads(line) for line in lines])}
'''

# lm-eval's own `acc` compares sums, and its `acc_norm` divides them by a count of characters.
HARNESS_PER_WORD = '''"""Has lm-evaluation-harness choose by log probability per word."""


def process_results(row, results):
    figures = [figure / words for (figure, _), words in zip(results, row["words"])]
    return {"acc": float(figures.index(max(figures)) == row["gold"])}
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
    data = Path(data)
    out = Path(out)
    reading, wanted = _options_for(format, options)
    corpora = open_splits(data, task, reading, wanted.split, default="gen", needs_targets=False)
    ((split, corpus),) = corpora.items()
    corpus = corpus.head(wanted.limit)
    if corpus.setup == ALONE:
        if ACCEPTABILITY not in WAYS_OF_ASKING[format] or options.get("by") == CHOICE:
            raise InputError(
                "has sentences alone, which take no prompt and go by acceptability", data
            )
        _, wanted = _options_for(format, options | {"by": ACCEPTABILITY})
    prompts = Prompts(corpus.task, corpus.setup, wanted, [corpus])
    name = re.sub(r"[^\w-]", "_", f"hiergen_{corpus.task.name}_{split}")

    if format == "prompts":
        rows = _prompt_rows(corpus, prompts)
        _report_left_out(corpus, rows, why="need an {instruction} in the prompt")
    else:
        rows = _choice_rows(corpus, prompts)
        _report_left_out(corpus, rows, why="offer no choice")
    left_out = len(corpus.rows) - len(rows)

    if format == "pairs":
        rows = _minimal_pairs(name, rows)
    if format == "lm-eval":
        _write_harness_task(out, _harness_files(name, rows, corpus, prompts), overwrite)
    else:
        files.refuse_existing(out, overwrite)
        files.write_text(out, _json_lines(rows))
    return {
        "format": format,
        "by": wanted.by,
        "out": str(out),
        "name": name,
        "rows": len(rows),
        "left_out": left_out,
        "signature": corpus.signature,
    }


def _options_for(format: str, options: dict[str, Any]) -> tuple[DataOptions, EvaluationOptions]:
    """Check the options against the format. Return those for reading the data, and for asking."""
    require_choice("format", format, WAYS_OF_ASKING)
    ways = WAYS_OF_ASKING[format]
    by = options.get("by") or ways[0]
    reading, wanted = evaluation.split_options(options | {"by": by})
    if wanted.by not in ways:
        raise InputError(f"--format {format} is for --by {' or '.join(ways)}")
    if len(wanted.split) > 1:
        raise InputError("export takes one --split at a time")
    wanted.require_groups(GROUPS, "is for evaluate")
    wanted.require_fit(ModelName(evaluation.HUB))
    return reading, wanted


def _report_left_out(corpus: Corpus, exported: list[Json], why: str) -> None:
    """Warn if some of the corpus's rows are not exported, and refuse if none is."""
    if not exported:
        raise InputError(f"all of its rows {why}", corpus.file)
    left_out = len(corpus.rows) - len(exported)
    if left_out:
        log.warning("%s of %s rows %s, and are left out", left_out, len(corpus.rows), why)


def _json_lines(rows: Iterable[Json]) -> str:
    return "".join(json.dumps(row) + "\n" for row in rows)


def _prompt_rows(corpus: Corpus, prompts: Prompts) -> list[Json]:
    """Return each row that the prompt can ask about, with its prompt and its right answer."""
    markers = corpus.task.markers
    exported = []
    for index, row in enumerate(corpus.rows):
        if not prompts.covers(row):
            continue
        entry = {
            "id": index,
            "prompt": prompts.to_continue(row),
            "source": prompts.text(row.source),
            "target": prompts.text(row.target),
        }
        if markers:
            entry["marker"] = marker_of(markers, row.transformed)[0]
        exported.append(entry)
    return exported


def _choice_rows(corpus: Corpus, prompts: Prompts) -> list[Json]:
    """Return each row that offers a choice, with its candidates and the rule that gives each.

    The target comes last: the harness gives a tie to the first, and a tie is never right.
    """
    candidates_by_row = candidates_to_ask(corpus, prompts.options.candidates)
    per_word = chooses_per_word(corpus.task, corpus.setup, prompts.options)
    exported = []
    for index, (row, candidates) in enumerate(zip(corpus.rows, candidates_by_row, strict=True)):
        if not candidates.offers_a_choice:
            continue
        rules = candidates.target_last
        entry = {
            "id": index,
            "prompt": prompts.of(row) if prompts.options.by == CHOICE else "",
            "source": prompts.text(row.source),
            "choices": [prompts.text(candidates.outputs[rule]) for rule in rules],
            "rules": rules,
            "gold": len(rules) - 1,
        }
        if per_word:
            entry["words"] = [candidates.length(rule) for rule in rules]
        exported.append(entry)
    return exported


def _minimal_pairs(name: str, choice_rows: list[Json]) -> list[Json]:
    """Pair each row's right candidate with each of its wrong ones, under the keys of BLiMP."""
    pairs: list[Json] = []
    for row in choice_rows:
        *bad_sentences, good_sentence = row["choices"]
        wrong_rules = row["rules"][:-1]
        for rule, bad_sentence in zip(wrong_rules, bad_sentences, strict=True):
            same_words = _sorted_words(good_sentence) == _sorted_words(bad_sentence)
            pairs.append(
                {
                    "sentence_good": good_sentence,
                    "sentence_bad": bad_sentence,
                    "field": "syntax",
                    "linguistics_term": "hierarchical_generalisation",
                    "UID": name,
                    "simple_LM_method": True,
                    "one_prefix_method": False,
                    "two_prefix_method": False,
                    "lexically_identical": same_words,
                    "pairID": str(len(pairs)),
                    "source": row["source"],
                    "rule": rule,
                    # With these, `evaluate` finds in the pairs what it finds in the split.
                    "hiergen_row": row["id"],
                    "hiergen_per_word": "words" in row,
                }
            )
    return pairs


def _sorted_words(sentence: str) -> list[str]:
    """Return a sentence's words without their order, capitals or punctuation."""
    return sorted(re.findall(r"[\w']+", sentence.casefold()))


def _harness_yaml(name: str, corpus: Corpus, prompts: Prompts) -> str:
    """Return the file that declares a multiple-choice task to lm-evaluation-harness."""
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
    # A JSON value is valid YAML, and its quotes keep any text from being read as something else.
    lines = [f"{key}: {json.dumps(value)}\n" for key, value in settings.items()]
    lines.append("custom_dataset: !function hiergen_rows.load\n")
    return "".join(lines)


def _harness_files(name: str, rows: list[Json], corpus: Corpus, prompts: Prompts) -> dict[str, str]:
    """Return the text of each file of a task for lm-evaluation-harness, by the file's name."""
    texts = {
        "hiergen_rows.py": HARNESS_LOADER,
        f"{name}.jsonl": _json_lines(rows),
        f"{name}.yaml": _harness_yaml(name, corpus, prompts),
    }
    if chooses_per_word(corpus.task, corpus.setup, prompts.options):
        texts[f"{name}.yaml"] += "process_results: !function hiergen_per_word.process_results\n"
        texts["hiergen_per_word.py"] = HARNESS_PER_WORD
    return texts


def _write_harness_task(out: Path, texts_by_name: dict[str, str], overwrite: bool) -> None:
    """Write a task's files, or none if that would change a file without `overwrite`.

    Several tasks may share a folder, and so one loader.
    """
    texts = {out / name: text for name, text in texts_by_name.items()}
    files.contents(out)  # refuses an `out` that is a file
    for path, text in texts.items():
        files.refuse_existing(path, overwrite or _already_holds(path, text))
    for path, text in texts.items():
        files.write_text(path, text)


def _already_holds(path: Path, text: str) -> bool:
    return path.is_file() and files.read_text(path) == text
