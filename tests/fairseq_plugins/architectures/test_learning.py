"""Each architecture really learns, from generated data to scored predictions."""

import shutil

import pytest

import hiergen

from fixtures.files import write
from fixtures.models import SEVEN

# The first seven mean something to fairseq, HTML, LaTeX or a spreadsheet.
WORDS = ["</s>", "<unk>", "<script>", "=1+1", "$x^$", "NA", "%_", "a", "b", "c"]
SETTINGS = {
    "hg_transformer": {"width": 32, "lr": 0.004},
    "hg_gru": {"width": 64, "lr": 0.004},  # narrower, or at a higher rate, it stalls near 0.9
}
OTHER_SETTINGS = {"width": 32, "lr": 0.01}


@pytest.fixture(scope="module")
def reversal(swap, tmp_path_factory):
    """The task of `swap` over 1,000 sentences, which leaves enough for a large valid and TEST.

    Training stops at a valid accuracy of 0.98, which on 150 rows no model reaches by luck.
    """
    folder = tmp_path_factory.mktemp("reversal")
    words = " | ".join(f"'{word}'" for word in WORDS)
    write(folder / "swap.cfg", f"S -> W W W | W W W W\nW -> {words}")
    shutil.copy(swap / "swap.py", folder)
    size = "train=2000,valid=150,test=200,gen=5"
    hiergen.generate(folder / "swap.py", folder / "data", size=size)
    return folder


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
@pytest.mark.parametrize("arch", SEVEN)
def test_each_architecture_learns_a_small_task(arch, precision, reversal, tmp_path):
    result = hiergen.run(
        reversal / "data",
        arch,
        tmp_path,
        task=reversal / "swap.py",
        precision=precision,
        max_updates=2000,
        **SETTINGS.get(arch, OTHER_SETTINGS),
    )
    assert result["splits"]["test"]["exact_match"] >= 0.9
    assert "</s>" in (tmp_path / "predictions/test.txt").read_text()
    if arch == "hg_gru_additive":
        assert hiergen.predict(tmp_path, ["</s> $x^$ NA"]) == ["NA $x^$ </s>"]
        hiergen.attention(tmp_path, "<script> $x^$ NA", tmp_path / "map.svg")
        assert "<script>" not in (tmp_path / "map.svg").read_text().replace("<!-- <script> -->", "")
