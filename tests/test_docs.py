"""The commands and code in the README and docs/ run, page by page, in an empty folder.

Full-size data and training are cut down to seconds, and sweeps stay in this process;
the tutorial, and the evaluations of small models, run as they stand.
Each line of an `output` block is one that the command before it prints. A `text` block may show
what a fully trained model gives, which varies with the processor.
"""

import inspect
import json
import os
import re
import shlex
import subprocess

import pytest
from fairseq import options
from update_docs import PAGES

import hiergen
from hiergen.cli import app
from hiergen.fairseq_plugins.architectures.catalog import DECLARED

from fixtures.files import ROOT, command, write

BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.M | re.S)
OF_OTHER_PROGRAMS = (
    "--no-index --find-links --no-cache-dir --no-cache --dest --constraint --requirement --no-deps "
    "--no-binary --rounds --against --warmup-updates --include_path --apply_chat_template "
    "--sample-break-mode --model --tasks"
).split()


def cut_down(words):
    if words[0] == "fairseq-train":
        return [*words, "--max-update", "4", "--width", "16"]
    if words[1] == "evaluate" and words[2] == "hf:openai-community/gpt2":
        return [*words[:2], "hf:distilbert/distilgpt2", *words[3:], "--limit", "1", "--shots", "1"]
    if "hg_pretrained" in words:
        sizes = ["--size", "train=10,valid=1,test=1,gen=1", "--no-controlled"]
        return [*words, *sizes, "--batch-size", "2", "--max-updates", "1"]
    if words[1] == "sweep" and words[2].startswith("experiments/"):
        return [*words, "--dry-run"]
    if (
        words[1] in ("generate", "run")
        and "--size" not in words
        and not words[2].startswith("data/")
        and isinstance(hiergen.load_task(words[2]), hiergen.Task)
    ):
        words = [*words, "--size", "train=400,valid=10,test=10,gen=10"]
        if "--dose" in words:
            words += ["--dose", "20"]
    return [*words, "--max-updates", "4"] if words[1] == "run" else words


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text())], ids=lambda page: page.name
)
@pytest.mark.usefixtures("sweep")
def test_page_runs(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "experiments").symlink_to(ROOT / "experiments")
    printed = ""  # by the last command
    for language, title, text in BLOCK.findall(page.read_text()):
        if language == "output":
            assert set(text.splitlines()) - {""} <= set(printed.splitlines()), printed
        elif title:
            write(tmp_path / title, text)
        elif language == "python":
            exec(text, {})
        for line in text.replace("\\\n", "").splitlines() if language == "sh" else []:
            line, _, redirected = line.partition(" > ")
            if not (words := shlex.split(line, comments=True)):
                continue
            if words[0] in ("make", "source"):  # these are running the tests
                check = (
                    ["make", "--dry-run", *words[1:]] if words[0] == "make" else ["ls", words[1]]
                )
                assert subprocess.run(check, cwd=ROOT, capture_output=True).returncode == 0
                continue
            words = words if page.stem == "tutorial" else cut_down(words)
            done = cli(*words[1:]) if words[0] == "hiergen" else command(*words)
            printed = done.out + done.err
            if redirected:
                write(tmp_path / redirected, done.out)
    if page.stem == "tutorial":
        assert len((tmp_path / "tags.py").read_text().splitlines()) <= 40
        assert (
            json.loads((tmp_path / "runs/tags/result.json").read_text())["splits"]["test"][
                "exact_match"
            ]
            >= 0.95
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in anchors, (target, anchor)


def test_every_work_that_the_manual_cites_is_in_the_bibliography():
    listed = (ROOT / "docs/bibliography.md").read_text().splitlines()
    citation = re.compile(r"([A-Z][a-zA-Z-]+)(?: et al\.)?(?:'s)?\s\(?(20\d\d)\)")
    cited = {work for page in PAGES for work in citation.findall(page.read_text())}
    assert len(cited) > 10
    for author, year in cited:
        assert any(author in line and f" {year}. " in line for line in listed), (author, year)


@pytest.mark.parametrize("name", [shell.name for shell in app.registered_commands])
def test_each_help_has_an_example_whose_flags_exist(name, cli):
    about = cli(name, "--help").out
    example = re.search(rf"Example: hiergen {name}\b(.*)", about)[1]
    assert set(re.findall(r"--[\w-]+", example)) <= set(re.findall(r"^  (--[\w-]+)", about, re.M))


def test_every_flag_that_the_docs_name_exists(cli):
    helps = "".join(cli(shell.name, "--help").out for shell in app.registered_commands)
    ours = (f"--{name.replace('_', '-')}" for arch in DECLARED.values() for name in arch.flags)
    parsers = options.get_training_parser(), options.get_generation_parser()
    known = {*re.findall(r"--[\w-]+", helps + cli("--help").out), *ours, *OF_OTHER_PROGRAMS}
    known.update(flag for parser in parsers for flag in parser._option_string_actions)
    for page in PAGES:
        assert set(re.findall(r"(?<![\w<!-])--[a-z][\w-]*", page.read_text())) <= known, page.name


def test_public_functions_are_documented_and_versions_agree():
    page = (ROOT / "docs/python.md").read_text()
    shown = dict(re.findall(r"`(?:hiergen\.)?(\w+)(?:\((.*?)\))?`", page)[::-1])
    for name in hiergen.__all__:
        assert name in shown and getattr(hiergen, name).__doc__, name
    for name, arguments in re.findall(r"`(\w+)\((.*?)\)`", page):
        keywords = set(re.findall(r"(\w+)=", arguments))
        assert keywords <= set(inspect.signature(getattr(hiergen, name)).parameters), name
    assert f"version: {hiergen.__version__}\n" in (ROOT / "CITATION.cff").read_text()


def test_version_and_shell_completion(cli):
    assert cli("--version").out == f"hiergen {hiergen.__version__}\n"
    typing = {"_HIERGEN_COMPLETE": "complete_bash", "COMP_WORDS": "hiergen sc", "COMP_CWORD": "1"}
    assert command("hiergen", env=os.environ | typing).out.split() == ["score"]
