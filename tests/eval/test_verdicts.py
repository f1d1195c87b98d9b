"""A verdict names the rule that a model follows, and never credits the target for a shortcut.

The models here are written by hand over strings of words, without hiergen's search.
"""

import json
from collections import Counter
from itertools import cycle
from random import Random

import pytest

import hiergen
from hiergen.results.listing import read_listing

from fixtures import oracles
from fixtures.files import lines, pairs, write
from fixtures.oracles import AUXILIARIES, MODALS

SIZE = "train=500,valid=10,test=300,gen=300,gen-controlled=150,gen-deep=50"
RELATIVISERS = {"who", "that"}


def fronting(words, place):
    return [words[place], *words[:place], *words[place + 1 : -1], "?"]


def first_with_flag_down(words, candidates, raisers):
    is_up = False
    for place, word in enumerate(words):
        if word in candidates and not is_up:
            return place
        if word in candidates:
            is_up = False
        if word in raisers:
            is_up = True
    return oracles.places(words, candidates)[0]


def one_bit_question(words):
    return fronting(words, first_with_flag_down(words, AUXILIARIES, RELATIVISERS))


def bigram_question(words):
    places = oracles.places(words, AUXILIARIES)
    return fronting(words, next(p for p in places if words[p - 1] not in RELATIVISERS))


def one_bit_negation(words):
    place = first_with_flag_down(words, MODALS, {"because", "since"})
    return [*words[: place + 1], "not", *words[place + 1 :]]


def first_noun_reinflection(words):
    noun = words[2] if words[0] not in ("the", "some", "my", "your", "our", "her") else words[1]
    plural = oracles.is_plural(noun)
    return [oracles.present(w, plural) if oracles.is_past(w) else w for w in words]


def verdict_on(model, task, folder, out):
    """Score a model of the transformed rows on every split but train and valid, into one folder."""
    markers = hiergen.load_task(task).markers
    for split in json.loads((folder / "dataset.json").read_text())["sizes"]:
        if split in ("train", "valid"):
            continue
        predictions = []
        for source, target in zip(
            lines(folder / f"{split}.src"), lines(folder / f"{split}.tgt"), strict=True
        ):
            words = source.split()
            if markers and words.pop() != markers[0]:
                predictions.append(target)
            else:
                predictions.append(" ".join(model(words, target.split())))
        pred = write(out.with_name(f"{split}.txt"), "\n".join(predictions) + "\n")
        hiergen.score(task, folder, pred, split=split, out=out)
    return json.loads((out / "result.json").read_text())["verdict"]


@pytest.mark.parametrize(
    ("task", "model", "kind", "rule"),
    [
        (
            "question",
            one_bit_question,
            "surface",
            "with no relativiser since the previous auxiliary",
        ),
        ("question", bigram_question, "surface", "that is not straight after a relativiser"),
        ("question", oracles.move_first, "rival", "move-first"),
        ("negation", one_bit_negation, "surface", "with no conjunction since the previous verb"),
        ("reinflection", first_noun_reinflection, "rival", "agree-first"),
    ],
)
def test_a_rule_that_passes_gen_is_named(task, model, kind, rule, data, tmp_path):
    verdict = verdict_on(lambda words, _: model(words), task, data(task, size=SIZE), tmp_path / "o")
    assert verdict["kind"] == kind
    assert verdict["rule"].endswith(rule) and verdict["rule"] in verdict["text"]
    assert verdict["fit"] == verdict["whole"] == 1
    for example in verdict["examples"]:
        assert example["prediction"] == example["output"] != example["target"]


@pytest.mark.parametrize(
    ("task", "rule"), [("anaphora", "the first noun"), ("passive", "after a verb")]
)
def test_a_rule_that_the_grammar_cannot_defeat_leaves_the_verdict_undecided(
    task, rule, data, tmp_path
):
    """On these grammars the rule gives the gold output of every sentence."""
    verdict = verdict_on(lambda _, gold: gold, task, data(task, size=SIZE), tmp_path / "o")
    assert (verdict["kind"], verdict["fit"]) == ("undecided", 1)
    assert verdict["not_excluded"][0].endswith(rule)


def test_gen_alone_cannot_credit_the_target_and_all_the_splits_together_can(data, tmp_path):
    folder = data("question", size=SIZE)
    verdict = verdict_on(lambda _, gold: gold, "question", folder, tmp_path / "o")
    assert (verdict["kind"], verdict["rule"], verdict["not_excluded"]) == (
        "target",
        "move-main",
        [],
    )
    splits = json.loads((tmp_path / "o/result.json").read_text())["splits"]
    assert splits["gen"]["verdict"]["kind"] == "undecided"
    assert "move-last" in splits["gen"]["verdict"]["not_excluded"]
    assert splits["test"]["verdict"] is splits["test"]["agreement"] is None


def test_without_test_a_rule_that_training_refutes_must_be_excluded_too(data, tmp_path):
    """Nothing shows that the model fits training, so it may follow a rule that passes only GEN."""
    folder = data("reinflection", variant="strict", size=SIZE, binaries=False)

    def score(split):
        kept = {"split": split, "out": tmp_path}
        return hiergen.score("reinflection", folder, folder / f"{split}.tgt", **kept).summary

    alone = score("gen")["verdict"]
    assert alone["kind"] == "undecided" and "TEST" in alone["text"]
    assert "the second noun before the main verb" in alone["not_excluded"]
    assert score("test")["folder_verdict"]["kind"] == "target"


def test_splits_that_are_scored_from_files_share_one_verdict_too(data, tmp_path):
    folder = data("question", size=SIZE)
    for split in ("gen", "gen-controlled", "test"):
        rows = ["\t".join(map(" ".join, pair)) for pair in pairs(folder, split)]
        file = write(tmp_path / "rows.tsv", rows)
        hiergen.score("question", file, folder / f"{split}.tgt", split=split, out=tmp_path / "o")
    verdict = json.loads((tmp_path / "o/result.json").read_text())["verdict"]
    assert verdict["kind"] == "target" and "of 450 held-out rows" in verdict["text"]


def test_test_refutes_the_last_auxiliary(data, tmp_path):
    def move_last(words, _):
        return fronting(words, oracles.places(words, AUXILIARIES)[-1])

    folder = data("question", size=SIZE, controlled=False)
    verdict = verdict_on(move_last, "question", folder, tmp_path / "o")
    assert (verdict["kind"], verdict["rule"]) == ("rival", "move-last")


def test_the_nearest_rule_is_not_one_that_the_models_test_outputs_refute(data, tmp_path):
    rng = Random(1)

    def often_the_second_on_gen(words, gold):
        if oracles.move_first(words) == gold or rng.random() < 0.15:
            return oracles.move_first(words)
        second = fronting(words, oracles.places(words, AUXILIARIES)[1])
        return second if rng.random() < 0.6 else one_bit_question(words)

    folder = data("question", size=SIZE)
    verdict = verdict_on(often_the_second_on_gen, "question", folder, tmp_path / "o")
    assert verdict["kind"] == "none"
    assert verdict["rule"].endswith("with no relativiser since the previous auxiliary")


def test_a_nearest_rule_that_fits_comes_with_the_reason_why_it_is_not_named(data, tmp_path):
    turns = cycle(["bigram", "bigram", "bigram", "target"])
    taken = Counter()

    def mostly_the_bigram_rule(words, gold):
        if bigram_question(words)[0] == gold[0]:  # the probe is the first word
            return gold
        turn = next(turns)
        taken[turn] += 1
        return gold if turn == "target" else bigram_question(words)

    folder = data("question", size=SIZE)
    verdict = verdict_on(mostly_the_bigram_rule, "question", folder, tmp_path / "o")
    assert verdict["kind"] == "none" and verdict["fit"] >= 0.9
    assert verdict["text"].endswith(
        "That rule fits, but the model does not clearly prefer it to move-main. Where the two part, "
        f"the model sides with it on {taken['bigram']} rows, and with move-main on {taken['target']}."
    )


def test_a_rule_that_is_not_excluded_is_listed_once(data, tmp_path):
    turns = cycle([one_bit_question, None, one_bit_question, None, oracles.move_first])

    def wavering(words, gold):
        rule = next(turns) if one_bit_question(words) != gold else None
        return rule(words) if rule else gold

    verdict = verdict_on(wavering, "question", data("question", size=SIZE), tmp_path / "o")
    assert len(verdict["not_excluded"]) == len(set(verdict["not_excluded"])) > 0


def test_the_right_first_word_is_not_called_following_the_rule(data, tmp_path):
    folder = data("question", size=SIZE)
    verdict = verdict_on(lambda _, gold: gold[:4], "question", folder, tmp_path / "o")
    assert (verdict["fit"], verdict["whole"]) == (1, 0)
    assert "only 0.0% of its outputs" in verdict["text"] and "follows" not in verdict["text"]


def test_chance_is_no_leaning(data, tmp_path):
    rng = Random(1)

    def coin(words, gold):
        return rng.choice([gold, gold, oracles.move_first(words), oracles.move_first(words)])

    folder = data("question", size=SIZE, controlled=False)
    pred = write(tmp_path / "p", [coin(source[:-1], gold) for source, gold in pairs(folder, "gen")])
    verdict = hiergen.score("question", folder, pred).summary["verdict"]
    assert verdict["kind"] == "none" and "nearest" not in verdict["text"]


def test_no_verdict_rests_on_a_handful_of_rows(data, tmp_path):
    rows = [
        "\t".join(map(" ".join, [source, gold, oracles.move_first(source[:-1])]))
        for source, gold in pairs(data("question", size=SIZE), "gen")[:19]
    ]
    file = write(tmp_path / "few.tsv", ["source\ttarget\tprediction", *rows])
    summary = hiergen.score("question", file).summary
    assert summary["categories"]["move-first"] == 1
    assert (summary["verdict"]["kind"], summary["verdict"]["rule"]) == ("undecided", None)


def test_each_rule_has_its_own_agreement_and_its_column(data, tmp_path):
    folder = data("question", size=SIZE)
    score = hiergen.score("question", folder, folder / "gen.tgt")
    assert score.summary["categories"]["move-last"] == 0
    assert score.summary["agreement"] == {"move-main": 1, "move-first": 0, "move-last": 1}
    sources = [source.split() for source in score.rows["source"]]
    assert list(score.rows["move-first"]) == [" ".join(oracles.move_first(s)) for s in sources]


def test_the_terminal_leads_with_the_verdict_and_shows_where_the_rules_part(data, cli, tmp_path):
    folder = data("question", size=SIZE)
    outputs = [" ".join(bigram_question(s.split()[:-1])) for s in lines(folder / "gen.src")]
    pred = write(tmp_path / "p.txt", "\n".join(outputs))
    rows = tmp_path / "rows.csv"
    shown = cli("score", "question", "--data", folder, "--pred", pred, "--rows", rows).out
    rule = "the first auxiliary that is not straight after a relativiser"
    assert shown.startswith(
        f"The model follows a surface rule on 100.0% of 300 held-out rows: it fronts {rule}."
    )
    assert shown.count("  that rule  ") == 3
    header, *table = [line.split(",") for line in lines(rows)]
    assert [row[header.index(rule)] for row in table] == outputs


def test_a_sweeps_tables_keep_each_runs_verdict(sweep, tmp_path):
    size = "train=300,valid=10,test=10,gen=30"
    sweep(f'tasks=["question"]\narchs=["hg_gru"]\nseeds=[1]\nsize="{size}"\nmax_updates=2\nwidth=8')
    (file,) = (tmp_path / "out").glob("runs/*/result.json")
    (listed,) = read_listing(tmp_path / "out")
    of_the_run = json.loads(file.read_text())["verdict"]
    del of_the_run["examples"]  # the tables hold no sentences
    assert listed.verdict.plain() == of_the_run
    assert listed.verdict.kind == "none"


def test_the_counting_baseline_stands_beside_a_languages_accuracy(data, cli):
    folder = data("ww")
    words = ["score", "ww", "--data", folder, "--split", "test", "--pred", folder / "test.tgt"]
    # Some string ww has a string's counts just if both of its symbols come an even number of times.
    right = [
        all(string.count(symbol) % 2 == 0 for symbol in string) == (label == ["1"])
        for string, label in pairs(folder, "test")
    ]
    assert cli(*words, "--json").json["counting_baseline"] == sum(right) / len(right)
    assert f"with no regard to order, scores {sum(right) / len(right):.1%}" in cli(*words).out


POLARITY_GRAMMAR = """
S -> NP VP
NP -> Q N | Q N RC
RC -> 'that' Q N V
VP -> V Item N
Q -> 'no' | 'the' | 'a' | 'every'
Item -> 'ITEM'
N -> 'cat' | 'dog' | 'fox' | 'hen' | 'owl' | 'pig' | 'rat' | 'yak'
V -> 'saw' | 'met' | 'fed' | 'bit'
"""
POLARITY = """
from hiergen.grammars import Choice, Task, find_all, path, substitute

def licensed_by(tree, word):
    return substitute(tree, (path(tree, "VP", "Item"), "any" if word.text == "no" else "some"))
def by_subject(tree): return licensed_by(tree, path(tree, "NP", "Q"))
def by_nearest(tree): return licensed_by(tree, find_all(tree, "Q")[-1])
def always_some(tree): return substitute(tree, (path(tree, "VP", "Item"), "some"))
def item(source, output): return next((w for w in output if w in ("some", "any")), None)
TASK = Task("polarity.cfg", target=by_subject, rivals=[by_nearest], probe=item, {more})
"""


def polarity_task(folder, more):
    write(folder / "polarity.cfg", POLARITY_GRAMMAR)
    return write(folder / "polarity.py", POLARITY.format(more=more))


@pytest.mark.parametrize("more", ["", 'choice=Choice("Q", output=licensed_by)'])
def test_a_model_that_always_gives_one_answer_is_said_to(more, tmp_path):
    task = polarity_task(tmp_path, more)
    size = "train=500,valid=10,test=100,gen=300"
    folder = hiergen.generate(task, tmp_path / "data", size=size, binaries=False).folder
    verdict = verdict_on(
        lambda words, _: [word.replace("ITEM", "some") for word in words],
        task,
        folder,
        tmp_path / "o",
    )
    assert (verdict["kind"], verdict["rule"], verdict["fit"]) == ("surface", 'always "some"', 1)
    assert ("no search for surface rules" in verdict["text"]) == (not more)


def test_gen_controlled_of_a_users_task_has_balanced_answers(tmp_path):
    task = polarity_task(tmp_path, 'choice=Choice("Q", output=licensed_by)')
    size = "train=500,valid=10,test=100,gen=1000"
    folder = hiergen.generate(task, tmp_path / "data", size=size, binaries=False).folder
    answers = [line.split()[-2] for line in lines(folder / "gen-controlled.tgt")]
    assert (answers.count("some"), answers.count("any")) == (50, 50)


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ('Choice("Det", output=licensed_by)', "finds no Det to choose among"),
        ('Choice("N", output=licensed_by)', "but none of its words"),
        ('Choice("Q", output=licensed_by, anchor=lambda tree: 1)', "must return a node"),
    ],
)
def test_a_choice_that_does_not_work_is_refused_with_the_sentence(choice, cause, cli, tmp_path):
    task = polarity_task(tmp_path, f"choice={choice}")
    refusal = cli("generate", task, "--no-binaries", "--out", tmp_path / "data", code=2).err
    assert cause in refusal and "polarity.py:" in refusal
    assert refusal.count('on the sentence "') == 1
    assert not (tmp_path / "data").exists()
