"""Scoring: each rule's outputs get its category, and predictions that do not fit are refused."""

import csv
import json
import math

import pytest
import sacrebleu

import hiergen
from hiergen import InputError
from hiergen.eval.prompting.candidates import Candidates, log_odds, mean_log_odds

from fixtures import oracles
from fixtures.files import lines, pairs, write


def last_modal(words):
    return oracles.negated(words, oracles.places(words, oracles.MODALS)[-1])


def with_main_verb(plural_of):
    """Return a rule whose main verb is plural if `plural_of` says so of the sentence."""

    def rule(words):
        verb = oracles.main_verb(words)
        output = oracles.agree_recent(words)
        output[verb] = oracles.present(words[verb], plural_of(words))
        return output

    return rule


RULES = [
    ("question", "gen", "move-main", oracles.move_main),
    ("question", "gen", "move-first", oracles.move_first),
    ("reinflection", "gen", "agree-subject", with_main_verb(lambda w: oracles.is_plural(w[1]))),
    ("reinflection", "gen", "agree-recent", oracles.agree_recent),
    ("negation", "gen", "neg-main", oracles.neg_main),
    ("negation", "gen", "neg-first", oracles.neg_first),
    ("negation", "gen-controlled", "neg-last", last_modal),
    ("anaphora", "gen", "hierarchical", oracles.meaning),
    ("anaphora", "gen", "reflexive-linear", oracles.reflexive_linear),
    ("anaphora", "gen", "subject-linear", lambda words: oracles.meaning(words, -1, -1)),
    ("passive", "gen", "move-object", oracles.move_object),
    ("passive", "gen", "move-second", oracles.move_second),
]


def probed_places(task, source, output):
    """The words of an output that the probe is about, and so may not be damaged."""
    if task == "reinflection":
        return {oracles.main_verb(source)}
    if task == "negation":
        return {output.index("not"), output.index("not") + 1}
    return {"question": {0}, "anaphora": {2, 4}, "passive": {1}}[task]


def damaged_outputs(task, sentence, output):
    """Yield the output with each word that the probe is not about left out, and made wrong."""
    for place in set(range(len(output))) - probed_places(task, sentence, output):
        if task == "reinflection" and sentence[place] == sentence[oracles.main_verb(sentence)]:
            continue  # damage to a second copy of the main verb could be taken for damage to it
        yield [*output[:place], *output[place + 1 :]]
        yield [*output[:place], "blick", *output[place + 1 :]]


@pytest.mark.parametrize(("task", "split", "category", "rule"), RULES)
def test_a_rules_outputs_get_its_category_whichever_other_word_is_wrong_or_missing(
    task, split, category, rule, data, tmp_path
):
    rows = []
    for source, target in pairs(data(task), split)[:60]:
        sentence = source[:-1] if source[-1].isupper() else source
        output = rule(sentence)
        for prediction in [output, *damaged_outputs(task, sentence, output)]:
            rows.append("\t".join(" ".join(words) for words in (source, target, prediction)))
    score = hiergen.score(task, write(tmp_path / "rows.tsv", rows))
    assert score.rows.query("category != @category").prediction.tolist() == []
    assert score.summary["categories"][category] == 1


@pytest.mark.parametrize(
    ("prediction", "category"),
    [
        ("the yaks that the newt admires admire the yak .", "agree-subject"),
        ("the yaks that the newt admire admires the yak .", "agree-recent"),
        ("the yaks that the admires admire the yak .", "agree-subject"),
        ("yaks that the newt admires admires the yak .", "agree-recent"),
        ("the yaks that the newt admires", "other"),
        ("the yaks that the newt admires admired the yak .", "other"),
    ],
)
def test_a_main_verb_that_occurs_twice_is_found(prediction, category, tmp_path):
    row = (
        "the yaks that the newt admired admired the yak . PRES\t"
        f"the yaks that the newt admires admire the yak .\t{prediction}"
    )
    summary = hiergen.score("reinflection", write(tmp_path / "f", row)).summary
    assert summary["categories"][category] == 1


def test_every_test_row_is_undecidable_and_identity_rows_count_only_for_exact_match(data, tmp_path):
    rows = pairs(data("question"), "test")
    predictions = [target if source[-1] == "QUEST" else ["yak"] for source, target in rows]
    summary = hiergen.score(
        "question", data("question"), write(tmp_path / "p", predictions), split="test"
    ).summary
    assert summary["categories"] == {
        "move-main": 0,
        "move-first": 0,
        "move-last": 0,
        "other": 0,
        "undecidable": 1,
    }
    assert (summary["first_word"], summary["n"]) == (1, 200)
    assert summary["exact_match"] == sum(source[-1] == "QUEST" for source, _ in rows) / 200


def test_bleu_and_chrf_are_sacrebleus_for_the_whole_and_for_subsets(data, tmp_path):
    rows = pairs(data("anaphora"), "gen")
    outputs = []
    for number, (source, target) in enumerate(rows):
        right_linear_empty_or_cut = [target, oracles.reflexive_linear(source), [], target[:3]]
        outputs.append(right_linear_empty_or_cut[number % 4])
    summary = hiergen.score("anaphora", data("anaphora"), write(tmp_path / "p", outputs)).summary
    same = [
        n for n, (_, t) in enumerate(rows) if (t[2] in oracles.FEMALE) == (t[-2] in oracles.FEMALE)
    ]
    for part, kept in ((summary, range(200)), (summary["subsets"]["same-gender"], same)):
        hypotheses = [" ".join(outputs[n]) for n in kept]
        references = [" ".join(rows[n][1]) for n in kept]
        bleu = sacrebleu.corpus_bleu(hypotheses, [references], tokenize="none", force=True)
        chrf = sacrebleu.corpus_chrf(hypotheses, [references])
        assert part["n"] == len(kept)
        assert part["bleu"] == pytest.approx(bleu.score)
        assert part["chrf"] == pytest.approx(chrf.score)
    assert summary["categories"]["other"] == 0.5
    assert summary["subsets"]["different-gender"]["n"] == 200 - len(same)


def test_deleted_by_fronted_table(tmp_path):
    row = "the yak that does swim doesn't eat . QUEST\tdoesn't the yak that does swim eat ?\t"
    outputs = {
        ("main", "main"): "doesn't the yak that does swim eat ?",
        ("first", "first"): "does the yak that swim doesn't eat ?",
        ("first", "main"): "doesn't the yak that swim doesn't eat ?",
        ("none", "other"): "do the yak that does swim doesn't eat ?",
        ("other", "first"): "does the newt ?",
    }
    file = write(tmp_path / "f", [row + output for output in outputs.values()])
    table = hiergen.score("question", file).summary["deleted_by_fronted"]
    filled = {}
    for deleted, shares in table.items():
        filled |= {(deleted, fronted): share for fronted, share in shares.items() if share}
    assert filled == dict.fromkeys(outputs, 0.2)


def fairseq_output(folder, split):
    """Return what fairseq-generate prints for a model that is always right, last row first."""
    printed = ["2026-01-01 00:00:00 | INFO | fairseq_cli.generate | loading model(s)"]
    for n, (source, target) in reversed(list(enumerate(pairs(folder, split)))):
        source, target = " ".join(source), " ".join(target)
        printed += [
            f"S-{n}\t{source}",
            f"T-{n}\t{target}",
            f"H-{n}\t-0.1\t{target}",
            f"D-{n}\t-0.1\t{target}",
            f"P-{n}\t-0.1",
        ]
    return [*printed, "Generate gen with beam=1: BLEU4 = 100.00"]


@pytest.mark.parametrize("marker", ["end", "start", "decoder"])
def test_fairseq_output_is_joined_on_its_ids(marker, data, tmp_path):
    folder = data("question", marker=marker)
    summary = hiergen.score(
        "question", folder, write(tmp_path / "p", fairseq_output(folder, "gen"))
    ).summary
    assert (summary["exact_match"], summary["warnings"]) == (1, [])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda out: [line for line in out if "-7\t" not in line],
            "199 predictions.* 200 rows: id 7 is missing",
        ),
        (lambda out: out + out, r"p:1004: repeats S-199"),
        (lambda out: [line.replace("QUEST", "DECL") for line in out], "p:2: has the source"),
    ],
)
def test_fairseq_output_that_does_not_fit_is_refused(damage, message, data, tmp_path):
    with pytest.raises(InputError, match=message):
        hiergen.score(
            "question",
            data("question"),
            write(tmp_path / "p", damage(fairseq_output(data("question"), "gen"))),
        )


def test_another_splits_predictions_are_refused_or_suspected(data, tmp_path):
    folder = data("question")
    with pytest.raises(InputError, match="for other data"):
        hiergen.score("question", folder, write(tmp_path / "p", fairseq_output(folder, "test")))
    summary = hiergen.score("question", folder, folder / "test.tgt").summary
    assert "another split" in summary["warnings"][0]


def test_wrong_length_is_refused_with_both_counts(cli, data, tmp_path):
    short = write(tmp_path / "p", lines(data("question") / "gen.tgt")[:-3])
    done = cli("score", "question", "--data", data("question"), "--pred", short, "--json", code=2)
    assert "197" in done.err and "200" in done.err and not done.out


def test_empty_predictions_are_wrong_answers_and_only_surplus_blank_lines_go(data, tmp_path):
    gold = lines(data("question") / "gen.tgt")
    for surplus in ([], ["", ""]):
        file = write(tmp_path / "p", ["", *gold[1:-3], "", "", "", *surplus])
        summary = hiergen.score("question", data("question"), file).summary
        assert summary["categories"]["other"] == 4 / 200


def test_right_outputs_that_fairseqs_cap_cut_are_refused(data, tmp_path):
    folder = data("anbncndnen", setup="transduce")
    targets = [target for _, target in pairs(folder, "gen-51-100")]

    def scored(outputs):
        file = write(tmp_path / "p", outputs)
        return hiergen.score("anbncndnen", folder, file, split="gen-51-100").summary

    with pytest.raises(InputError, match="has 50 outputs that are right until they stop at 200"):
        scored([target[:200] for target in targets])
    # These are wrong whatever would have followed, and those stopped by themselves.
    assert scored([["a", *target[1:200]] for target in targets])["accuracy"] == 0
    assert scored([target[:150] for target in targets])["first_error"] == {"151": 50}


def test_any_cap_that_fairseq_logged_is_known(data, tmp_path):
    folder = data("question")
    printed = ["INFO | {'generation': {'beam': 1, 'max_len_a': 0.0, 'max_len_b': 4, 'min_len': 1}}"]
    printed += [
        f"H-{n}\t0\t{' '.join(target[:4])}" for n, (_, target) in enumerate(pairs(folder, "gen"))
    ]
    with pytest.raises(InputError, match="has 200 outputs that are right until they stop at 4"):
        hiergen.score("question", folder, write(tmp_path / "p", printed))


def test_outputs_of_a_decoder_that_guessed_its_marker_are_refused(data, tmp_path):
    folder = data("question", marker="decoder")
    printed = [line.replace("-0.1\tQUEST", "-0.1\tDECL") for line in fairseq_output(folder, "gen")]
    with pytest.raises(InputError, match=r"gen.src:1 under the marker DECL.*--prefix-size 1"):
        hiergen.score("question", folder, write(tmp_path / "p", printed))


@pytest.mark.parametrize(
    ("of_data", "of_model"),
    [({}, {"marker": "decoder"}), ({}, {"punctuation": False}), ({"punctuation": False}, {})],
    ids=str,
)
def test_right_outputs_in_another_layout_of_the_rows_are_right(of_data, of_model, data):
    predicted = data("question", **of_model) / "test.tgt"
    summary = hiergen.score(
        "question", data("question", **of_data), predicted, split="test"
    ).summary
    assert (summary["exact_match"], summary["warnings"]) == (1, [])


def test_sources_that_do_not_parse_get_no_categories(cli, tmp_path):
    done = cli(
        "score",
        "anaphora",
        "--data",
        write(tmp_path / "f", ["zed naps\tnap ( zed )\tnap ( zed )"]),
        "--json",
    )
    assert (done.json["categories"], done.json["exact_match"]) == (None, 1)
    assert 'unknown word "zed"' in done.err


def test_an_edited_dataset_is_not_scored(tmp_path):
    folder = hiergen.generate("anbn", tmp_path / "d", binaries=False).folder
    write(folder / "test.tgt", lines(folder / "test.tgt")[::-1])
    for where in ({"data": folder, "split": "test"}, {"data": folder / "test.src"}):
        with pytest.raises(InputError, match=r"test.tgt: has been edited"):
            hiergen.score("anbn", pred=folder / "test.tgt", **where)


def test_an_edited_dataset_is_audited_as_it_is_and_an_edited_record_is_refused(tmp_path):
    folder = hiergen.generate("anbn", tmp_path / "d", binaries=False).folder
    write(folder / "test.tgt", lines(folder / "test.tgt")[::-1])
    report = hiergen.audit(folder)
    assert not report["ok"] and "has been edited" in report["warnings"][0]
    write(
        folder / "dataset.json",
        (folder / "dataset.json").read_text().replace('"seed": 1', '"seed": 2'),
    )
    with pytest.raises(InputError, match=r"dataset.json: has been edited"):
        hiergen.audit(folder)


def test_rows_file_keeps_formulas_as_text_and_is_not_overwritten(cli, data, tmp_path):
    predictions = write(tmp_path / "p", ["=1+1", "NA", *lines(data("question") / "gen.tgt")[2:]])
    words = (
        "score",
        "question",
        "--data",
        data("question"),
        "--pred",
        predictions,
        "--rows",
        tmp_path / "rows.csv",
    )
    assert "move-main" in cli(*words).out
    rows = list(csv.DictReader(lines(tmp_path / "rows.csv")))
    assert [(r["prediction"], r["category"]) for r in rows[:2]] == [
        ("'=1+1", "other"),
        ("NA", "other"),
    ]
    assert (len(rows), rows[2]["category"]) == (200, "move-main")
    assert "already exists" in cli(*words, code=2).err


def test_score_carries_the_datasets_signature(data):
    signature = json.loads((data("question") / "dataset.json").read_text())["signature"]
    summary = hiergen.score("question", data("question"), data("question") / "gen.tgt").summary
    assert summary["signature"] == f"{signature}|split:gen"


def test_log_odds_are_a_mean_over_the_decidable_rows():
    outputs = {"target": ("a",), "rival": ("b",)}
    offered = [Candidates(outputs, "rival"), Candidates(outputs), Candidates(outputs, "rival")]
    figures = [{"target": -1.0, "rival": rival} for rival in (-2.0, -50.0, -4.0)]
    assert log_odds(offered, figures) == mean_log_odds([-1.0, -1.0], [-2.0, -4.0]) == 2.0


def test_there_are_no_log_odds_without_rows_or_with_an_impossible_output():
    assert mean_log_odds([], []) is None
    assert mean_log_odds([-1.0, -1.0], [-2.0, -math.inf]) is None


def test_a_score_shows_as_a_short_summary(data):
    folder = data("question")
    shown = repr(hiergen.score("question", folder, folder / "gen.tgt"))
    assert shown.startswith("Score of 200 rows of question: exact match 100.0%, move-main 100.0%")
    assert len(shown) < 600
