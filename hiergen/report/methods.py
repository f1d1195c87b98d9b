"""A study's methods. The facts come from its provenance, and the wording from a template."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from hiergen.eval.contest import FITS
from hiergen.options.data import SETUP_SENTENCES
from hiergen.options.evaluation import HUB
from hiergen.options.fields import Values
from hiergen.options.training import OPTION_OF_SETTING
from hiergen.provenance import OUTSIDE, DataStage
from hiergen.report import latex, references
from hiergen.report.conditions import Condition
from hiergen.report.names import (
    count_range,
    listed,
    model_name,
    option_name,
    split_name,
    subset_of,
    without_paths,
)
from hiergen.report.naming import MINOR_OPTIONS
from hiergen.report.references import Reference
from hiergen.report.studies import Study
from hiergen.results.listed import ListedRun
from hiergen.results.summary import LEARNED

PARAGRAPH_MARK = "¶"
# The settings of fairseq that the methods give, as the provenance names them. Each has a phrase for
# a value that all models share, and the subject of a sentence for values that differ.
SETTING_WORDS = {
    "optimizer": ("the optimiser {}", "The optimiser"),
    "lr": ("a learning rate of {}", "The learning rate"),
    "warmup_updates": ("{} warm-up updates", "The number of warm-up updates"),
    "weight_decay": ("a weight decay of {}", "The weight decay"),
    "lr_scheduler": ("a {} rate", "The schedule of the rate"),
    "clip_norm": ("gradients clipped at a norm of {}", "The norm at which gradients were clipped"),
    "average_weights": (
        "a moving average of the weights with a decay of {}",
        "The decay of the moving average of the weights",
    ),
    "teacher_forcing": ("teacher forcing on {} of the batches", "The share of teacher forcing"),
    "batch_size": ("batches of {} rows", "The batch size"),
    "max_update": ("at most {} updates", "The limit on updates"),
    "max_epoch": ("at most {} epochs", "The limit on epochs"),
    "stop_accuracy": (
        "a stop at a validation accuracy of {}",
        "The validation accuracy at which training stopped",
    ),
    "stop_patience": (
        "a stop after {} validations without a gain",
        "The number of validations without a gain after which training stopped",
    ),
}
VALUE_WORDS = {"hg_adamw": "AdamW", "hg_sgd": "SGD", "polynomial_decay": "linearly decaying"}
# A model's source gives the first two of these options, and the others change no result.
NEVER_LISTED = ("pretrained", "revision", "keep_every", *MINOR_OPTIONS)
SAID_ELSEWHERE = ("data_seed", "size", "precision", "controlled")  # other sentences give these
UNSET = "none"

ModelsByValue = dict[str, str]  # the names of the models that have each value, the rarest first


class DataFacts(NamedTuple):
    """The data that some models share."""

    models: str
    origin: str  # it completes "The data was"
    sizes: str


class ModelFacts(NamedTuple):
    """A model of one size and revision, which may have been tried under several settings."""

    title: str
    works: list[Reference]  # those that no earlier model has cited
    source: str  # the architecture behind a label, or where the weights came from
    parameters: str
    settings: list[str]  # of each of its conditions, beyond what all models share
    seeds: str


class GroupFacts(NamedTuple):
    """The models that were trained, or else those that were only evaluated."""

    models: list[ModelFacts]
    options: list[str]  # those that all of them have
    precisions: Counter[str]  # the number of runs in each


@dataclass(frozen=True)
class Methods:
    """The paragraphs on one study, and the works that they cite."""

    title: str
    facts: Mapping[str, Any]  # the variables of the template
    cited: list[Reference]

    def paragraphs(self) -> list[str]:
        """Return the paragraphs as plain text."""
        return self._render(_as_text)

    def latex(self) -> str:
        """Return the paragraphs as LaTeX, under the study's title."""
        body = "\n\n".join(self._render(_as_latex))
        heading = rf"\paragraph{{{latex.escape(self.title)}}}"
        return f"\\begin{{sloppypar}}\n{heading}\n{body}\n\\end{{sloppypar}}\n"

    def _render(self, write_value: Callable[[Any], str]) -> list[str]:
        rendered = _template(write_value).render(self.facts)
        paragraphs = [" ".join(text.split()) for text in rendered.split(f"\n{PARAGRAPH_MARK}\n")]
        return [re.sub(r" (?=[.,;:]( |$))", "", text) for text in paragraphs if text]


@cache
def _template(write_value: Callable[[Any], str]) -> jinja2.Template:
    """Return the template, with this function to write the value of each {{ }}."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        finalize=write_value,
    )
    environment.filters["listed"] = listed
    environment.filters["uncapitalised"] = lambda text: text[:1].lower() + text[1:]
    return environment.get_template("methods.txt.jinja")


def _as_text(value: str | int | list[Reference]) -> str:
    if not isinstance(value, list):
        return str(value)
    return f"({'; '.join(work.in_text for work in value)})" if value else ""


def _as_latex(value: str | int | list[Reference]) -> str:
    if not isinstance(value, list):
        return latex.escape(str(value))
    return rf"\cite{{{','.join(work.key for work in value)}}}" if value else ""


def methods(study: Study) -> Methods:
    """Return the methods of a study."""
    conditions = study.scored_conditions
    trained = [condition for condition in conditions if condition.provenance.is_training]
    evaluated = [condition for condition in conditions if condition.provenance.asking]
    outside = [condition for condition in conditions if condition.runs[0].recipe == OUTSIDE]
    training_runs = _scored_runs(trained)
    settings = _training_settings(trained)
    in_settings = [OPTION_OF_SETTING.get(name, "") for name in settings]
    groups = {"trained": _group_facts(trained, in_settings), "evaluated": _group_facts(evaluated)}

    is_built_in = study.runs[0].provenance.task.built_in
    works = {
        "hiergen": references.with_keys("hiergen"),
        "task": references.of_task(study.task) if is_built_in else [],
        "fairseq": references.with_keys("ott2019fairseq") if trained else [],
        "torch": references.with_keys("paszke2019pytorch") if trained else [],
    }
    asked = [condition.provenance.options for condition in evaluated]
    facts = {
        "study": study,
        "outline": study.outline,
        "versions_of_task": [
            (outline, _names(some, conditions)) for outline, some in study.outlines
        ],
        "learned": f"{LEARNED:.0%}",
        "fits": f"{FITS:.0%}",
        "works": works,
        "versions": {
            "hiergen": _versions(study.runs, "hiergen"),
            "fairseq": _versions(training_runs, "fairseq"),
            "torch": _versions(training_runs, "torch"),
        },
        "datasets": _data_facts(conditions),
        "signatures": list(dict.fromkeys(run.signature for run in study.runs if run.signature)),
        **groups,
        "recipe_versions": sorted(
            {str(run.provenance.model.recipe_version) for run in training_runs}
        ),
        "shared_settings": _shared_settings(settings),
        "varied_settings": _varied_settings(settings),
        "searched": sorted({option for run in training_runs for option in run.grid.split()}),
        "has_dose": any(each.provenance.options.get("dose") for each in trained),
        "has_sentences_alone": any(
            each.provenance.options.get("setup") == SETUP_SENTENCES for each in trained
        ),
        "ways_of_asking": {options["by"] for options in asked},
        "maskings": {options["masking"] for options in asked if "masking" in options},
        "outside": [condition.name for condition in outside],
        "has_test": any(run.tested is not None for run in study.runs),
        "has_untested": any(condition.untested for condition in conditions),
        "metrics": study.metrics,
        "has_verdicts": any(run.verdict for run in study.runs),
    }
    cited = [work for some in works.values() for work in some]
    cited += [work for group in groups.values() for model in group.models for work in model.works]
    return Methods(study.title, facts, cited)


def _scored_runs(conditions: Iterable[Condition]) -> list[ListedRun]:
    return [run for condition in conditions for run in condition.scored]


def _names(some: Sequence[Condition], conditions: Sequence[Condition]) -> str:
    """Name some of the conditions. A model whose variants are all among them is named once."""
    other_titles = {condition.title for condition in conditions if condition not in some}
    return listed(dict.fromkeys(c.name if c.title in other_titles else c.title for c in some))


def _versions(runs: Iterable[ListedRun], program: str) -> str:
    """Return the versions of a program that made these runs, or "" if none was recorded."""
    versions = {run.versions.get(program) or "" for run in runs} - {""}
    return listed(sorted(versions)) if versions else ""


def _data_facts(conditions: Sequence[Condition]) -> list[DataFacts]:
    """Describe each kind of data that the conditions used, the commonest first."""
    groups = defaultdict(list)
    for condition in conditions:
        groups[_origin(condition.provenance.data), _sizes(condition)].append(condition)

    facts = []
    for (origin, sizes), group in sorted(groups.items(), key=lambda item: -len(item[1])):
        facts.append(DataFacts(_names(group, conditions), origin, sizes))
    return facts


def _origin(data: DataStage) -> str:
    if data.imported:
        return "imported"
    if not data.text:
        return "not recorded"
    if data.seed is None:
        return "read from a file"
    return f"generated with seed {data.seed}"


def _sizes(condition: Condition) -> str:
    """Return the rows of each split, as in "1,000 for training and 100 for TEST"."""
    counts: dict[str, set[int]] = defaultdict(set)
    for run in condition.scored:
        if run.train_rows:
            counts["training"].add(run.train_rows)
        for (split, metric), value in run.scores.items():
            if metric == "n" and value > 0 and not subset_of(split):
                counts["validation" if split == "valid" else split_name(split)].add(int(value))
    if list(counts) == ["pairs"]:
        return f"{count_range(counts['pairs'])} pairs"
    sizes = [f"{count_range(rows)} rows for {split}" for split, rows in counts.items()]
    return listed(sizes[:1] + [size.replace(" rows", "", 1) for size in sizes[1:]]) if sizes else ""


def _group_facts(conditions: Sequence[Condition], left_out: Collection[str] = ()) -> GroupFacts:
    """Describe the models of these conditions. The options in `left_out` are described elsewhere."""
    options = {}
    for condition in conditions:
        elsewhere = {*SAID_ELSEWHERE, *left_out} - _options_with_own_seeds(condition, conditions)
        given = condition.provenance.options.items()
        options[condition] = {k: v for k, v in given if k not in (*NEVER_LISTED, *elsewhere)}
    shared = _shared(list(options.values()))

    by_model = defaultdict(list)
    for condition in conditions:
        parameters = [run.parameters for run in condition.scored if run.parameters]
        size = count_range(parameters) if parameters else ""
        by_model[condition.title, _source(condition), size, _seeds(condition)].append(condition)

    models = []
    cited: list[Reference] = []
    for (title, source, size, seeds), variants in by_model.items():
        works = [work for work in references.of_architecture(variants[0].arch) if work not in cited]
        cited += works
        settings = [_own_options(options[each], shared) for each in variants]
        models.append(ModelFacts(title, works, source, size, list(dict.fromkeys(settings)), seeds))
    precisions = Counter(run.precision for run in _scored_runs(conditions) if run.precision)
    return GroupFacts(models, [option_name(*option) for option in shared.items()], precisions)


def _options_with_own_seeds(condition: Condition, conditions: Sequence[Condition]) -> set[str]:
    """Return the options in which a condition differs from the same model on other seeds.

    The two are listed apart, so each must say which it is.
    """
    own = condition.provenance.options
    names = set()
    for other in conditions:
        if other.title == condition.title and _seeds(other) != _seeds(condition):
            names |= {name for name in own if other.provenance.options.get(name) != own[name]}
    return names


def _shared(all_options: Sequence[Values]) -> Values:
    """Return the options that have one value in all of these."""
    first, *others = all_options or [{}]
    return {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}


def _own_options(options: Values, shared: Values) -> str:
    return ", ".join(option_name(name, options[name]) for name in options if name not in shared)


def _source(condition: Condition) -> str:
    """Say what a condition's title does not: its architecture, or its weights and their revision."""
    model = condition.provenance.model
    if not (condition.arch.startswith(HUB) or "pretrained" in model.options):
        architecture = model_name(condition.arch)
        return "" if condition.title.endswith(architecture) else architecture

    name = str(model.options.get("pretrained") or condition.arch.removeprefix(HUB))
    commit = model.commit or model.settings.get("revision")
    if not commit and model.settings.get("weights"):
        return f"weights with the hash {model.settings['weights']}"
    if not commit:
        return f"{without_paths(name)}, revision not recorded"
    revision = model.options.get("revision")
    if revision in (None, commit):
        return f"{name} at commit {commit}"
    return f"{name}, revision {revision} at commit {commit}"


def _seeds(condition: Condition) -> str:
    """Return "seed 1", "seeds 1 and 3" or "seeds 1 to 10"."""
    seeds = sorted({run.seed for run in condition.runs if run.finished})
    if len(seeds) == 1:
        return f"seed {seeds[0]}"
    if len(seeds) > 2 and seeds == list(range(seeds[0], seeds[-1] + 1)):
        return f"seeds {seeds[0]} to {seeds[-1]}"
    return f"seeds {listed(map(str, seeds))}"


def _training_settings(conditions: Sequence[Condition]) -> dict[str, ModelsByValue]:
    """Return each setting of fairseq that some condition has, if they are on record for all."""
    all_settings = [condition.provenance.model.settings for condition in conditions]
    if not all("optimizer" in settings for settings in all_settings):
        return {}
    found = {}
    for setting in SETTING_WORDS:
        by_value = defaultdict(list)
        for condition, settings in zip(conditions, all_settings, strict=True):
            value = settings.get(setting, UNSET).strip("[]")  # fairseq's lr is a list
            by_value[VALUE_WORDS.get(value, value)].append(condition)
        if by_value.keys() - {UNSET}:
            rarest_first = sorted(by_value, key=lambda value: len(by_value[value]))
            found[setting] = {value: _names(by_value[value], conditions) for value in rarest_first}
    return found


def _shared_settings(settings: Mapping[str, ModelsByValue]) -> list[str]:
    """Return a phrase for each setting that has one value, such as "batches of 32 rows"."""
    phrases = []
    for setting, (value, *others) in settings.items():
        if not others:
            phrase, _ = SETTING_WORDS[setting]
            phrases.append(phrase.format(value))
    return phrases


def _varied_settings(settings: Mapping[str, ModelsByValue]) -> list[str]:
    """Return a sentence for each other setting: "The batch size was 16 (for GRU), and otherwise 32"."""
    sentences = []
    for setting, names in settings.items():
        *rarer, commonest = names
        if rarer:
            _, subject = SETTING_WORDS[setting]
            exceptions = ", ".join(f"{value} (for {names[value]})" for value in rarer)
            sentences.append(f"{subject} was {exceptions}, and otherwise {commonest}.")
    return sentences
