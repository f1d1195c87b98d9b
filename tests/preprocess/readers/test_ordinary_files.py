"""Files as people save them give the clean file's result, or a message that names the cause."""

import csv
import io
import json
import re
import unicodedata

import pytest

import hiergen
from hiergen import InputError
from hiergen.grammars.syntax.notation import load_grammar

from fixtures import oracles
from fixtures.files import pairs, write

ENCODINGS = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "big-endian UTF-16": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "trailing blank lines": lambda text: (text + "\n \n\n").encode(),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text).encode(),
    "terminal colours": lambda text: f"\x1b[1;32m{text}\x1b[0m".encode(),
    "curly apostrophes": lambda text: text.replace("'", "’").encode(),
}
SPELLINGS = {
    "upper case": str.upper,
    "lower case": str.lower,
    "sentence case": str.capitalize,
    "attached punctuation": lambda text: re.sub(r" ([.?,()])", r"\1", text).replace("( ", "("),
    "stray spaces": lambda text: f" {text.replace(' ', '  ')} ",
}
HEADER = ["source", "target", "prediction"]
RIVALS = {
    "question": oracles.move_first,
    "question-de": oracles.move_first,
    "reinflection": oracles.agree_recent,
}


def scored(*what):
    """The score, less its account of what was normalised."""
    return hiergen.score(*what).summary | {"normalised": None}


def records(rows):
    return [dict(zip(HEADER, row, strict=True)) for row in rows]


def delimited(rows, delimiter="\t", quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n").writerows(rows)
    return text.getvalue()


LAYOUTS = {
    "no header": delimited,
    "title": lambda rows: "Results, final version\n\n" + delimited([HEADER, *rows]),
    "other order and case": lambda rows: delimited(
        [
            ["Prediction", "ID", "TARGET", " Source"],
            *([p, n, t, s] for n, (s, t, p) in enumerate(rows)),
        ]
    ),
    "commas": lambda rows: delimited([HEADER, *rows], ","),
    "semicolons, no header": lambda rows: delimited(rows, ";"),
    "all quoted": lambda rows: delimited([HEADER, *rows], quoting=csv.QUOTE_ALL),
    "empty columns and rows": lambda rows: delimited(
        [[*row, "", ""] for row in (HEADER, *rows, ["", "", ""])], ","
    ),
    "JSON array": lambda rows: json.dumps(records(rows)),
    "indented JSON array": lambda rows: json.dumps(records(rows), indent=2),
    "R's row names": lambda rows: delimited(
        [HEADER, *([7 * n + 3, *row] for n, row in enumerate(rows))], quoting=csv.QUOTE_ALL
    ),
    "R's row names, and an empty column": lambda rows: delimited(
        [[*HEADER, ""], *([n, *row, ""] for n, row in enumerate(rows, 1))]
    ),
    "declared delimiter": lambda rows: "sep=|\n" + delimited([HEADER, *rows], "|"),
    "JSON Lines": lambda rows: "".join(
        json.dumps(dict(zip(("src", "tgt", "pred"), row, strict=True))) + "\n" for row in rows
    ),
}


@pytest.fixture(params=[*RIVALS, "anaphora"])
def sample(request, data, tmp_path):
    """A task, its rows with every other prediction the rival's, and the clean file's score."""
    task, rows = request.param, []
    for n, (source, target) in enumerate(pairs(data(task, binaries=False), "gen")[:12]):
        wrong = RIVALS[task](source[:-1]) if task in RIVALS else oracles.reflexive_linear(source)
        rows.append([" ".join(words) for words in (source, target, wrong if n % 2 else target)])
    clean = scored(task, write(tmp_path / "clean", delimited([HEADER, *rows])))
    assert (clean["exact_match"], list(clean["categories"].values())[:2]) == (0.5, [0.5, 0.5])
    return task, rows, clean


def test_data_and_predictions_read_alike_however_they_are_saved(sample, tmp_path):
    (task, rows, clean), file = sample, tmp_path / "é, a:b.txt"
    for name, encode in ENCODINGS.items():
        file.write_bytes(encode(delimited([HEADER, *rows])))
        assert scored(task, file) == clean, name
        file.write_bytes(encode(delimited([row[2:] for row in rows])))
        assert scored(task, tmp_path / "clean", file) == clean, name
    for name, spell in SPELLINGS.items():
        assert scored(task, write(file, delimited([map(spell, row) for row in rows]))) == clean, (
            name
        )
        write(file, [spell(row[2]) for row in rows])
        assert scored(task, tmp_path / "clean", file) == clean, name
    for name, lay_out in LAYOUTS.items():
        assert scored(task, write(file, lay_out(rows))) == clean, name


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_grammars_and_experiment_files_read_alike(encoding, tmp_path):
    for name, text, read in [
        (
            "g.cfg",
            "S -> Löwe 'können' | \"a\"\nLöwe -> 'é'\n",
            lambda file: load_grammar([file]).hash,
        ),
        ("g.gr", "1\tROOT\tN don't\n2\tN\tLöwe\n", lambda file: load_grammar([file]).hash),
        (
            "e.toml",
            "# é\ntasks = ['anbn']\narchs = ['hg_encoder_lstm']\nseeds = [1]\n",
            lambda file: hiergen.sweep(file, dry_run=True).to_dict(),
        ),
    ]:
        clean = read(write(tmp_path / name, text))
        (tmp_path / name).write_bytes(ENCODINGS[encoding](text))
        assert read(tmp_path / name) == clean


@pytest.mark.parametrize(
    "row",
    [
        "{s} quest\t{t}",
        "<Question> {s}\t{t}",
        "{s}\tquest\t{t}",
        "quest: \t{s}\t{t}",
        "{s}\tQUEST {t}",
        "{t}\t{s} QUEST",
        "{s} quest {t}",
        "quest:{s}\t{t}",
        "<s> {s} QUEST</s>\t<s>{t}</s>",
        "{s} <eos>\t<sos> QUEST {t} <eos>",
        "{s} QUEST\tquest\t{t}",
        "{s} QUEST, {t}",
        "{s} QUEST </s>,{t} </s>",
        "0\t{s} QUEST\t{t}",
    ],
)
def test_markers_are_found_in_any_spelling_and_place(row, tmp_path):
    file = write(tmp_path / "f", row.format(s="the yak does swim", t="does the yak swim"))
    assert hiergen.audit("question", test=file)["splits"]["test"]["agrees"]["move-main"] == 1


def test_null_na_and_nan_stay_words(tmp_path):
    score = hiergen.score(
        "anaphora",
        write(tmp_path / "f.csv", ["source,target,prediction", "null,NA,NA", "nan,nan,"]),
    )
    assert score.rows[["source", "target", "prediction"]].to_numpy().tolist() == [
        ["null", "NA", "NA"],
        ["nan", "nan", ""],
    ]


GOOD = "the yak does swim . QUEST\tdoes the yak swim ?\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD * 2 + "the yak does swim . QUEST\n", "f:3: has 1 columns"),
        (GOOD * 2 + "a . QUEST\tb\tc\td\n", "f:3: has 4 columns"),
        (
            GOOD * 2 + "the yak does swim .\tdoes the yak swim ?\n",
            r'f:3: has "\." where the marker',
        ),
        (GOOD * 2 + "the yak does swim . QUEST\t\n", "f:3: has no target"),
        ("source\ttarget\tgold\na\tb\tc\n", "f:1: has two columns that could be the target"),
        ("source,target\na , b QUEST,c\n", "f:2: .* needs quotes"),
        ('{"src": "a", "tgt": "b"}\n{"src": "a"\n', "f:2: is not one JSON object"),
        (
            GOOD.replace("\t", "\tthe yak ?\t"),
            "f:1: has no header, and its last column is right more often",
        ),
        ('[\n{"src": "a", "tgt": "b"},\n{"src": "a"}\n]', "f:3: has other keys in record 2"),
        ('[\n{"src": "a", "tgt": "b"},\n{"src": "a", "tg', "f:3: is not one JSON array"),
        ('[{"src": "a", "tgt": "b"}\n', "f:1: is not one JSON array"),
        (GOOD.replace("\t", " ") * 2 + "the yak does swim .\n", "f:3: has 0 markers"),
        (GOOD.replace("\t", "\tDECL\t"), 'f:1: has "QUEST" in its text, and the other marker'),
        (GOOD + "the yak does swim . QUEST\t</s>\n", "f:2: has no target"),
        ("", "f: holds no rows"),
        (GOOD.encode() + b"\x81\x8d\tx", "f: is not UTF-8"),
        (GOOD * 3 + "a\0b\tc\n", "f:4: is not a text file"),
    ],
)
def test_what_is_really_wrong_gets_file_line_and_cause(content, message, tmp_path):
    (tmp_path / "f").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=message):
        hiergen.audit("question", test=tmp_path / "f")


def test_words_in_an_encoding_that_is_not_read_are_shown_as_unknown(tmp_path):
    rows = GOOD.replace("\n", "\tdoes\n") + "кошка does swim . QUEST\tdoes кошка swim ?\tdoes\n"
    (tmp_path / "f").write_bytes(rows.encode("cp1251"))
    assert 'unknown word "êîøêà"' in " ".join(
        hiergen.score("question", tmp_path / "f").summary["warnings"]
    )


@pytest.mark.parametrize("form", ["columns", "index", "split", "table", "R"])
def test_tables_as_pandas_and_r_write_them_by_default(form, tmp_path):
    import pandas as pd

    frame = pd.DataFrame({"source": ["a a", "a b"], "target": [1, 0], "prediction": [1, 1]})
    in_r = '"source" "target" "prediction"\n"1" "a a" 1 1\n"2" "a b" 0 1\n'
    file = write(tmp_path / "f", in_r if form == "R" else frame.to_json(orient=form))
    assert list(hiergen.score("ww", file).rows.correct) == [True, False]
