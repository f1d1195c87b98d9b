"""Other researchers' files, against the counts that are known for them."""

import pytest

import hiergen

from fixtures import oracles
from fixtures.files import lines, write


@pytest.mark.parametrize(
    ("task", "split", "file", "counts"),
    [
        (
            "question",
            "valid",
            "mccoy/question.dev",
            {"transformed": 406, "agrees.move-first": 406, "agrees.move-last": 254},
        ),
        (
            "question",
            "gen",
            "mccoy/question.gen",
            {"agrees.move-first": 0, "agrees.move-last": 1000},
        ),
        ("question", "gen", "transductions/question-gen.pt", {"agrees.move-main": 200}),
        ("question", "valid", "mueller/question_have.dev.json", {"n": 1000, "held_out": 0}),
        ("question-de", "valid", "mueller/question_have_can.de.dev", {"n": 1000, "held_out": 0}),
        (
            "reinflection",
            "valid",
            "mccoy/tense.dev",
            {"transformed": 442, "held_out": 0, "agrees.agree-recent": 442},
        ),
        (
            "reinflection",
            "gen",
            "mccoy/tense.gen",
            {"agrees_probe.agree-recent": 0, "agrees_probe.agree-first": 1000},
        ),
        ("negation", "mixed", "transductions/negation.tsv", {"transformed": 737, "held_out": 132}),
        (
            "anaphora",
            "mixed",
            "transductions/intervening_subject.tsv",
            {
                "n": 2000,
                "duplicates": 370,
                "held_out": 216,
                "held_out_undecidable": 12,
                "subsets.different-gender": 101,
            },
        ),
        ("passive", "valid", "mueller/passiv_en_nps.dev", {"n": 1000, "held_out": 0}),
        ("passive", "gen", "mueller/passiv_en_nps.gen", {"n": 500, "undecidable": 23}),
        ("wwr", "test", "flare/main.tok", {"n": 1000, "agrees.wwr": 1000}),
    ],
)
def test_audit_finds_the_known_counts(task, split, file, counts, public):
    report = hiergen.audit(task, **{split: public / file})
    found = report["splits"][split]
    found |= {
        f"{key}.{name}": n
        for key, part in found.items()
        if isinstance(part, dict)
        for name, n in part.items()
    }
    assert report["ok"] and not found["unparsed"]
    assert {key: found[key] for key in counts} == counts


def test_mccoys_modified_subjects_are_held_out_only_where_subjects_are_to_be_bare(public):
    file = public / "mccoy/tense.dev"
    report = hiergen.audit("reinflection", valid=file, variant="bare-subjects")
    assert report["splits"]["valid"]["held_out"] == 272


@pytest.mark.parametrize(
    ("task", "file", "shortcut"),
    [("question", "question", "move-last"), ("reinflection", "tense", "agree-first")],
)
def test_audit_warns_of_the_shortcut(task, file, shortcut, public, cli):
    done = cli(
        "audit",
        task,
        "--valid",
        public / f"mccoy/{file}.dev",
        "--gen",
        public / f"mccoy/{file}.gen",
    )
    assert f"also solved by {shortcut} on 1,000 of 1,000" in done.err
    assert "Training is ambiguous" in done.out and "gen is decisive" in done.out


def test_mccoys_gen_scores_by_rule(public, tmp_path):
    file = public / "mccoy/question.gen"
    rows = [line.split("\t") for line in lines(file)]
    for category, predictions in {
        "move-main": [target for _, target in rows],
        "move-first": [oracles.move_first(source.split()[:-1]) for source, _ in rows],
        "other": ["", "? yak ? ?"] * 500,
    }.items():
        assert (
            hiergen.score("question", file, write(tmp_path / "p", predictions)).summary[
                "categories"
            ][category]
            == 1
        )


def test_predictions_in_a_column_with_another_vocabulary(public):
    file = public / "transductions/alice-herself-results.tsv"
    rows = [line.split("\t") for line in lines(file)[1:]]
    summary = hiergen.score("anaphora", file).summary
    assert summary["exact_match"] == sum(row[1] == row[2] for row in rows) / len(rows)
    assert summary["categories"] is None


def test_mixed_file_is_split_by_the_holdout_and_no_row_is_lost(public, tmp_path):
    dataset = hiergen.import_data(
        "anaphora", tmp_path / "d", mixed=public / "transductions/intervening_subject.tsv"
    )
    assert (
        sum(dataset.record["sizes"].values()) + len(lines(tmp_path / "d/left-out.tsv")) - 1 == 2000
    )
    report = hiergen.audit(dataset.folder)
    assert report["ok"]
    assert report["splits"]["gen"]["held_out"] == report["splits"]["gen"]["n"] > 150


def test_flare_is_imported_and_scored(public, tmp_path):
    file, labels = public / "flare/main.tok", lines(public / "flare/labels.txt")
    assert (
        hiergen.score("wwr", file, write(tmp_path / "p", ["1"] * 1000)).summary["accuracy"]
        == labels.count("1") / 1000
    )
    dataset = hiergen.import_data("wwr", tmp_path / "d", mixed=file)
    assert hiergen.audit(dataset.folder)["ok"]
    assert min(len(line.split()) for line in lines(dataset.folder / "gen.src")) == 23


@pytest.mark.parametrize(
    ("task", "file", "options"),
    [
        ("question", "mccoy/question.gr", {}),
        ("reinflection", "mccoy/tense.gr", {}),
        ("question", "mueller/question_have.gr", {"ignore_undefined": True}),
    ],
)
def test_their_grammars_serve_our_rules(task, file, options, public, tmp_path):
    size = "train=600,valid=20,test=20,gen=20"
    dataset = hiergen.generate(
        task, tmp_path / "d", grammar=public / file, size=size, binaries=False, **options
    )
    assert hiergen.audit(dataset.folder)["ok"]
    theirs = hiergen.audit(task, gen=dataset.folder / "gen.src")["splits"][
        "gen"
    ]  # with our grammars
    assert (theirs["unparsed"], theirs["held_out"]) == (0, 20)
