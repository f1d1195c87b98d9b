"""The declarations in hiergen/architectures.py, against the models and the bibliography."""

import subprocess
import sys

from hiergen.architectures import BUILT_IN
from hiergen.fairseq_plugins.architectures.catalog import find_architecture
from hiergen.options.training import MODEL_OPTIONS

from fixtures.files import ROOT


def test_each_declaration_has_a_model():
    for name, declaration in BUILT_IN.items():
        registered = find_architecture(name)
        assert registered.model.__module__.startswith("hiergen.")
        assert registered.title == declaration.title


def test_each_declaration_has_the_options_of_its_model():
    for name, declaration in BUILT_IN.items():
        flags = find_architecture(name).flags
        options = [option for option in ("mixed_bf16", *MODEL_OPTIONS) if option in flags]
        assert declaration.options == {option: flags[option] for option in options}, name


def test_each_citation_is_in_the_bibliography():
    bibliography = (ROOT / "hiergen/report/references.bib").read_text()
    for declaration in BUILT_IN.values():
        for key in declaration.citations:
            assert f"{{{key}," in bibliography


def test_the_declarations_need_neither_torch_nor_fairseq():
    code = "import sys, hiergen.architectures; assert not {'torch', 'fairseq'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
