"""The report's tables. Scores are in per cent."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import fmean, median, pstdev

from hiergen.errors import InputError
from hiergen.eval.statistics import differences, spread, turning_dose
from hiergen.report.markup import Table
from hiergen.report.published import is_comparable, published, published_values
from hiergen.report.results import Condition, Measure, Run, Study
from hiergen.run.folder import RunFolder


def percent(share: float) -> str:
    """One decimal, or two where one would turn a few rows into none."""
    return f"{100 * share:.{2 if 0 < share < 0.001 or 0.999 < share < 1 else 1}f}"


def measure_name(measure: Measure) -> str:
    split, metric = measure
    return f"{split.upper() if split in ('test', 'gen') else split} {metric.replace('_', ' ')}"


def median_and_range(values: Sequence[float]) -> str:
    if len(values) < 2:
        return "".join(map(percent, values)) or "–"
    return f"{percent(median(values))} ({percent(min(values))}–{percent(max(values))})"


def seeds_of(condition: Condition) -> str:
    """Every seed that was planned is accounted for."""
    scored = [run for run in condition.runs if run.scores]
    others = Counter(run.facts["status"] for run in condition.runs if not run.scores)
    if unlearned := sum(not run.learned for run in scored):
        others["of them under 95% on TEST"] = unlearned
    notes = ", ".join(
        f"{count} {what}"
        for what, count in sorted(others.items(), key=lambda item: "of" not in item[0])
    )
    return f"{len(scored)} ({notes})" if notes else str(len(scored))


def overview(study: Study) -> Table:
    measures = list(dict.fromkeys([*study.panels, *map(study.headline, study.gens)]))
    measures += [m for m in study.measures if m[0].startswith("test/") and m[1] == study.overall]
    rows = [
        [c.label, seeds_of(c), *(median_and_range(c.values(m)) for m in measures)]
        for c in study.conditions
    ]
    caption = f"{study.title}: median (range) over seeds, in per cent"
    return Table(
        f"{study.task}-{study.recipe}",
        caption,
        ["model", "seeds", *map(measure_name, measures)],
        rows,
    )


def statistics(study: Study) -> Table:
    rows = []
    for condition in study.conditions:
        for measure in dict.fromkeys([*study.panels[:1], *map(study.headline, study.gens)]):
            if values := condition.values(measure):
                s, paper = spread(values), published(study, condition, measure)
                interval = "–".join(map(percent, s.interval or ())) or "–"
                theirs = f"{paper['value']} ({paper['statistic']})" if paper else ""
                numbers = map(percent, (s.median, s.min, s.max, s.mean, s.sigma))
                rows.append(
                    [
                        condition.label,
                        measure_name(measure),
                        str(s.seeds),
                        *numbers,
                        interval,
                        theirs,
                    ]
                )
    header = [
        "model",
        "measure",
        "seeds",
        "median",
        "min",
        "max",
        "mean",
        "σ",
        "95% interval",
        "published",
    ]
    caption = (
        f"{study.title}: statistics over seeds. σ is the population's; "
        "the interval is a bootstrap of the mean"
    )
    return Table(f"{study.task}-{study.recipe}-statistics", caption, header, rows, text_columns=2)


def comparisons(study: Study) -> Table:
    """Pairs that differ in one thing: the architecture, or one option."""
    rows, pairs = [], []
    for first, second in combinations(study.conditions, 2):
        differing = {
            key
            for key in first.setting | second.setting
            if first.setting.get(key) != second.setting.get(key)
        }
        if len(differing) + (first.arch != second.arch) == 1:
            pairs.append((first.label, second.label))
    for measure in map(study.headline, study.gens[:1]):
        for d in differences({c.label: c.values(measure) for c in study.conditions}, pairs):
            rows.append(
                [
                    d.first,
                    d.second,
                    measure_name(measure),
                    f"{100 * d.of_medians:+.1f}",
                    f"{d.p:.4f}",
                    f"{d.corrected:.4f}",
                ]
            )
    caption = (
        f"{study.title}: differences. Two-sided rank-sum permutation test with seeds as the unit, and Holm's "
        "correction over this table. With three seeds a side, p cannot fall below 0.1"
    )
    header = ["first", "second", "measure", "difference of medians", "p", "corrected p"]
    return Table(f"{study.task}-{study.recipe}-differences", caption, header, rows, text_columns=3)


def dose_series(study: Study) -> dict[str, dict[int, Condition]]:
    """For each model that was tried at several doses, its condition at each."""
    series: dict[str, dict[int, Condition]] = defaultdict(dict)
    for condition in study.conditions:
        if study.gens and condition.values(study.headline(study.gens[0])):
            series[condition.label_without("dose")][int(condition.setting.get("dose", 0))] = (
                condition
            )
    return {label: dict(sorted(doses.items())) for label, doses in series.items() if len(doses) > 1}


def doses(study: Study) -> Table:
    rows = []
    for label, series in dose_series(study).items():
        medians = {
            dose: median(c.values(study.headline(study.gens[0]))) for dose, c in series.items()
        }
        turns = (turning_dose(medians, level) for level in (0.5, 0.9))
        tried = "; ".join(f"{dose}: {percent(value)}" for dose, value in medians.items())
        rows.append(
            [label, tried, *("not reached" if dose is None else str(dose) for dose in turns)]
        )
    caption = (
        f"{study.title}: the least dose tried from which on the median hierarchical "
        "share of GEN stays above a level"
    )
    header = ["model", "median at each dose", "turns hierarchical (above 50%)", "above 90%"]
    return Table(f"{study.task}-{study.recipe}-doses", caption, header, rows, text_columns=2)


def typical_errors(study: Study) -> Table:
    """Empty without the run folders: the CSV files hold no sentences."""
    rows = []
    for condition, split in ((c, split) for c in study.conditions for split in study.gens[:1]):
        run = next((run for run in condition.runs if run.scores), None)
        wrong = [e for e in _examples(run, split) if not e["correct"]] if run else []
        if run and wrong:
            shares = [run.scores.get((split, error.get("category", "")), 0) for error in wrong]
            typical = wrong[shares.index(max(shares))]
            rows.append(
                [
                    condition.label,
                    typical.get("category", ""),
                    *(typical[key] for key in ("source", "target", "prediction")),
                ]
            )
    caption = f"{study.title}: from each model's first seed, a GEN error of the commonest kind"
    return Table(
        f"{study.task}-{study.recipe}-errors",
        caption,
        ["model", "category", "source", "gold", "prediction"],
        rows,
        text_columns=5,
    )


def _examples(run: Run, split: str) -> list[dict[str, str]]:
    name = run.facts.get("run", "")
    try:
        result = (
            RunFolder(run.folder / "runs" / name).record("result.json")
            if name and "/" not in name
            else None
        )
    except InputError:
        return []
    return (result or {}).get("examples", {}).get(split, [])


def beside_the_papers(studies: Sequence[Study]) -> Iterator[Table]:
    """One table for each of the papers' for which the sweeps have a cell."""
    for source in dict.fromkeys(value["source"] for value in published_values()):
        rows, found = [], False
        for value in (v for v in published_values() if v["source"] == source):
            measure = value["split"], value["metric"]
            model = value["arch"] + (
                f", positions={value['positions']}" if value["positions"] else ""
            )
            theirs = value["value"] + (
                f" (max={value['max']}, σ={value['sigma']})" if value["max"] else ""
            )
            ours = [
                (s, c)
                for s in studies
                for c in s.conditions
                if c.values(measure) and is_comparable(value, s, c)
            ]
            start, found = [value["task"], model, measure_name(measure)], found or bool(ours)
            for study, condition in ours:
                x = condition.values(measure)
                shown = (
                    median_and_range(x)
                    if value["statistic"] == "median" or len(x) == 1
                    else f"{percent(fmean(x))} (max={percent(max(x))}, σ={100 * pstdev(x):.1f})"
                )
                rows.append([*start, study.recipe, seeds_of(condition), shown, theirs])
            rows += [] if ours else [[*start, "", "0", "not run", theirs]]
        if found:
            caption = f"{source}: {'mean' if 'Wang' in source else 'median (range)'} over seeds, in per cent"
            yield Table(
                source,
                caption,
                ["task", "model", "measure", "recipe", "seeds", "ours", "published"],
                rows,
                text_columns=4,
            )


def provenance(runs: Sequence[Run]) -> Table:
    groups = defaultdict(list)
    for run in runs:
        if run.facts.get("signature"):
            groups[
                tuple(run.facts[key] for key in ("signature", "versions", "device", "precision"))
            ].append(run)
    rows = [
        [*key, str(len(members)), f"{cpu_seconds(members) / 60:.1f}"]
        for key, members in groups.items()
    ]
    header = ["data signature", "versions", "device", "precision", "runs", "CPU minutes"]
    return Table(
        "provenance",
        "Data, versions and hardware, grid searches included",
        header,
        rows,
        text_columns=4,
    )


def cpu_seconds(runs: Sequence[Run]) -> float:
    return sum(float(run.facts.get("cpu_seconds") or 0) for run in runs)


def grid_choices(runs: Sequence[Run]) -> Table:
    chosen = {}
    for run in runs:
        if run.facts.get("grid") and run.facts["selected"].lower() == "true":
            options = json.loads(run.facts["options"])
            model = ", ".join([run.facts["arch"], *(f"{k}={v}" for k, v in run.options.items())])
            chosen[run.facts["task"], model] = ", ".join(
                f"{key}={options[key]}" for key in run.facts["grid"].split()
            )
    rows = [[*key, setting] for key, setting in chosen.items()]
    return Table(
        "grid",
        "The settings with the least valid loss on the first seed",
        ["task", "model", "selected"],
        rows,
        text_columns=3,
    )


def unfinished(runs: Sequence[Run]) -> Table:
    keys = ("task", "arch", "recipe", "seed", "status", "error")
    rows = [
        [run.facts.get(key, "") for key in keys]
        for run in runs
        if run.facts["status"] in ("failed", "diverged")
    ]
    return Table("unfinished", "Runs that failed or diverged", list(keys), rows, text_columns=6)
