import json

import pytest

import hiergen

from fixtures.files import ROOT, lines, write
from fixtures.reports import KEYS, LABEL, NASTY, RUN_COLUMNS, SCORE_COLUMNS, write_csv

SHARES = {
    ("hg_transformer", 0): [0.0, 0.1, 0.2],
    ("hg_transformer", 50): [0.6, 0.7, 1.0],
    ("hg_tree_gru", 0): [0.9, 0.95],
}


@pytest.fixture(scope="session")
def half(tmp_path_factory):
    """Half a sweep, with one run diverged and one missing, over our task and a user's."""
    folder, runs, scores = tmp_path_factory.mktemp("sweep"), [], []
    for task, target, tried in (("question", "move-main", 3), (NASTY, "<b>right", 1)):
        for (arch, dose), shares in [*SHARES.items()][:tried]:
            for seed, share in enumerate([*shares, "diverged", "missing"][:4], 1):
                labels = {"task": task, "arch": arch, "recipe": "fast", "seed": seed, "dose": dose}
                status = share if isinstance(share, str) else "done"
                facts = {"status": status, "selected": True, "target": target, "format": 1}
                facts |= {"signature": "data:1", "run": f"r{len(runs)}"}
                facts["options"] = json.dumps({"dose": dose} if dose else {})
                runs.append(labels | facts)
                if status == "done":
                    found = [
                        ("test", "exact_match", 0.9 if seed == 3 else 1),
                        ("gen", "other", 1 - share),
                        ("gen", target, share),
                    ]
                    scores += [labels | dict(zip(SCORE_COLUMNS, s, strict=True)) for s in found]
    write_csv(folder / "runs.csv", (*KEYS, "dose", *RUN_COLUMNS), runs)
    write_csv(folder / "results.csv", (*KEYS, *SCORE_COLUMNS, "dose"), scores)
    write_csv(
        folder / "curves.csv",
        (*KEYS, "update", *SCORE_COLUMNS, "dose"),
        (s | {"update": u} for s in scores[:9] for u in (5, 10)),
    )
    (folder / "runs/r0").mkdir(parents=True)
    example = {"source": NASTY, "target": "t", "prediction": "</s>", "category": "other"}
    kept = json.loads((ROOT / "tests/stored/5c83510/runs/lm/result.json").read_text())
    kept |= {"splits": {}, "warnings": [], "examples": {"gen": [example | {"correct": False}]}}
    write(folder / "runs/r0/result.json", json.dumps(kept))
    return folder


def has_object_gap(words):
    """The auxiliary of "the yak that does ..." follows the relativiser; of an object gap, a noun."""
    return words[3] not in ("do", "does", "don't", "doesn't")


@pytest.fixture(scope="session")
def outside(tmp_path_factory, data):
    """The predictions of a model that is right on TEST and with a subject gap, and else linear."""
    folder, dataset = tmp_path_factory.mktemp("outside"), data("question", binaries=False)
    outputs = []
    for source, gold in zip(lines(dataset / "gen.src"), lines(dataset / "gen.tgt"), strict=True):
        words = source.split()[:-2]
        linear = " ".join([words[5], *words[:5], *words[6:], "?"])
        outputs.append(linear if has_object_gap(words) else gold)
    for split, file in (
        ("gen", write(folder / "gen.txt", outputs)),
        ("test", dataset / "test.tgt"),
    ):
        hiergen.score("question", dataset, file, split=split, out=folder / "kept", label=LABEL)
    return folder / "kept"


@pytest.fixture(scope="session")
def gaps(data):
    """The number of GEN rows with a subject gap, and with an object gap."""
    sources = map(str.split, lines(data("question", binaries=False) / "gen.src"))
    kinds = list(map(has_object_gap, sources))
    return kinds.count(False), kinds.count(True)


@pytest.fixture(scope="session")
def report(half, outside):
    return hiergen.report(half, outside, half / "absent", by=["object-gap", "length"]).parent
