"""How a prediction, a source or a gold output is spelled changes no verdict."""

import re
from random import Random

import pytest

import hiergen
from hiergen.grammars.reading import Reading
from hiergen.grammars.syntax.sampler import Sampler

from fixtures.files import ROOT, pairs, write

TASKS = {name: hiergen.load_task(name) for name in hiergen.tasks()["name"]}
LANGUAGES = [name for name, task in TASKS.items() if isinstance(task, hiergen.Language)]
NEGATIVES = [
    ["doesn't", "does n't", "doesn 't", "doesn ' t", "does not", "doesn &apos;t", "doesnt"],
    ["don't", "do n't", "don 't", "don ' t", "do not"],
    ["hasn't", "has n't", "hasn 't", "has not"],
    ["haven't", "have n't", "haven ' t", "have not"],
    ["can't", "ca n't", "can n't", "can 't", "can ' t", "cannot", "can not"],
    ["won't", "wo n't", "won 't", "won ' t", "will not"],
    ["shouldn't", "should n't", "shouldn 't", "should not"],
    ["mustn't", "must n't", "must not"],
    ["mayn't", "may not"],
]
FRAMES = [
    "<s> {} </s>",
    "</s><s>{}</s><pad><pad>",
    "<pad> {}</s> <pad>",
    "<sos> {} <eos>",
    "<BOS>{}<EOS>",
    "SOS {} EOS",
    "[CLS] {} [SEP] [PAD] [PAD]",
    "[CLS]{}[SEP]",
    "{}<|endoftext|>",
]


def contractions(text, rng):
    for spellings in NEGATIVES:
        any_of_them = rf"\b({spellings[0]}|{spelled_out(spellings)})\b"
        text = re.sub(any_of_them, lambda _, s=spellings: rng.choice(s), text)
    return text


def spelled_out(spellings):
    return next(spelling for spelling in spellings if spelling.endswith(" not"))


def spacing(text, rng):
    text = re.sub(r" ?([(),.?]| &(?= )) ?", lambda m: rng.choice([m[0], m[1], f"{m[1]} "]), text)
    return re.sub(r"[-_]", lambda m: rng.choice([m[0], f" {m[0]} "]), text)


def letters(text, rng):
    text = text.replace("'", rng.choice("'’"))
    return text if "&apos;" in text else rng.choice([str.lower, str.upper, str.capitalize])(text)


def special_symbols(text, rng):
    return rng.choice(FRAMES).format(text)


def respelled(text, rng):
    for respell in (contractions, spacing, letters, special_symbols):
        text = respell(text, rng) if rng.random() < 0.7 else text
    return text


@pytest.fixture
def tags(tmp_path):
    tutorial = (ROOT / "docs/tutorial.md").read_text()
    for name, text in re.findall(r'title="(tags\.\w+)"\n(.*?)```', tutorial, re.S):
        write(tmp_path / name, text)
    return tmp_path / "tags.py"


def outputs_of_every_rule(task, grammar, rng):
    """Rows with each rule's output, as it is and with one word wrong."""
    sampler = Sampler(task.load_grammar(grammar), task.max_depth)
    for _ in range(40):
        reading = Reading(task, sampler.sample(rng))
        source = " ".join([*reading.tree.words, *task.markers[:1]])
        for output in map(list, map(reading.output, task.rules)):
            yield source, " ".join(reading.gold), " ".join(output)
            output[rng.choice([at for at, w in enumerate(output) if w.isalpha()])] = "blick"
            if "blick not" not in " ".join(output):
                yield source, " ".join(reading.gold), " ".join(output)


def verdicts(task, rows, file):
    score = hiergen.score(task, write(file, ["source\ttarget\tprediction", *map("\t".join, rows)]))
    return [
        {**verdict, "prediction": verdict["prediction"].lower()} for verdict in score.scored_rows
    ]


@pytest.mark.parametrize("name", [*sorted({*TASKS} - {*LANGUAGES}), "tutorial"])
def test_no_respelling_changes_a_verdict_on_any_rules_output(name, tags, tmp_path):
    task, rng = TASKS.get(name) or hiergen.load_task(tags), Random(1)
    for grammar in (task.grammar, *task.other_grammars):
        rows = list(outputs_of_every_rule(task, grammar, rng))
        clean = verdicts(task, rows, tmp_path / "f")
        assert {*task.categories[:2]} <= {verdict["category"] for verdict in clean}
        for columns in ({2}, {0, 1}, {0, 1, 2}):
            changed = [
                [respelled(text, rng) if at in columns else text for at, text in enumerate(row)]
                for row in rows
            ]
            assert verdicts(task, changed, tmp_path / "f") == clean


@pytest.mark.parametrize("name", LANGUAGES)
def test_no_respelling_changes_a_verdict_on_a_string(name, tmp_path):
    rng = Random(1)

    def respell(text, setup):
        if setup == "classify" and text in "01":
            text = rng.choice([f"{text}.0", f"{int(text):.18e}", str(text == "1"), text])
        elif "/" in text:
            text = re.sub(r"(\S+)/(\S+)", rng.choice([r"\2/\1", r"\1 / \2"]), text)
        elif setup != "next-symbol":
            text = text.replace(" ", rng.choice(["", " "]))
        return special_symbols(rng.choice([text, text.upper()]), rng)

    for setup, (example,) in hiergen.show(name)["examples"].items():
        source, right = example["source"], example["outputs"]["target"]
        wrong = "0" if setup == "classify" else right.rpartition(" ")[0]
        rows = [[respell(t, setup) for t in (source, right, p)] for p in [right, wrong] * 10]
        found = verdicts(name, rows, tmp_path / "f")
        assert [verdict["correct"] for verdict in found] == [True, False] * 10, setup
        assert {(verdict["source"], verdict["target"]) for verdict in found} == {(source, right)}


def own_task(folder, words):
    """Reversal of any two or three of the words."""
    write(
        folder / "own.cfg", "S -> W W | W W W\nW -> " + " | ".join(f'"{w}"' for w in words.split())
    )
    module = (
        "from hiergen.grammars import Task\ndef flip(tree): return tree.words[::-1]\n"
        "TASK = Task('own.cfg', target=flip, holdout=lambda tree: len(tree.words) > 2)"
    )
    return write(folder / "own.py", module)


@pytest.mark.parametrize(
    ("words", "written", "read"),
    [
        ("a shan't", "shall not a sha n't", "shan't a shan't"),
        ("a shall not", "Shan't a didn't", "shall not a did not"),
        ("a ca n't", "can't a cannot", "ca n't a ca n't"),
        ("a cannot", "can't a can not", "cannot a cannot"),
        ("a they'll it's", "they will a it 's they ' ll", "they'll a it's they'll"),
        ("a they will", "they'll a", "they will a"),
        ("a cook 's is", "cook's a", "cook 's a"),
        ("a cook is", "cook's a", "cook's a"),
        ("a l' homme", "l’homme l ' homme", "l' homme l' homme"),
        ("a f(x,y) Mr.", "f ( x , y ) (mr.)", "f(x,y) ( Mr. )"),
        ("a don't do not", "do not don't do n't", "do not don't don't"),
        ("a </s> [PAD]", "<s> </s> a [PAD] <eos>", "</s> a [PAD]"),
        ("a b", "<unk> a </s> b</s>", "<unk> a </s> b"),
    ],
)
def test_a_users_words_are_spelled_as_their_grammar_has_them(words, written, read, tmp_path):
    rows = [[f"{word} a", f"a {word}", written] for word in words.split()]
    assert (
        verdicts(own_task(tmp_path, words), rows, tmp_path / "f")[0]["prediction"] == read.lower()
    )


def test_a_word_of_the_grammar_is_kept_though_no_gold_output_has_it(tmp_path):
    found = verdicts(own_task(tmp_path, "a b </s>"), [["a b", "b a", "b a </s>"]], tmp_path / "f")
    assert not found[0]["correct"]


def test_a_wrong_negative_is_not_taken_for_its_positive_where_no_row_has_it(tmp_path):
    source = "the yak that the newts do amuse does eat . QUEST"
    gold = "does the yak that the newts do amuse eat ?"
    rows = [[source, gold, gold.replace("does", spelling)] for spelling in NEGATIVES[0]]
    assert {v["category"] for v in verdicts("question", rows, tmp_path / "f")} == {"other"}


def test_import_stores_the_tasks_spelling_and_leaves_other_words_as_they_are(tmp_path):
    rows = [
        "<s> the yak does n't swim . QUEST </s>\tDoes not the yak swim?</s>",
        "the yak did not swim . DECL\tthe yak did not swim .",
    ]
    hiergen.import_data(
        "question", tmp_path / "d", train=write(tmp_path / "f", rows), binaries=False
    )
    assert [tuple(map(" ".join, pair)) for pair in pairs(tmp_path / "d", "train")] == [
        ("the yak doesn't swim . QUEST", "doesn't the yak swim ?"),
        tuple(rows[1].split("\t")),
    ]


@pytest.mark.parametrize(
    "in_pieces",
    [
        lambda word: "@@ ".join(word),
        lambda word: "▁" + " ".join(word),
        lambda word: "Ġ" + " ".join(word),
        lambda word: " ##".join(word) if word.isalpha() else word,
    ],
)
def test_subwords_are_a_spelling_of_sources_markers_targets_and_predictions(in_pieces, tmp_path):
    gold = "doesn't the yak that does swim eat ?"
    row = ["the yak that does swim doesn't eat . QUEST", gold, gold]
    split = [" ".join(map(in_pieces, text.split())) for text in row]
    assert verdicts("question", [split], tmp_path / "f") == verdicts(
        "question", [row], tmp_path / "f"
    )


def test_import_keeps_the_letter_case_of_a_file_in_another_vocabulary(tmp_path):
    file = ROOT / "tests/faults/case.tsv"
    hiergen.import_data("anaphora", tmp_path / "d", train=file, binaries=False)
    stored = ["\t".join(map(" ".join, pair)) for pair in pairs(tmp_path / "d", "train")]
    assert stored == file.read_text().splitlines()
