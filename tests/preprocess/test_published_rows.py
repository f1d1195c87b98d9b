"""Train, valid, TEST and GEN of the published tasks keep the bytes that release 758046d gave them."""

import hashlib

import pytest

from fixtures.files import TINY

RELEASED = {
    ("question", None): "c937cbd8e898",
    ("question", "have"): "2ae7acb5a702",
    ("question-de", None): "4a0d6ebbda21",
    ("reinflection", None): "d3433eb7a52e",  # which that release made under --variant mccoy
    ("reinflection", "mccoy"): "d3433eb7a52e",
    ("reinflection", "bare-subjects"): "fdf237c46cac",  # and this by default
    ("reinflection", "fronted"): "f535c3931b96",
    ("negation", None): "fdf6dc14881a",
    ("anaphora", None): "d6c40d86b780",
    ("anaphora", "names"): "442341c438cd",
    ("passive", None): "5e4a52b22901",
}


@pytest.mark.parametrize(("task", "variant"), RELEASED)
def test_the_rows_are_those_of_the_release(task, variant, data):
    folder = data(task, variant=variant, size=TINY, binaries=False, controlled=False)
    names = [
        f"{split}.{side}" for split in ("train", "valid", "test", "gen") for side in ("src", "tgt")
    ]
    content = b"".join((folder / name).read_bytes() for name in names)
    assert hashlib.sha256(content).hexdigest()[:12] == RELEASED[task, variant]
