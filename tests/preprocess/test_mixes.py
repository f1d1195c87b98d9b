"""--mix, counted from the files by string-level oracles."""

from collections import Counter

import pytest

import hiergen
from hiergen import InputError
from hiergen.papers.paper import papers
from hiergen.provenance import ModelStage

from fixtures import oracles
from fixtures.files import ROOT, lines, pairs, write

SIZE = "train=1000,valid=20,test=20,gen=20"


def shares_in_train(folder):
    """Return every share of train that --mix can name."""
    train = pairs(folder, "train")
    rows = Counter()
    for source, _ in train:
        form = "identity" if source[-1] in ("DECL", "PAST") else "transformed"
        rows[form] += 1
        for subset in oracles.constructions(source[:-1]):
            rows.update([subset, f"{form}/{subset}"])
    shares = Counter()
    for name, count in rows.items():
        form, _, _ = name.rpartition("/")
        shares[name] = count / (rows[form] if form else len(train))
    return shares


def other_splits(folder):
    """Return the bytes of every split's files but train's."""
    files = [*folder.glob("*.src"), *folder.glob("*.tgt")]
    return {file.name: file.read_bytes() for file in files if file.stem != "train"}


def questions_in_train(folder):
    return {source for source in lines(folder / "train.src") if source.endswith("QUEST")}


@pytest.mark.parametrize(
    ("task", "mix", "more"),
    [
        ("question", "identity=0.1", {}),
        ("question", "identity/subject-rc=0,transformed/object-rc=0.5", {}),
        ("question", "identity/subject-gap=0.5,identity/object-gap=0.5,identity=0.3", {}),
        ("question", "subject-rc=0.8,object-rc=0.1,transformed/subject-pp=0.9", {}),
        ("question", "identity=0.5,identity/object-gap=0.7", {"dose": 100}),
        ("reinflection", "transformed=0.9,identity/subject-pp=1", {}),
        ("passive", "identity=0,object-pp=0.25", {}),
    ],
)
def test_train_has_the_shares_and_no_other_split_changes(task, mix, more, data):
    mixed = data(task, size=SIZE, binaries=False, mix=mix, **more)
    unmixed = data(task, size=SIZE, binaries=False)
    found = shares_in_train(mixed)
    for item in mix.split(","):
        name, share = item.split("=")
        tolerance = 0 if share in ("0", "1") else 0.005
        assert found[name] == pytest.approx(float(share), abs=tolerance), name
    assert other_splits(mixed) == other_splits(unmixed)
    assert len(other_splits(unmixed)) >= 8

    report = hiergen.audit(mixed)
    train = report["splits"]["train"]
    assert report["ok"]
    assert train["shares"] == pytest.approx({name: found[name] for name in train["shares"]})
    assert (train["n"], train["duplicates"]) == (1000, 0)
    assert train["held_out"] == train["dose"] == more.get("dose", 0)


def test_what_a_mix_does_not_name_stays(data):
    mixed = data("question", size=SIZE, binaries=False, mix="identity/subject-rc=0")
    unmixed = data("question", size=SIZE, binaries=False)
    assert questions_in_train(mixed) == questions_in_train(unmixed)
    # Of the two kinds of subject that are left, the grammar gives each as often.
    assert shares_in_train(mixed)["identity/subject-pp"] == pytest.approx(0.5, abs=0.06)


def test_the_spelling_and_order_of_a_mix_change_nothing(tmp_path):
    mixes = "object_rc=1/4, identity=0.5", {"identity": 0.5, "object-rc": 0.25}
    made = [hiergen.generate("question", tmp_path, size=SIZE, binaries=False, mix=m) for m in mixes]
    assert made[0].record == made[1].record


@pytest.mark.parametrize(
    ("mix", "more", "reason"),
    [
        ("transformed/subject-rc=0.1", {}, "would make training unambiguous.*--dose"),
        ("identity=0.1,subject-rc=0.5", {}, "would make training unambiguous"),
        ("identity=0.3,transformed=0.3", {}, "contradicts itself"),
        ("identity=0,identity/subject-rc=0.5", {}, "contradicts itself"),
        ("identity/subject-gap=0.6,identity/subject-rc=0.5", {}, "contradicts itself"),
        ("identity=1", {}, "no transformed row"),
        ("transformed/subject-rc=0", {"dose": 50}, "beside the dose"),
        ("identity/subject_cr=0", {}, 'did you mean "identity/subject-rc"'),
        ("identity=1.5", {}, "from 0 to 1"),
        ("identity=nan", {}, "should look like"),
        ("identity", {}, "should look like"),
        ("identity=0.1,identity=0.2", {}, "twice"),
        ("identity=0.1", {"task": "anaphora"}, "anaphora has no identity rows"),
        ("identity=0.1", {"task": "ww"}, "for sentence tasks"),
    ],
)
def test_an_impossible_mix_is_refused_with_its_reason(mix, more, reason, tmp_path, monkeypatch):
    monkeypatch.setattr("hiergen.preprocess.sentences.mixing.SURVEYS", (500,))
    options = {"task": "question", "size": "train=200,valid=2,test=2,gen=2"} | more
    with pytest.raises(InputError, match=reason):
        hiergen.generate(out=tmp_path / "d", mix=mix, binaries=False, **options)
    assert not (tmp_path / "d").exists()


MODULE = """\
from hiergen.grammars import Task
def last(tree): return tree.words[-1:]
def third(tree): return tree.words[:3][-1:]
def is_short(tree): return len(tree.words) == 2
def is_endless(tree): return len(tree.words) > 9
TASK = Task("few.cfg", target=last, rivals=[third], subsets=[is_short, is_endless], repeats={})
"""
FEW = "S -> W W | W W W | W W W W\nW -> 'a' | 'b' | 'c' | 'd' | 'e' | 'f'\n"


def test_a_users_predicates_are_mixed_as_far_as_the_grammar_has_sentences(tmp_path):
    def shorts(repeats, mix):
        module = write(tmp_path / "few.py", MODULE.format(repeats))
        options = {"size": "train=100,valid=5,test=5,gen=5", "binaries": False, "overwrite": True}
        made = hiergen.generate(module, tmp_path / "d", mix=mix, **options)
        return sum(len(line.split()) == 2 for line in made.lines("train", "src"))

    write(tmp_path / "few.cfg", FEW)
    assert shorts(True, "is-short=0.9") == 90
    assert shorts(False, "is-short=0.3") == 30
    with pytest.raises(
        InputError, match=r"cannot be filled.*short of the kind \(transformed, is-short"
    ):
        shorts(False, "is-short=0.9")  # there are only 36
    with pytest.raises(InputError, match=r"cannot be filled.*no is-endless rows"):
        shorts(True, "is-endless=0.1")


def test_the_audit_shows_the_shares(data, cli):
    shown = cli("audit", data("question", size=SIZE, binaries=False, mix="identity=0.1")).out
    assert ["share,", "identity", "10.0%"] in [line.split()[:3] for line in shown.splitlines()]


@pytest.mark.parametrize(
    "lever", [{"mix": "identity=0.5"}, {"with_": ROOT / "tests/stored/5c83510/runs/even/data"}]
)
def test_shaped_data_is_no_papers_experiment(lever, tmp_path, monkeypatch):
    small = {"train": 100, "valid": 4, "test": 4, "gen": 4}
    monkeypatch.setattr("hiergen.preprocess.sentences.splits.DEFAULT_SIZES", small)
    model = ModelStage(arch="hg_gru_multiplicative", recipe="paper", seed=1, options={})

    def published(name, **options):
        run = hiergen.generate("question", tmp_path / name, binaries=False, **options).provenance
        return [v for p in papers() for v in p.published if p.is_about(v, run.with_model(model))]

    assert published("usual") and not published("shaped", **lever)
