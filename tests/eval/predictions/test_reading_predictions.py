"""Predictions and files as common tools write them: the right number, a refusal, or a warning."""

import json
import re
import shutil

import pytest

import hiergen
from hiergen import InputError
from hiergen.cli.display.results import print_run

from fixtures import oracles
from fixtures.files import ROOT, lines, pairs, write

FAULTS = ROOT / "tests/faults"
QUESTIONS = FAULTS / "question.tsv"
GOLD = [line.split("\t")[1] for line in lines(QUESTIONS)[1:]]


def gold_of(file, tmp_path):
    return write(tmp_path / "gold", [line.split("\t")[1] for line in lines(file)])


@pytest.fixture
def questions(data):
    return data("question", binaries=False)


@pytest.mark.parametrize(
    ("files", "normalised"),
    [
        ("question.tsv split-contraction.txt", {"contractions": 2}),
        ("question.tsv special-tokens.txt", {"spacing": 2, "special symbols": 2}),
        ("eos-everywhere.tsv", {"special symbols": 2}),
        ("question.tsv numbered.csv", None),
        ("r-table.tsv", None),
        ("records.json", None),
        ("sep-line.csv", None),
    ],
)
def test_a_perfect_model_is_perfect_and_the_score_says_what_was_normalised(files, normalised):
    summary = hiergen.score("question", *(FAULTS / name for name in files.split())).summary
    assert (summary["n"], summary["exact_match"], summary["categories"]["move-main"]) == (2, 1, 1)
    assert (summary["normalised"].get("predictions"), summary["warnings"]) == (normalised, [])


def test_the_terminal_shows_what_was_normalised(cli):
    done = cli("score", "question", "--data", FAULTS / "eos-everywhere.tsv")
    assert "normalised in the sources: special symbols (2)" in done.out


def test_a_negation_that_lost_its_main_clause_is_not_neg_main(tmp_path):
    rows = hiergen.score("negation", FAULTS / "negation.tsv").rows
    assert rows.category.tolist() == ["other", "neg-main"]
    row = "since he can swim he will sing . NEG\tsince he can swim he will not sing .\t"
    file = write(tmp_path / "f", [row + "since he will not sing .", row + "he will not sing ."])
    assert hiergen.score("negation", file).rows.category.tolist() == ["other", "neg-main"]


def test_spacing_changes_no_verdict_on_a_meaning_with_a_wrong_word():
    rows = hiergen.score("anaphora", FAULTS / "anaphora.tsv").rows
    assert rows.category.tolist() == ["reflexive-linear", "hierarchical", "hierarchical"]


def test_source_and_target_with_only_the_marker_between_them(tmp_path):
    predicted = write(tmp_path / "p", "our walrus near the newts smiles .")
    summary = hiergen.score("reinflection", FAULTS / "no-tab.txt", predicted).summary
    assert (summary["exact_match"], summary["categories"]["agree-subject"]) == (1, 1)
    german = (
        "der Esel , der gelacht hat , kann lesen . quest kann der Esel , der gelacht hat , lesen ?"
    )
    report = hiergen.audit("question-de", gen=write(tmp_path / "f", german))
    assert report["splits"]["gen"]["agrees"]["move-main"] == 1


def test_labels_as_floats_or_truth_values_and_strings_of_digits(tmp_path):
    for file, accuracy in [
        (FAULTS / "float-labels.csv", 1),
        (FAULTS / "digits.tsv", 2 / 3),
        (write(tmp_path / "f", '[{"src": "aa", "label": true, "pred": 1.0}]'), 1),
        (write(tmp_path / "g", ["1\t0101\t1\t1", "2\t0110\t0\t0.7", "3\t11\t1\tNaN"]), 1 / 3),
    ]:
        summary = hiergen.score("ww", file).summary
        assert (summary["setup"], summary["accuracy"]) == ("classify", accuracy)
    halves = write(tmp_path / "h", ["01\t01\t0 1", "00\t00\t0", "1\t1\t1"])
    summary = hiergen.score("ww", halves).summary
    assert (summary["setup"], summary["accuracy"]) == ("transduce", 2 / 3)


@pytest.mark.parametrize("label", ["NaN", "0.5", "-1", "2", "#N/A", "#DIV/0!"])
@pytest.mark.parametrize("good", [0, 1, 5])
def test_a_gold_label_that_is_neither_1_nor_0_is_refused(label, good, tmp_path):
    rows = ["source,target,prediction", *["a a,1.0,1"] * good, f"a b,{label},0"]
    with pytest.raises(InputError, match=f'f:{good + 2}: has "{label}" where the label 1 or 0'):
        hiergen.score("ww", write(tmp_path / "f", rows))


def test_a_row_of_totals_does_not_pass_for_a_string(tmp_path):
    summary = hiergen.score(
        "ww", write(tmp_path / "f", ["a a,1,1", "a b,0,0", "Total,1,1"])
    ).summary
    assert summary["unparsed"] == 1 and "f:3" in summary["warnings"][0]
    assert not hiergen.score("ww", FAULTS / "digits.tsv").summary["unparsed"]


def test_flares_numbered_brackets_are_audited_scored_and_split_by_depth(tmp_path):
    file = FAULTS / "dyck/main.tok"
    report = hiergen.audit("dyck", valid=file)
    assert report["ok"] and report["splits"]["valid"]["agrees"]["dyck"] == 4
    assert hiergen.score("dyck", file, write(tmp_path / "p", [*"1110"])).summary["accuracy"] == 0.75
    shallow, deep = " ".join(["(1 )1"] * 5), " ".join(["(0"] * 5 + [")0"] * 5)
    write(tmp_path / "labels.txt", ["1", "1"])
    mixed = write(tmp_path / "main.tok", [shallow, deep])
    folder = hiergen.import_data("dyck", tmp_path / "d", mixed=mixed, binaries=False).folder
    assert lines(folder / "gen.src") == [deep] and hiergen.audit(folder)["ok"]


def test_flares_brackets_are_told_from_ours_where_the_names_overlap(tmp_path):
    for rows in (["(0 (5 )5 )0\t1", "(4 )5\t0"], ["( (6 )6 )\t1", "(5 )6\t0"]):
        assert hiergen.audit("dyck", test=write(tmp_path / "f", rows), kinds=6)["ok"]


@pytest.mark.parametrize(
    "content",
    [
        ",0\n0,{0}\n1,{1}\n",
        '"x"\n"1"\t"{0}"\n"2"\t"{1}"\n',
        "id,text\n17,{0}\n40,{1}\n",
        '0;"{0}";;\n1;{1};;\n',
        "1. {0}\n2. {1}\n",
        '["{0}", "{1}"]',
        '[{{"id": 0, "prediction": "{0}"}}, {{"id": 1, "prediction": "{1}"}}]',
        "marker\tgold\tprediction\nquest\tDoes not the yak that does swim eat\t{0}\nquest\t\t{1}\n",
        "T-1\t{1}\nH-1\t0\t{1}\nT-0\tdoesn't the <<unk>> that does swim eat ?\nH-0\t0\t{0}\n",
    ],
)
def test_columns_that_agree_with_the_data_are_no_obstacle(content, tmp_path):
    predicted = write(tmp_path / "p", content.format(*GOLD))
    assert hiergen.score("question", QUESTIONS, predicted).summary["exact_match"] == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("1,{1}\n0,{0}\n", "p:2: has row number 0 after 1"),
        ("id,prediction\n1,{1}\n0,{0}\n", "p:3: has row number 0 after 1"),
        ('{{"idx": 2, "pred": "{1}"}}\n{{"idx": 1, "pred": "{0}"}}\n', "p:2: has row number 1"),
        ("target\tprediction\n{0}\t{0}\n{0}\t{0}\n", "p:3: has the target .*question.tsv:3 has"),
        ("marker\tprediction\nquest\t{0}\ndecl\t{1}\n", 'p:3: has the marker "decl"'),
        ("T-0\t{1}\nH-0\t0\t{1}\nT-1\t{0}\nH-1\t0\t{0}\n", "p:1: has the target"),
        ("0\t{0}\t{0}\n1\t{1}\t{1}\n", "p:1: has several columns"),
    ],
)
def test_columns_that_contradict_the_data_are_refused(content, message, tmp_path):
    with pytest.raises(InputError, match=message):
        hiergen.score("question", QUESTIONS, write(tmp_path / "p", content.format(*GOLD)))


def test_labels_that_contradict_the_gold_are_refused(cli):
    words = "--data", FAULTS / "ww.tsv", "--pred", FAULTS / "shuffled.csv"
    assert 'shuffled.csv:2: has the target "0"' in cli("score", "ww", *words, code=2).err


@pytest.mark.parametrize(
    ("task", "category", "words"),
    [("question", "Det", ["declared", "questions"]), ("negation", "N_name", ["postmen", "Negus"])],
)
def test_a_first_word_that_starts_like_a_marker_is_kept(task, category, words, tmp_path):
    text = (ROOT / f"grammars/natural/{task}.cfg").read_text()
    rules = f"\n{category} -> " + " | ".join(map(repr, words))
    options = {"marker": "decoder", "size": "train=50,valid=5,test=300,gen=5", "binaries": False}
    options |= {"grammar": write(tmp_path / "g.cfg", text + rules), "controlled": False}
    folder = hiergen.generate(task, tmp_path / "d", **options).folder
    bare = [target[1:] for _, target in pairs(folder, "test")]
    assert {*words} <= {target[0] for target in bare}
    for predicted in (write(tmp_path / "p", bare), folder / "test.tgt"):
        assert hiergen.score(task, folder, predicted, split="test").summary["exact_match"] == 1


def test_a_start_symbol_from_our_own_model_stays_its_mistake(tmp_path):
    sweep = ROOT / "tests/stored/5c83510/sweep"
    run = sweep / "runs/stress-hg_gru-seed1-5bb14be680"
    then = json.loads((run / "result.json").read_text())["splits"]["gen"]
    (folder,) = sweep.glob("data/stress*")
    task, predicted = sweep.parent / "stress.py", run / "predictions/gen.txt"
    in_the_run = hiergen.score(task, folder, predicted).summary
    assert in_the_run["chrf"] == pytest.approx(then["chrf"])
    assert hiergen.score(task, folder, shutil.copy(predicted, tmp_path)).summary == in_the_run


@pytest.mark.parametrize(
    ("frame", "exact_match"),
    [("<s> {}", 1), ("</s><s><s>{}</s>", 1), ("<s> <s> {}", 0), ("{} <s>", 0), ("<s> <s>", 0)],
)
def test_start_symbols_are_read_alike_wherever_the_predictions_lie(frame, exact_match, tmp_path):
    texts = [frame.format(gold) for gold in GOLD]
    (tmp_path / "predictions").mkdir()
    write(tmp_path / "run.json", "{}")
    in_a_run = hiergen.score("question", QUESTIONS, write(tmp_path / "predictions/gen.txt", texts))
    elsewhere = hiergen.score("question", QUESTIONS, write(tmp_path / "gen.txt", texts))
    printed = [f"H-{index}\t0\t{text}" for index, text in enumerate(texts)]
    bare = hiergen.score("question", QUESTIONS, write(tmp_path / "fairseq.out", printed))
    assert in_a_run.scored_rows == elsewhere.scored_rows == bare.scored_rows
    assert bare.summary["exact_match"] == exact_match
    if not exact_match:
        assert [verdict["prediction"] for verdict in bare.scored_rows] == texts


def test_a_source_that_does_not_parse_costs_only_its_own_row(cli, tmp_path):
    file = FAULTS / "one-unparsed.tsv"
    linear = write(
        tmp_path / "p", ["our walrus near the newts smile .", *lines(gold_of(file, tmp_path))[1:]]
    )
    for predicted, share in ((gold_of(file, tmp_path), 1), (linear, 0.5)):
        done = cli("score", "reinflection", "--data", file, "--pred", predicted, "--json")
        assert (done.json["n"], done.json["unparsed"]) == (3, 1)
        assert done.json["categories"]["agree-subject"] == share
        assert "categories are over 2 rows" in done.err and "one-unparsed.tsv:3" in done.err


def test_a_grammar_that_lacks_what_the_rules_need_is_refused(tmp_path):
    file, grammar = FAULTS / "flat-passive.tsv", FAULTS / "flat-passive.cfg"
    with pytest.raises(InputError, match=r"flat-passive.tsv:1: .*flat-passive.cfg lacks.*PP.*pl"):
        hiergen.score("passive", file, gold_of(file, tmp_path), grammar=grammar)
    tagged = write(tmp_path / "g.cfg", grammar.read_text().replace("N_P", "N_pl"))
    summary = hiergen.score("passive", file, gold_of(file, tmp_path), grammar=tagged).summary
    assert re.search("g.cfg lacks.*PP", summary["warnings"][0])
    nested = write(
        tmp_path / "g.cfg", tagged.read_text().replace("Prep Det", "PP\nPP -> Prep NP\n#")
    )
    summary = hiergen.score("passive", file, gold_of(file, tmp_path), grammar=nested).summary
    assert (summary["categories"]["move-object"], summary["warnings"]) == (1, [])


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda source, gold: [*gold, "<stop>"], "the gold output with more after it"),
        (lambda source, gold: [*source, *gold], "the gold output with the source before it"),
        (lambda source, gold: [gold[0], "[MASK]", *gold[2:]], 'the word "[MASK]"'),
        (lambda source, gold: [gold[0], "<unk>", *gold[2:]], 'the word "<unk>"'),
        (lambda source, gold: [f"{gold[0]}@", *gold[1:]], 'the character "@"'),
        (lambda source, gold: [f"¦{word}" for word in gold], '"¦", which no gold output has'),
        (lambda source, gold: [gold[0], f"x{gold[2]}{gold[1]}", *gold[3:]], "have words that no"),
    ],
)
def test_what_many_wrong_predictions_share_is_named_with_a_row(damage, named, questions, tmp_path):
    rows = pairs(questions, "gen")
    outputs = [damage(*row) if at % 4 == 3 else row[1] for at, row in enumerate(rows)]
    (warning,) = hiergen.score("question", questions, write(tmp_path / "p", outputs)).summary[
        "warnings"
    ]
    assert "50 of 50 wrong" in warning and named in warning and "gen.src:4" in warning


def test_predictions_that_slip_by_a_row_are_named(questions, tmp_path):
    gold = lines(questions / "gen.tgt")
    summary = hiergen.score(
        "question", questions, write(tmp_path / "p", gold[:150] + gold[149:-1])
    ).summary
    assert "row before or after. The first is for" in summary["warnings"][0]


def test_a_linear_model_and_a_stray_word_raise_no_warning(questions, tmp_path):
    outputs = [oracles.move_first(source[:-1]) for source, _ in pairs(questions, "gen")]
    outputs[5][1] = outputs[9][1] = "blick"
    assert not hiergen.score("question", questions, write(tmp_path / "p", outputs)).summary[
        "warnings"
    ]


@pytest.mark.parametrize("in_utf8", [1, 100])
def test_a_file_in_two_encodings_is_not_scored_in_silence(in_utf8, questions, tmp_path):
    gold = [f"{line}\n".replace("'", "’") for line in lines(questions / "gen.tgt")]
    mixed = "".join(gold[:in_utf8]).encode() + "".join(gold[in_utf8:]).encode("cp1252")
    (tmp_path / "p").write_bytes(mixed)
    (warning,) = hiergen.score("question", questions, tmp_path / "p").summary["warnings"]
    assert "nâ€™t" in warning and "mixes two encodings" in warning


def test_a_diagnostic_that_cannot_be_told_from_the_target_is_shown_so(questions, cli):
    for split in ("gen", "gen-controlled"):
        rows = pairs(questions, split)
        alike = sum(oracles.fronted(s[:-1], -1)[0] == gold[0] for s, gold in rows) / len(rows)
        words = "score", "question", "--data", questions, "--split", split
        words += "--pred", questions / f"{split}.tgt"
        summary, shown = cli(*words, "--json").json, cli(*words).out
        assert summary["indistinguishable"].get("move-last", 0) == alike == (split == "gen")
        assert summary["categories"]["move-last"] == 0
        cell = next(
            line.split()[1] for line in shown.splitlines() if line.lstrip().startswith("move-last")
        )
        assert cell == ("n/a" if alike else "0.0%")
        assert ("move-last cannot be told from move-main" in shown) == bool(alike)


def test_run_shows_a_diagnostic_that_cannot_be_told_from_the_target(questions, capsys):
    splits = {
        split: hiergen.score("question", questions, questions / f"{split}.tgt", split=split).summary
        for split in ("valid", "gen", "gen-controlled")
    }
    result = json.loads((ROOT / "tests/stored/5c83510/runs/transformer/result.json").read_text())
    print_run(result | {"splits": splits}, questions)
    line = next(line for line in capsys.readouterr().out.splitlines() if "move-last" in line)
    assert line.split()[-2:] == ["n/a", "0.0%"]


@pytest.mark.parametrize("long", ["x.src", "x.tgt"])
def test_a_pair_past_the_row_limit_is_refused_before_it_is_decoded(long, tmp_path):
    for name in ("x.src", "x.tgt"):  # neither is text, which decoding would complain of first
        (tmp_path / name).write_bytes(b"\x81\x8d" + b"\n" * (10_000_001 if name == long else 1))
    with pytest.raises(InputError, match=f"{long}: is past the limit of 10,000,000 rows"):
        hiergen.audit("ww", test=tmp_path / "x.src")
