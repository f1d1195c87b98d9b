"""What users stored in each format keeps opening. The files in stored/ are never made again."""

import json
import shutil

import pytest

import hiergen

from fixtures.files import ROOT, lines, rows


@pytest.fixture(params=sorted(ROOT.glob("tests/stored/format-*")), ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "moved")


def test_models_predict_and_score_as_they_did(stored, cli):
    (data,) = stored.glob("sweep/data/*")
    runs = list(stored.glob("sweep/runs/*"))
    assert len(runs) == 2
    for run in runs:
        predicted = run / "predictions/gen.txt"
        assert hiergen.predict(run, lines(data / "gen.src")) == lines(predicted)
        words = ["--data", data, "--split", "gen", "--pred", predicted, "--json"]
        now = cli("score", stored / "mine.py", *words).json
        then = json.loads((run / "result.json").read_text())["splits"]["gen"]
        assert (now["categories"], now["chrf"]) == (then["categories"], pytest.approx(then["chrf"]))


def test_dataset_still_trains(stored, tmp_path):
    (data,) = stored.glob("sweep/data/*")
    result = hiergen.run(
        data, "hg_gru", tmp_path / "run", task=stored / "mine.py", width=8, max_updates=2
    )
    assert result["splits"]["gen"]["n"] == 10


def test_experiment_file_and_sweep_folder_open(stored):
    archs = ["hg_gru_additive", "hg_transformer"]
    assert list(hiergen.sweep(stored / "experiment.toml", dry_run=True)["arch"]) == archs
    table = rows(hiergen.report(stored / "sweep").parent / "tables/mine-fast.csv")
    assert [row["model"] for row in table] == ["GRU, additive attention", "Transformer"]
