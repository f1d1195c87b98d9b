"""A study's methods paragraph, from its provenance, with the works that it should cite."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hiergen import files
from hiergen.options.fields import Values
from hiergen.options.training import OPTION_OF_SETTING
from hiergen.provenance import OUTSIDE, DataStage
from hiergen.report import latex
from hiergen.report.names import listed, model_name, option_name, split_name
from hiergen.report.results import BYSTANDERS
from hiergen.report.studies import Condition, Study
from hiergen.results.listing import ListedRun, shown

SETTINGS = {  # of fairseq, as the provenance has them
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
class Reference:
    key: str
    authors: str  # as a text names them, with the year
    keywords: frozenset[str]
    entry: str


Piece = str | list[Reference]


@cache
def references() -> dict[str, Reference]:
    found, text = {}, files.read_text(Path(__file__).with_name("references.bib"))
    for entry in re.findall(r"^@.*?^}", text, re.M | re.S):
        key, fields = re.findall(r"{(\w+),", entry)[0], dict(re.findall(r"(\w+) = {(.*)}", entry))
        names = [name.partition(",")[0].strip("{}") for name in fields["author"].split(" and ")]
        authors = f"{names[0]} et al." if names[2:] else listed(names)
        found[key] = Reference(
            key,
            ", ".join(filter(None, [authors, fields.get("year")])),
            frozenset(fields.get("keywords", "").split(", ")),
            re.sub(r",\n  keywords = .*", "", entry),
        )
    return found


def _about(words: Iterable[str]) -> list[Reference]:
    wanted = set(filter(None, words))
    return [reference for reference in references().values() if reference.keywords & wanted]


@dataclass(frozen=True)
class Methods:
    pieces: list[Piece]

    @property
    def cited(self) -> list[Reference]:
        return [each for piece in self.pieces if isinstance(piece, list) for each in piece]

    def _joined(self, text: Callable[[str], str], cite: Callable[[list[Reference]], str]) -> str:
        parts = (text(p) if isinstance(p, str) else cite(p) for p in self.pieces if p)
        return re.sub(r" ([.,;]( |$))", r"\1", " ".join(parts))

    def text(self) -> str:
        return self._joined(str, lambda works: f"({'; '.join(work.authors for work in works)})")

    def latex(self) -> str:
        body = self._joined(
            lambda text: latex.escaped(text, breakable=True),
            lambda works: rf"\cite{{{','.join(work.key for work in works)}}}",
        )
        return f"\\begin{{sloppypar}}\n{body}\n\\end{{sloppypar}}\n"


def _options(options: Values) -> list[str]:
    return [option_name(key, value) for key, value in options.items()]


def _in_brackets(details: Sequence[str]) -> str:
    return f" ({', '.join(details)})" if details else ""


def _version(runs: Sequence[ListedRun], program: str) -> str:
    found = {v for run in runs for v in re.findall(rf"\b{program}=(\S+)", run.versions)} - {"None"}
    return f" {listed(sorted(found))}" if found else ""


def _origin(condition: Condition) -> str:
    data, sizes = condition.provenance.data, defaultdict[str, set[int]](set)
    for run in condition.scored:
        sizes["train"].update(filter(None, [run.train_rows]))
        for (split, metric), value in run.scores.items():
            if metric == "n" and value and "/" not in split:
                sizes[split].add(int(value))
    rows = [
        f"{listed((f'{n:,}' for n in sorted(counts)), 'or')} of {split_name(split)}"
        for split, counts in sizes.items()
        if counts
    ]
    made = "read from a file" if data.seed is None else f"generated with seed {data.seed}"
    made = "imported" if data.imported else made if data.text else "not recorded"
    return f"was {made}" + (f"; the rows used were {listed(rows)}" if rows else "")


def _data(study: Study) -> Iterator[str]:
    users = defaultdict(list)
    for condition in (condition for condition in study.conditions if condition.scored):
        users[_origin(condition)].append(condition)
    said: set[str] = set()
    for at, (origin, conditions) in enumerate(sorted(users.items(), key=lambda x: -len(x[1]))):
        whose = f" for {listed(c.in_prose for c in conditions)}" if at else ""
        signatures: dict[str, None] = {}
        for run in (
            run for c in conditions for run in c.scored if run.signature not in {"", *said}
        ):
            own = {
                k: v for k, v in run.provenance.data.options.items() if k not in ("seed", "size")
            }
            signatures[run.signature + _in_brackets(_options(own))] = None
        said.update(run.signature for condition in conditions for run in condition.scored)
        yield f"The data{whose} {origin}."
        if signatures:
            several = len(signatures) > 1
            yield f"Its signature{'s are' if several else ' is'} {listed(signatures)}."


def _seeds(runs: Iterable[ListedRun]) -> str:
    seeds = sorted({run.seed for run in runs if run.status != "missing"})
    in_a_row = len(seeds) > 2 and seeds == [*range(seeds[0], seeds[-1] + 1)]
    text = f"{seeds[0]} to {seeds[-1]}" if in_a_row else listed(map(str, seeds))
    return f"seed{'s' * (len(seeds) > 1)} {text}"


def _shared(conditions: Sequence[Condition]) -> Values:
    """The options, of the model and of how it was asked, that they all have."""
    first, *rest = (c.provenance.replace(data=DataStage()).options for c in conditions)
    return {k: v for k, v in first.items() if all(other.get(k) == v for other in rest)}


def _described(family: Sequence[Condition], shared: Values, with_seeds: bool) -> str:
    """A model, with what its name leaves unsaid."""
    first, run = family[0], family[0].scored[0]
    head, *details = Condition({}, first.runs, first.titles, first.names).words
    if run.arch not in first.titles or run.arch in first.names:
        details += model_name(run.arch)
    details += [run.arch.removeprefix("hf:")] * (run.arch.startswith("hf:") and "/" in run.arch)
    details += _options({k: v for k, v in _shared(family).items() if k not in shared})
    if sizes := sorted({c.scored[0].parameters or 0 for c in family} - {0}):
        details.append(f"{' to '.join(f'{n:,}' for n in sorted({sizes[0], sizes[-1]}))} parameters")
    details += ["; ".join(dict.fromkeys(_seeds(c.runs) for c in family))] * with_seeds
    return head + _in_brackets([*dict.fromkeys(details)])


def _has_settings(conditions: Sequence[Condition]) -> bool:
    """Format 1 did not keep them."""
    return all(
        c.is_a_training and c.provenance.model and c.provenance.model.settings for c in conditions
    )


def _models(conditions: Sequence[Condition]) -> Iterator[Piece]:
    families, varied = defaultdict(list), defaultdict[str, dict[str, None]](dict)
    for condition in conditions:
        families[tuple(condition.titles)].append(condition)
        for key in dict.fromkeys(key for other in conditions for key in other.setting):
            varied[key.replace("_", " ")][shown(condition.setting.get(key)) or "default"] = None
    shared, seeds = _shared(conditions), {_seeds(condition.runs) for condition in conditions}
    cited: list[Reference] = []
    for at, family in enumerate(families.values()):
        joint = "" if not at else "and " if at == len(families) - 1 else ", "
        yield joint + _described(family, shared, with_seeds=len(seeds) > 1)
        words = family[0].arch.split("_") if family[0].arch.startswith("hg_") else []
        yield (works := [work for work in _about(words) if work not in cited])
        cited += works
    told = [
        *BYSTANDERS,
        *(OPTION_OF_SETTING.get(key) for key in SETTINGS if _has_settings(conditions)),
    ]
    common = [*(seeds if len(seeds) == 1 else ())]
    common += _options({key: value for key, value in shared.items() if key not in told})
    yield f", with {listed(common)}." if common else "."
    if axes := [
        f"{key} ({'; '.join(values)})" for key, values in varied.items() if len(values) > 1
    ]:
        yield f"The conditions differ in {listed(axes)}."


def _settings(conditions: Sequence[Condition]) -> Iterator[str]:
    known = [(c, c.provenance.model.settings) for c in conditions if c.provenance.model]
    for key, phrase in SETTINGS.items() if _has_settings(conditions) else ():
        users = defaultdict(list)
        for condition, settings in known:
            value = (settings or {}).get(key, "").strip("[]")
            users[OPTIMISERS.get(value, value)].append(condition.in_prose)
        usual, *others = sorted(users, key=lambda value: -len(users[value]))
        exceptions = "; ".join(f"{value or 'not'} for {listed(users[value])}" for value in others)
        if usual:
            yield phrase.format(usual) + f" ({exceptions})" * bool(others)
        else:
            yield from (f"{phrase.format(value)} for {listed(users[value])}" for value in others)


def _training(study: Study, conditions: Sequence[Condition]) -> Iterator[Piece]:
    runs = [run for condition in conditions for run in condition.scored]
    yield "We trained"
    yield from _models(conditions)
    yield f"Training used fairseq{_version(runs, 'fairseq')} and PyTorch{_version(runs, 'torch')}"
    yield [references()["paszke2019pytorch"]]
    versions = listed(
        sorted({str(r.provenance.model.recipe_version) for r in runs if r.provenance.model})
    )
    settings = list(_settings(conditions))
    yield f", under hiergen's {study.recipe} recipe (version {versions})" + (
        f": {listed(settings)}." if settings else "."
    )
    if searched := sorted({key for run in runs for key in run.grid.split()}):
        yield f"A grid search on the first seed chose {listed(searched)} by the loss on valid."


def methods(study: Study) -> Methods:
    task, scored = study.runs[0].provenance.task, [c for c in study.conditions if c.scored]
    pieces: list[Piece] = [
        f"We used hiergen{_version(study.runs, 'hiergen')}",
        [references()["hiergen"]],
        f"with the task {study.task}",
        _about([study.task] * task.built_in),
        ".",
        *_data(study),
    ]
    if trained := [condition for condition in scored if condition.is_a_training]:
        pieces += _training(study, trained)
    if asked := [c for c in scored if c.provenance.asking]:
        pieces += ["With no further training, we evaluated", *_models(asked)]
    if outside := [
        condition.in_prose for condition in scored if condition.runs[0].recipe == OUTSIDE
    ]:
        pieces.append(f"The predictions of {listed(outside)} were made outside hiergen.")
    if study.differences:
        pieces.append(
            "Differences are tested by a two-sided rank-sum permutation test with the seed as the "
            "unit, under Holm's correction."
        )
    return Methods(pieces)
