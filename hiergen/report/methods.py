"""A study's methods paragraph. The facts come from its provenance, the wording from methods.txt.jinja."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from hiergen.options.data import SETUP_SENTENCES
from hiergen.options.fields import Values
from hiergen.options.training import OPTION_OF_SETTING
from hiergen.provenance import OUTSIDE, DataStage
from hiergen.report import latex, references
from hiergen.report.clauses import names_in_prose
from hiergen.report.conditions import Condition
from hiergen.report.names import (
    count_range,
    listed,
    model_name,
    option_name,
    split_name,
    subset_of,
    with_details,
)
from hiergen.report.references import Reference
from hiergen.report.results import MINOR_OPTIONS
from hiergen.report.studies import Study
from hiergen.results.listed import ListedRun, option_text

# The settings of fairseq that the paragraph gives, as the provenance names them.
SETTING_PHRASES = {
    "optimizer": "the optimiser {}",
    "lr": "learning rate {}",
    "warmup_updates": "{} warm-up updates",
    "weight_decay": "weight decay {}",
    "batch_size": "batches of {}",
    "max_update": "at most {} updates",
    "max_epoch": "at most {} epochs",
    "stop_accuracy": "stopping at a valid accuracy of {}",
    "stop_patience": "stopping after {} validations without a gain",
}
OPTIMISERS = {"hg_adamw": "AdamW", "hg_sgd": "SGD"}


@dataclass(frozen=True)
class DataFacts:
    """Where the data of some models came from."""

    models: str
    origin: str
    sizes: Sequence[str]
    signatures: Sequence[str]


@dataclass(frozen=True)
class ModelFacts:
    """A model with its details, and the works for it that no earlier model has cited."""

    description: str
    works: list[Reference]


@dataclass(frozen=True)
class TrainingFacts:
    """How the models were trained."""

    recipe_versions: list[str]
    settings: list[str]
    searched: list[str]  # the options that a grid search chose


@dataclass(frozen=True)
class GroupFacts:
    """The models that were trained, or else those that were only evaluated."""

    models: list[ModelFacts]
    shared: list[str]  # the seeds and options that all of them have
    varied: list[str]  # each option in which they differ, with its values
    training: TrainingFacts | None = None


@dataclass(frozen=True)
class Methods:
    """A methods paragraph, and the works that it cites."""

    facts: Mapping[str, Any]  # the variables of the template
    cited: list[Reference]

    def text(self) -> str:
        """Return the paragraph as plain text."""
        return self._render(_as_text)

    def latex(self) -> str:
        """Return the paragraph as LaTeX."""
        return f"\\begin{{sloppypar}}\n{self._render(_as_latex)}\n\\end{{sloppypar}}\n"

    def _render(self, write_value: Callable[[Any], str]) -> str:
        rendered = _template(write_value).render(self.facts)
        one_line = " ".join(rendered.split())
        return re.sub(r" (?=[.,;]( |$))", "", one_line)


@cache
def _template(write_value: Callable[[Any], str]) -> jinja2.Template:
    """Return the template, with this function to write the value of each {{ }}."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        finalize=write_value,
    )
    environment.filters["listed"] = listed
    return environment.get_template("methods.txt.jinja")


def _as_text(value: str | list[Reference]) -> str:
    if isinstance(value, str):
        return value
    return f"({'; '.join(work.in_text for work in value)})" if value else ""


def _as_latex(value: str | list[Reference]) -> str:
    if isinstance(value, str):
        return latex.escape(value)
    return rf"\cite{{{','.join(work.key for work in value)}}}" if value else ""


def methods(study: Study) -> Methods:
    """Return the methods paragraph of a study."""
    conditions = study.scored_conditions
    trained = [condition for condition in conditions if condition.is_a_training]
    evaluated = [condition for condition in conditions if condition.provenance.asking]
    outside = [condition for condition in conditions if condition.runs[0].recipe == OUTSIDE]
    groups = []
    if trained:
        groups.append(replace(_group_facts(trained), training=_training_facts(trained)))
    if evaluated:
        groups.append(_group_facts(evaluated))

    is_built_in = study.runs[0].provenance.task.built_in
    task_works = references.of_task(study.task) if is_built_in else []
    hiergen_works = [references.references()["hiergen"]]
    pytorch_works = [references.references()["paszke2019pytorch"]] if trained else []
    model_works = [work for group in groups for model in group.models for work in model.works]
    facts = {
        "task": study.task,
        "is_of_pairs": study.is_of_pairs,
        "has_sentences_alone": any(
            each.provenance.options.get("setup") == SETUP_SENTENCES for each in trained
        ),
        "maskings": _maskings(evaluated),
        "recipe": study.recipe,
        "versions": {
            "hiergen": _versions(study.runs, "hiergen"),
            "fairseq": _versions(_scored_runs(trained), "fairseq"),
            "torch": _versions(_scored_runs(trained), "torch"),
        },
        "hiergen_works": hiergen_works,
        "task_works": task_works,
        "pytorch_works": pytorch_works,
        "datasets": _data_facts(conditions),
        "groups": groups,
        "outside": [condition.in_prose for condition in outside],
        "has_tests": bool(study.differences),
    }
    return Methods(facts, cited=hiergen_works + task_works + model_works + pytorch_works)


def _maskings(conditions: Iterable[Condition]) -> list[str]:
    """Return the ways in which any masked models among these conditions were scored."""
    return sorted(
        {condition.provenance.options.get("masking", "") for condition in conditions} - {""}
    )


def _scored_runs(conditions: Iterable[Condition]) -> list[ListedRun]:
    return [run for condition in conditions for run in condition.scored]


def _versions(runs: Iterable[ListedRun], program: str) -> str:
    """Return the versions of a program that made these runs, or "" if none was recorded."""
    versions = {run.versions.get(program) or "" for run in runs} - {""}
    return listed(sorted(versions)) if versions else ""


def _option_phrases(options: Values, left_out: Container[str | None]) -> list[str]:
    return [option_name(name, value) for name, value in options.items() if name not in left_out]


def _data_facts(conditions: Sequence[Condition]) -> list[DataFacts]:
    """Describe each kind of data that the conditions used, the commonest first."""
    groups = defaultdict(list)
    for condition in conditions:
        groups[_origin(condition.provenance.data), _sizes(condition)].append(condition)

    facts = []
    mentioned: set[str] = set()  # the signatures of the earlier groups
    for origin, sizes in sorted(groups, key=lambda key: len(groups[key]), reverse=True):
        group = groups[origin, sizes]
        runs = [
            run for run in _scored_runs(group) if run.signature and run.signature not in mentioned
        ]
        signatures = list(dict.fromkeys(map(_signature_with_options, runs)))
        mentioned |= {run.signature for run in runs}
        facts.append(DataFacts(names_in_prose(group), origin, sizes, signatures))
    return facts


def _origin(data: DataStage) -> str:
    """Return the words that complete "The data was"."""
    if data.imported:
        return "imported"
    if not data.text:
        return "not recorded"
    if data.seed is None:
        return "read from a file"
    return f"generated with seed {data.seed}"


def _sizes(condition: Condition) -> tuple[str, ...]:
    """Return the rows of each split, as in "1,000 of TEST"."""
    counts: dict[str, set[int]] = defaultdict(set)
    counts["train"] = {run.train_rows for run in condition.scored if run.train_rows}
    for run in condition.scored:
        for (split, metric), value in run.scores.items():
            if metric == "n" and value > 0 and not subset_of(split):
                counts[split].add(int(value))
    sizes = []
    for split in counts:
        if counts[split]:
            numbers = listed((f"{count:,}" for count in sorted(counts[split])), "or")
            sizes.append(f"{numbers} of {split_name(split)}")
    return tuple(sizes)


def _signature_with_options(run: ListedRun) -> str:
    # The paragraph has given the seed and the sizes already.
    options = _option_phrases(run.provenance.data.options, left_out=("seed", "size"))
    return with_details(run.signature, options)


def _seeds(condition: Condition) -> str:
    """Return "seed 1", "seeds 1 and 3" or "seeds 1 to 10"."""
    seeds = sorted({run.seed for run in condition.runs if run.status != "missing"})
    if len(seeds) == 1:
        return f"seed {seeds[0]}"
    if len(seeds) > 2 and seeds == list(range(seeds[0], seeds[-1] + 1)):
        return f"seeds {seeds[0]} to {seeds[-1]}"
    return f"seeds {listed(map(str, seeds))}"


def _shared_options(conditions: Sequence[Condition]) -> Values:
    """Return the options, of the model and of how it was asked, that all these conditions have."""
    without_data = [condition.provenance.replace(data=DataStage()) for condition in conditions]
    first, *others = [provenance.options for provenance in without_data]
    shared = {}
    for name, value in first.items():
        if all(other.get(name) == value for other in others):
            shared[name] = value
    return shared


def _group_facts(conditions: Sequence[Condition]) -> GroupFacts:
    """Describe the models of these conditions, with what they share and what they differ in."""
    shared_options = _shared_options(conditions)
    have_same_seeds = len({_seeds(condition) for condition in conditions}) == 1
    by_model = defaultdict(list)
    for condition in conditions:
        by_model[tuple(condition.titles)].append(condition)

    models = []
    cited: list[Reference] = []
    for variants in by_model.values():
        description = _describe_model(variants, shared_options, with_seeds=not have_same_seeds)
        works = [work for work in references.of_architecture(variants[0].arch) if work not in cited]
        models.append(ModelFacts(description, works))
        cited += works

    left_out: list[str | None] = list(MINOR_OPTIONS)
    if _have_settings(conditions):  # the sentence on training then gives these
        left_out += [OPTION_OF_SETTING.get(setting) for setting in SETTING_PHRASES]
    shared = _option_phrases(shared_options, left_out)
    if have_same_seeds:
        shared.insert(0, _seeds(conditions[0]))
    return GroupFacts(models, shared, _varied_options(conditions))


def _describe_model(variants: Sequence[Condition], shared_options: Values, with_seeds: bool) -> str:
    """Return the name of the model that these conditions have, with what the name leaves unsaid."""
    model = replace(variants[0], setting={})
    name, *details = model.name_parts
    if model.arch not in model.titles or model.arch in model.names:  # the name is the user's
        details += model_name(model.arch)
    if model.arch.startswith("hf:") and "/" in model.arch:
        details.append(model.arch.removeprefix("hf:"))
    details += _commits(variants)
    details += _option_phrases(_shared_options(variants), left_out=shared_options)
    first_runs = [variant.scored[0] for variant in variants]
    parameters = [run.parameters for run in first_runs if run.parameters]
    if parameters:
        details.append(f"{count_range(parameters)} parameters")
    if with_seeds:
        details.append("; ".join(dict.fromkeys(map(_seeds, variants))))
    return with_details(name, list(dict.fromkeys(details)))


def _commits(variants: Sequence[Condition]) -> list[str]:
    """Give the commit of each revision of a model from the hub, by which it can be asked for again."""
    phrases = []
    for variant in variants:
        model = variant.provenance.model
        revision = variant.setting.get("revision")
        if model.commit and revision not in (None, model.commit):
            phrases.append(f"{revision} at commit {model.commit}")
        elif model.commit:
            phrases.append(f"commit {model.commit}")
    return phrases


def _varied_options(conditions: Sequence[Condition]) -> list[str]:
    """Return each option in which the conditions differ, as in "dose (default; 50)"."""
    varied = []
    for option in dict.fromkeys(name for condition in conditions for name in condition.setting):
        values = [
            option_text(condition.setting.get(option)) or "default" for condition in conditions
        ]
        if len(set(values)) > 1:
            varied.append(f"{option.replace('_', ' ')} ({'; '.join(dict.fromkeys(values))})")
    return varied


def _fairseq_settings(condition: Condition) -> Values:
    """Return the settings with which a condition was trained, if they are on record."""
    settings = condition.provenance.model.settings
    if condition.is_a_training and "optimizer" in settings:
        return settings
    return {}


def _have_settings(conditions: Sequence[Condition]) -> bool:
    return all(_fairseq_settings(condition) for condition in conditions)


def _training_facts(conditions: Sequence[Condition]) -> TrainingFacts:
    runs = _scored_runs(conditions)
    versions = {str(run.provenance.model.recipe_version) for run in runs}
    searched = {option for run in runs for option in run.grid.split()}
    settings = []
    if _have_settings(conditions):
        for setting in SETTING_PHRASES:
            settings += _setting_phrases(setting, conditions)
    return TrainingFacts(sorted(versions), settings, sorted(searched))


def _setting_phrases(setting: str, conditions: Sequence[Condition]) -> list[str]:
    """Give a setting's commonest value with its exceptions, as in "batches of 32 (16 for GRU)".

    If most conditions do without the setting, there is a phrase for each value that the others have.
    """
    by_value = defaultdict(list)  # "" is for the conditions that do without it
    for condition in conditions:
        value = _fairseq_settings(condition).get(setting, "").strip("[]")  # fairseq's lr is a list
        by_value[OPTIMISERS.get(value, value)].append(condition)
    commonest, *others = sorted(by_value, key=lambda value: len(by_value[value]), reverse=True)

    phrase = SETTING_PHRASES[setting]
    if not commonest:
        return [f"{phrase.format(value)} for {names_in_prose(by_value[value])}" for value in others]
    if not others:
        return [phrase.format(commonest)]
    exceptions = [f"{value or 'not'} for {names_in_prose(by_value[value])}" for value in others]
    return [f"{phrase.format(commonest)} ({'; '.join(exceptions)})"]
