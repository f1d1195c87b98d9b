"""--keep-every, a curve's log_odds, and --label."""

import json

import pytest
import torch

import hiergen

from fixtures.fairseq_commands import generate, hypotheses, train
from fixtures.files import TINY, lines, pairs, rows
from fixtures.models import load_trained, read_checkpoint

QUICK = {"width": 16, "max_updates": 12, "lr": 0.01}


@pytest.fixture(scope="module")
def watched(data, tmp_path_factory):
    out, folder = tmp_path_factory.mktemp("watched"), data("question", size=TINY, marker="decoder")
    hiergen.run(folder, "hg_gru", out, keep_every=5, curve_every=5, curve_rows=6, **QUICK)
    return out, folder


def test_kept_checkpoints_are_the_curves_models_and_change_nothing(watched, tmp_path):
    out, folder = watched
    assert {file.name for file in (out / "kept").iterdir()} == {
        f"checkpoint_{n}.pt" for n in (5, 10)
    }
    for update in (5, 10):
        kept = load_trained(out / f"kept/checkpoint_{update}.pt", folder / "bin")
        outputs = kept.task.predict_split(kept.model, "gen", 6)
        assert list(map(" ".join, outputs)) == lines(out / f"curve/{update}/gen.txt")
    assert (out / "kept/checkpoint_10.pt").stat().st_size < 1.2 * (
        out / "checkpoint.pt"
    ).stat().st_size
    asked = hiergen.evaluate(
        out / "kept/checkpoint_10.pt", folder, tmp_path / "asked", split=["gen"]
    )
    assert lines(tmp_path / "asked/predictions/gen.txt")[:6] == lines(out / "curve/10/gen.txt")
    assert asked["splits"]["gen"]["n"] == 10
    hiergen.run(folder, "hg_gru", again := tmp_path / "again", **QUICK)
    weights = (read_checkpoint(run / "checkpoint.pt")["model"] for run in (out, again))
    torch.testing.assert_close(*weights, atol=0, rtol=0)


def test_log_odds_is_move_main_against_move_first_on_the_curves_rows(watched):
    out, folder = watched
    kept = load_trained(out / "kept/checkpoint_10.pt", folder / "bin")
    odds = []

    def log_probability(source, output):
        src, previous, wanted = (
            torch.tensor([[kept.task.src_dict.index(word) for word in line]])
            for line in ([*source, "</s>"], ["</s>", "QUEST", *output], [*output, "</s>"])
        )
        every = kept.model(src, None, previous)[0][:, 1:].log_softmax(2)
        return every.gather(2, wanted.unsqueeze(2)).sum().item()

    for source, target in pairs(folder, "gen")[:6]:
        at = next(n for n, word in enumerate(source) if word.startswith("do"))
        move_first = [source[at], *source[:at], *source[at + 1 : -1], "?"]
        odds.append(log_probability(source, target[1:]) - log_probability(source, move_first))
    curve = {
        (row["split"], int(row["update"])): float(row["value"])
        for row in rows(out / "curve.csv")
        if row["metric"] == "log_odds"
    }
    assert curve["gen", 10] == pytest.approx(sum(odds) / 6, abs=1e-4)
    assert {at for split, at in curve if split == "gen"} == {5, 10, 12}
    assert ("test", 10) not in curve  # no row of TEST is decidable


def test_plain_fairseq_keeps_checkpoints_that_it_can_decode_with(data, tmp_path):
    folder = data("question", size=TINY)
    last = train(folder, tmp_path, "--task hg_translation --arch hg_gru --width 8 --keep-every 3")
    kept = tmp_path / "kept/checkpoint_3.pt"
    torch.testing.assert_close(*(read_checkpoint(file)["model"] for file in (kept, last)))
    assert len(hypotheses(generate(folder, kept, "--max-len-b 3"))) == 10


def test_a_label_is_recorded_and_may_change_without_training(data, cli, tmp_path):
    run = "run", data("question", size=TINY), "--arch", "hg_gru", "--out", tmp_path, "--json"
    run += "--width", 8, "--max-updates", 1
    first, second = (cli(*run, "--label", label).json for label in ("one", "<b>two"))
    assert first["label"] == "one" and second == first | {"label": "<b>two"}
    assert second == cli(*run).json == json.loads((tmp_path / "result.json").read_text())
