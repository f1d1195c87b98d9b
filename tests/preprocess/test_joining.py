"""--with: a second task in train, and never a GEN row of the first."""

import pytest

import hiergen
from hiergen import InputError
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.leaks import TrainingRows, gen_rows_of

from fixtures.files import lines, pairs, write

SIZE = "train=100,valid=10,test=10,gen=10"
SMALL = {"size": SIZE, "binaries": False}
ANBN = {"range": "2-8", "gen_ranges": "10", "valid_sizes": "3", "test_sizes": "4"}


def test_train_gains_the_other_tasks_rows_under_one_dictionary(data, cli, tmp_path):
    own = data("question", **SMALL)
    other = data("reinflection", **SMALL)
    out = tmp_path / "d"
    printed = cli(
        "generate", "question", "--size", SIZE, "--with", other, "--out", out, "--json"
    ).json
    assert pairs(out, "train") == pairs(own, "train") + pairs(other, "train")
    assert (printed["sizes"]["train"], printed["options"]["with"]) == (200, "reinflection")
    for split in printed["sizes"].keys() - {"train"}:
        assert pairs(out, split) == pairs(own, split)
    known = {line.split()[0] for line in lines(out / "bin/dict.src.txt")}
    assert known >= {word for pair in pairs(out, "train") for side in pair for word in side}
    assert lines(out / "bin/dict.src.txt") == lines(out / "bin/dict.tgt.txt")
    report = hiergen.audit(out)
    train = report["splits"]["train"]
    assert (report["ok"], train["n"], train["with"]) == (True, 100, {"reinflection": 100})
    assert report["verdict"][0].startswith("Training is ambiguous")
    assert "further rows, of reinflection" in cli("audit", out).out


def test_the_other_tasks_take_the_first_ones_layout(data, tmp_path):
    formal = data("anbn", setup="transduce", binaries=False, **ANBN)
    two = data("reinflection", marker="start", with_=formal, **SMALL)
    options = {"marker": "decoder", "punctuation": False, **SMALL}
    three = hiergen.generate("question", tmp_path, with_=two, **options).folder
    tense = []
    for (marker, *source), target in pairs(two, "train")[:100]:
        tense.append((source[:-1], [marker, *target[:-1]]))
    strings = [(source, ["ANBN", *target]) for source, target in pairs(formal, "train")]
    assert pairs(three, "train")[100:] == tense + strings
    assert hiergen.audit(three)["splits"]["train"]["with"] == {"reinflection": 100, "anbn": 5}


def test_trees_are_joined_too(data, tmp_path):
    own = data("question", trees=True, **SMALL)
    other = data("passive", trees=True, **SMALL)
    hiergen.generate("question", tmp_path / "d", with_=other, trees=True, **SMALL)
    shapes = [lines(folder / "trees/train.shapes") for folder in (own, other, tmp_path / "d")]
    assert shapes[0] + shapes[1] == shapes[2]
    with pytest.raises(InputError, match="needs --trees too"):
        hiergen.generate("question", tmp_path / "e", with_=data("passive", **SMALL), trees=True)


def refuse_leak(dataset, other):
    gen_rows_of(dataset).refuse_in(TrainingRows.of(other))


def as_is(source, target):
    return source, target


def respelled(*sides):
    return [side.upper().replace("N'T", " NOT").replace("_", "-") for side in sides]


def as_people_write(*sides):
    return [s.capitalize().replace("'", "’").replace(" .", ".").replace(" ?", "?") for s in sides]


def with_prefix(source, target):
    return f"frage: {source}", target


def sides_swapped(source, target):
    return target, source


def with_another_target(source, target):
    return source, "anything"


MODULE = """\
from hiergen.grammars import Task
def same(tree): return tree
def never(tree): return False
TASK = Task("any.cfg", target=same, holdout=never, marker={!r})
"""


def foreign(folder, rows, task_marker=None, **options):
    """Return a dataset of these rows under a task of another name, which takes any words."""
    words = {word for source, target in rows for word in f"{source} {target}".split()}
    alternatives = " | ".join(f'"{word}"' for word in sorted(words))
    write(folder / "any.cfg", f"S -> W | W S\nW -> {alternatives}\n")
    module = write(folder / "any.py", MODULE.format(task_marker))
    file = write(folder / "rows.tsv", ["source\ttarget", *map("\t".join, rows)])
    dataset = hiergen.import_data(module, folder / "other", train=file, binaries=False, **options)
    return dataset.folder


@pytest.mark.parametrize(
    ("change", "marker", "options"),
    [
        (as_is, "QUEST", {}),
        (as_is, "ASK", {"marker": "start", "punctuation": False}),
        (respelled, "ASK", {"marker": "decoder"}),
        (as_people_write, None, {}),
        (with_prefix, None, {}),
        (sides_swapped, "UNDO", {}),
        (with_another_target, "quest", {}),
    ],
)
@pytest.mark.parametrize("split", ["gen", "gen-deep"])
def test_a_gen_row_is_found_however_it_is_written(change, marker, options, split, data, tmp_path):
    own = data("question", **SMALL)
    gen = [(" ".join(source[:-1]), " ".join(target)) for source, target in pairs(own, split)]
    rows = [("one two", "two one"), *(change(source, target) for source, target in gen)]
    other = foreign(tmp_path, rows, marker, **options)
    found = rf"train.src:2: would let GEN into training: {len(gen)} of its rows"
    with pytest.raises(InputError, match=found):
        refuse_leak(Dataset.open(own), Dataset.open(other))
    if split == "gen":
        with pytest.raises(InputError, match=found):
            hiergen.generate("question", tmp_path / "d", with_=other, **SMALL)
        assert not (tmp_path / "d").exists()


def test_a_copy_of_a_gen_sentence_is_no_gen_row_and_a_test_row_is_left_out(data, tmp_path, caplog):
    own = data("question", **SMALL)
    rows = [f"{' '.join(s[:-1])} DECL\t{' '.join(s[:-1])}" for s, _ in pairs(own, "gen")]
    rows += [f"{' '.join(s)}\t{' '.join(t)}" for s, t in pairs(own, "test")]
    other = hiergen.import_data("question", tmp_path / "o", train=write(tmp_path / "r.tsv", rows))
    made = hiergen.generate("question", tmp_path / "d", with_=other.folder, **SMALL)
    assert pairs(made.folder, "train")[100:] == pairs(other.folder, "train")[:10]
    assert "--with leaves out 10 rows" in caplog.text


@pytest.mark.parametrize("layout", [{}, {"marker": "decoder", "punctuation": False}], ids=str)
def test_the_same_dataset_adds_nothing_and_is_refused(layout, data, tmp_path):
    same = data("question", **layout, **SMALL)
    with pytest.raises(InputError, match="adds nothing: each of its training rows is already in"):
        hiergen.generate("question", tmp_path / "d", with_=same, **SMALL)


def test_rows_that_train_already_has_are_not_added_again(data, tmp_path):
    own = pairs(data("question", **SMALL), "train")
    other = data("passive", **SMALL)
    both = data("question", with_=other, **SMALL)
    again = hiergen.generate("question", tmp_path / "d", with_=both, **SMALL)
    assert pairs(again.folder, "train") == own + pairs(other, "train")


def test_rows_that_bear_the_tasks_own_marker_count_in_its_audit(data, tmp_path):
    dosed = data("question", dose=7, seed=2, **SMALL)
    report = hiergen.audit(
        hiergen.generate("question", tmp_path / "d", with_=dosed, **SMALL).folder
    )
    assert report["verdict"][0].startswith("Training is not ambiguous: 7 rows that --with adds")
    assert not any("is ambiguous" in line for line in report["verdict"])
    linear = foreign(
        tmp_path, [("the yak that does swim doesn't eat .", "does the yak ?")], "QUEST"
    )
    with pytest.raises(InputError, match="no marker tells any from the first task"):
        hiergen.generate("question", tmp_path / "e", with_=linear, **SMALL)


def test_formal_languages_join_where_a_model_can_tell_them_apart(data, tmp_path):
    def ww(other):
        options = {"range": "1-4", "gen_ranges": "5", "binaries": False, "overwrite": True}
        return hiergen.generate("ww", tmp_path / "d", with_=other, **options)

    short = {"range": "1-3", "gen_ranges": "4", "binaries": False}
    dyck = data("dyck", setup="classify", size="train=20", **short)
    assert pairs(ww(dyck).folder, "train")[-20:] == pairs(dyck, "train")
    with pytest.raises(InputError, match="no marker tells wwr from the first task"):
        ww(data("wwr", **short))
    with pytest.raises(InputError, match="would let GEN into training"):
        ww(data("ww", range="5", gen_ranges="6", binaries=False))
    whole = data("ww", range="5", gen_ranges="6", binaries=False)
    halves = data("ww", setup="transduce", range="1-4", gen_ranges="5", binaries=False)
    with pytest.raises(InputError, match="would let GEN into training"):
        refuse_leak(Dataset.open(halves), Dataset.open(whole))
    with pytest.raises(InputError, match="is sentences data, and a classify model"):
        ww(data("question", **SMALL))


def test_what_is_no_other_dataset_is_refused(data, tmp_path):
    folder = hiergen.generate("passive", tmp_path / "d", **SMALL).folder
    with pytest.raises(InputError, match="takes a dataset folder"):
        hiergen.generate("question", tmp_path / "e", with_="reinflection")
    with pytest.raises(InputError, match="both --with and --out"):
        hiergen.generate("question", folder, with_=folder, overwrite=True)
    write(folder / "train.src", "edited")
    with pytest.raises(InputError, match="has been edited"):
        hiergen.generate("question", tmp_path / "e", **{"with": folder})


def test_both_levers_are_axes_of_a_sweep_and_options_of_a_run(sweep, cli, tmp_path):
    hiergen.generate("passive", tmp_path / "other", **SMALL)
    text = f'tasks = ["question"]\narchs = ["hg_gru"]\nseeds = [1]\nsize = "{SIZE}"\nwidth = 8\n'
    text += 'max_updates = 2\nmix = "identity=0.1"\nwith = ["", "other"]'
    frame = sweep(text)
    assert list(frame["with"]) == ["", "other"]
    assert set(frame.status) == {"done"}
    assert list(sweep(text).run) == list(frame.run)
    assert sweep.trained == 2
    hiergen.generate("passive", tmp_path / "other", seed=2, overwrite=True, **SMALL)
    again = sweep(text)
    assert list(again.run == frame.run) == [True, False]
    assert sweep.trained == 3
    words = "--arch", "hg_gru", "--size", SIZE, "--width", 8, "--max-updates", 2, "--json"
    levers = "--mix", "identity=0.1", "--with", tmp_path / "other"
    result = cli("run", "question", *words, *levers, "--out", tmp_path / "run").json
    assert (result["signature"], result["options"]["with"]) == (again.signature[1], "passive")
    with pytest.raises(InputError, match="--trees"):
        hiergen.run(tmp_path / "run/data", "hg_tree_gru", tmp_path / "tree")
    with pytest.raises(InputError, match=r"out.toml:7: unknown --mix name"):
        sweep(text.replace("identity", "identical"))
