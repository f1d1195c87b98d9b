"""The methods say what was done, and cite it in full."""

import json

from pybtex.database import parse_string

from hiergen.architectures import BUILT_IN
from hiergen.report.methods import methods
from hiergen.report.references import references
from hiergen.report.results import Results

from fixtures.files import ROOT
from fixtures.reports import COMMITTED, study_of


def text_of(*folders):
    return " ".join(methods(study_of(*folders)).paragraphs())


def test_methods_come_from_the_provenance_and_cite_only_what_was_used():
    study = study_of(ROOT / "tests/stored/format-2/sweep/runs")
    stored = json.loads((study.runs[0].folder / "result.json").read_text())
    text = " ".join(methods(study).paragraphs())
    for fact in (
        "generated with seed 1",
        "200 rows for training, 10 for validation",
        stored["signature"],
        "GRU, additive attention (Cho et al., 2014; Bahdanau et al., 2015), "
        f"with {stored['parameters']:,} parameters",
        "trained from seed 1",
        "version 1 of hiergen's recipe “fast”, with the optimiser AdamW, a learning rate of 0.01",
        "batches of 32 rows",
        "computed in 32-bit floating point",
    ):
        assert fact in text
    assert {work.key for work in methods(study).cited} == {
        "hiergen",
        "cho2014learning",
        "bahdanau2016neural",
        "vaswani2017attention",
        "ott2019fairseq",
        "paszke2019pytorch",
    }


def test_methods_describe_the_rules_the_holdout_and_the_probe(outside):
    text = text_of(outside)
    for fact in (
        "The target rule is move-main: front the auxiliary of the main clause.",
        "Its rival is move-first: front the first auxiliary.",
        "the subject has a relative clause",
        "namely the output's first word.",
        "Petty and Frank, 2021",
        "made outside hiergen",
    ):
        assert fact in text
    assert "trained" not in text


def test_each_size_of_a_model_has_its_own_count_of_parameters(sweep, tmp_path):
    runs = sweep(
        'tasks = ["anbn"]\narchs = ["hg_encoder_lstm"]\nseeds = [1]\nwidth = [8, 16]\nmax_updates = 1'
    )
    text = text_of(tmp_path / "out")
    for width, parameters in zip((8, 16), runs.parameters, strict=True):
        assert f"with {parameters:,} parameters, under the setting “width {width}”" in text


def test_a_model_that_has_other_seeds_at_other_rates_is_listed_with_those_rates():
    text = text_of(COMMITTED / "petty-frank-2021-paper", COMMITTED / "petty-frank-2021-paper-rates")
    assert "from seed 1, under 2 settings (learning rate 0.003; learning rate 0.03)" in text


def test_methods_give_each_pretrained_models_commit_and_how_it_was_asked():
    text = text_of(COMMITTED / "pretrained-asked")
    assert "openai-community/gpt2 at commit 607a30d783dfa663caf39e06633721c8d4cfcd7e" in text
    assert "By choice, it gives the one of the rules' outputs that it finds likeliest" in text


def test_every_citation_of_an_architecture_is_in_the_bibliography():
    assert {key for arch in BUILT_IN.values() for key in arch.citations} <= references().keys()


def test_every_work_has_a_year_and_a_venue():
    for key, work in references().items():
        fields = parse_string(work.bibtex, "bibtex").entries[key].fields
        assert {"journal", "booktitle", "school", "howpublished"} & set(fields), key
        assert key == "hiergen" or fields["year"].isdecimal()
    assert "arXiv:2109.12036" in references()["petty2021transformers"].bibtex


def test_each_variant_has_its_own_holdout():
    both = COMMITTED / "petty-frank-2021", COMMITTED / "reinflection-mccoy"
    (study,) = [study for study in Results.of(both).studies if study.task == "reinflection"]
    text = methods(study).paragraphs()[0]
    assert "bare-subjects variant, the task holds a sentence out of training if it meets" in text
    assert "McCoy's variant, the task holds a sentence out of training if a rival and" in text
