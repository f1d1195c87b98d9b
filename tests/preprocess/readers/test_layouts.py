"""One reader finds a file's layout, with targets or without, and quoted cells may span lines."""

import csv
import json
import sys

import pytest

import hiergen
from hiergen import InputError
from hiergen.options.data import DataOptions
from hiergen.preprocess.kinds import configure
from hiergen.preprocess.readers.layouts import read_raw

from fixtures.files import command, write

SOURCE = "the yak does swim ."
TARGET = "does the yak swim ?"
ROW = f"{SOURCE} QUEST,{TARGET},"


def read(file, task="question", **more):
    return read_raw(file, configure(task, DataOptions.of({})), **more)


@pytest.mark.parametrize(
    ("name", "text", "transformed"),
    [
        ("f", "{}\n", None),
        ("f", "sentence\n\n{} DECL\n", [False]),
        ("f", "id,source,marker\n1,{},quest\n", [True]),
        ("f", '{{"src": "Q: Make a question: {}\\nA:"}}\n', None),
        ("f.src", "{} QUEST\n", [True]),
    ],
)
def test_sources_alone_are_read_only_where_no_targets_are_needed(name, text, transformed, tmp_path):
    file = write(tmp_path / name, text.format(SOURCE))
    raw = read(file, needs_targets=False)
    assert (raw.has_targets, raw.sources, raw.transformed) == (False, [SOURCE], transformed)
    with pytest.raises(InputError):
        read(file)


@pytest.mark.parametrize("text", ["{} QUEST\t{}", "{} QUEST {}", "src,tgt\n{} QUEST,{}"])
def test_targets_are_read_though_they_are_not_needed(text, tmp_path):
    file = write(tmp_path / "f", text.format(SOURCE, TARGET))
    assert read(file).has_targets
    assert read(file, needs_targets=False) == read(file)


def test_a_comma_that_is_a_word_of_the_task_makes_no_columns(tmp_path):
    source = "der Esel , der gelacht hat , kann lesen ."
    raw = read(write(tmp_path / "f", source), "question-de", needs_targets=False)
    assert (raw.has_targets, raw.sources) == (False, [source])


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("order", [1, -1])
def test_quoted_cells_may_span_lines(delimiter, order, tmp_path):
    responses = ['Sure, "here":\n\nWell, yes, it is', "one line", "a\n" + "b" * 200_000]
    rows = [["source", "target", "response"], *([f"{SOURCE} QUEST", TARGET, r] for r in responses)]
    with (tmp_path / "f").open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(row[::order] for row in rows)
    raw = read(tmp_path / "f")
    assert (raw.predictions, raw.lines) == (responses, [2, 5, 6])


@pytest.mark.parametrize(
    "rows",
    [
        [f'{ROW}"does', f"{ROW}does"],
        [f'{ROW}"does', f'{ROW}does"'],
        [f'{ROW}"does', "", ROW[:-1], f'{ROW}does"'],
        [f'{ROW}"does', f'{ROW}"does"'],
        [f'"{ROW}does', f'{ROW}does"'],
        [f'"{ROW}does', f'{SOURCE} QUEST",{TARGET},does'],
        [f'{ROW}"does'.replace(",", ", "), f'{ROW}does"'.replace(",", ", ")],
    ],
)
def test_a_stray_quote_is_refused_with_its_line_and_swallows_no_row(rows, tmp_path):
    with pytest.raises(InputError, match="f:3: has a stray quote"):
        read(write(tmp_path / "f", ["source,target,prediction", f"{ROW}does", *rows]))


def test_between_tabs_a_stray_quote_is_text(tmp_path):
    rows = [f"{SOURCE} QUEST\t{TARGET}\t{prediction}" for prediction in ('"does', "do", 'does"')]
    assert read(write(tmp_path / "f", rows)).predictions == ['"does', "do", 'does"']


def test_a_single_column_of_responses_may_span_lines(tmp_path):
    data = write(tmp_path / "data", [f"{SOURCE} QUEST\t{TARGET}"] * 2)
    responses = write(tmp_path / "p", ["response", f'"Here it is:\n\n{TARGET}"', TARGET])
    assert hiergen.score("question", data, responses).summary["exact_match"] == 1


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
def test_pandas_tables_keep_their_order_and_their_text(orient, tmp_path):
    import pandas as pd

    strings = [f"0{number:b}" for number in range(12)]
    predictions = [None, *strings[1:]]
    frame = pd.DataFrame({"source": strings, "target": strings, "prediction": predictions})
    raw = read(write(tmp_path / "f", frame.to_json(orient=orient)), "ww")
    assert (raw.sources, raw.predictions) == (strings, ["", *strings[1:]])


def test_an_ordinary_file_is_scored_without_pandas(tmp_path):
    row = {"translation": {"src": f"{SOURCE} QUEST", "tgt": TARGET, "pred": TARGET}}
    file = write(tmp_path / "f", json.dumps(row))
    # NLTK imports scikit-learn where that is installed, and scikit-learn imports pandas.
    script = (
        "from hiergen.startup import import_nltk_alone; import_nltk_alone();"
        "import sys, hiergen; hiergen.score('question', sys.argv[1]); print(*sys.modules)"
    )
    assert "pandas" not in command(sys.executable, "-c", script, file).out.split()
