"""A command imports no slow library that it has no use for."""

import subprocess
import sys

import pytest

from fixtures.files import write

# Runs a command, and then prints the packages that it has imported.
PROGRAM = """
import sys
from hiergen.cli import main
try:
    main()
finally:
    print(*{name.partition(".")[0] for name in sys.modules})
    import scipy.special
"""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tasks", ""),
        ("run question --arch hg_gru --heads 4 --out o", "hg_gru has no option --heads"),
        ("run question --arch hg_transfomer --out o", 'did you mean "hg_transformer"'),
        ("sweep e.toml --dry-run", 'did you mean "rotary"'),
    ],
)
def test_neither_a_list_nor_a_refusal_needs_torch_or_scipy(arguments, message, tmp_path):
    experiment = ['tasks = ["question"]', 'archs = ["hg_transformer"]', 'positions = "rotory"']
    write(tmp_path / "e.toml", experiment)
    words = [sys.executable, "-c", PROGRAM, *arguments.split()]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == (2 if message else 0), done.stderr
    assert message in done.stderr
    imported = set(done.stdout.splitlines()[-1].split())
    assert "nltk" in imported
    assert not imported & {"torch", "fairseq", "scipy", "pandas"}
