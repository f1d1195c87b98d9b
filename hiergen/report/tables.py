"""The report's tables. Scores are in per cent."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, groupby
from pathlib import Path
from statistics import fmean, median, pstdev

from hiergen.eval.statistics import differences, spread, turning_dose
from hiergen.papers.paper import papers
from hiergen.report.markup import TextTable
from hiergen.report.results import Condition, Study, fixed_options
from hiergen.run.folder import Examples
from hiergen.run.listing import ListedRun, Measure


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
    others = Counter(run.status for run in condition.runs if not run.scores)
    if unlearned := sum(not run.learned for run in scored):
        others["of them under 95% on TEST"] = unlearned
    notes = ", ".join(
        f"{count} {what}"
        for what, count in sorted(others.items(), key=lambda item: "of" not in item[0])
    )
    return f"{len(scored)} ({notes})" if notes else str(len(scored))


def overview(study: Study) -> TextTable:
    measures = list(dict.fromkeys([*study.panels, *map(study.headline, study.gens)]))
    measures += [m for m in study.measures if m[0].startswith("test/") and m[1] == study.overall]
    rows = [
        [c.label, seeds_of(c), *(median_and_range(c.values(m)) for m in measures)]
        for c in study.conditions
    ]
    caption = f"{study.title}: median (range) over seeds, in per cent"
    return TextTable(
        f"{study.task}-{study.recipe}",
        caption,
        ["model", "seeds", *map(measure_name, measures)],
        rows,
    )


def statistics(study: Study) -> TextTable:
    rows = []
    for condition in study.conditions:
        for measure in dict.fromkeys([*study.panels[:1], *map(study.headline, study.gens)]):
            if values := condition.values(measure):
                s, paper = spread(values), condition.published.get(measure)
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
    return TextTable(
        f"{study.task}-{study.recipe}-statistics", caption, header, rows, text_columns=2
    )


def comparisons(study: Study) -> TextTable:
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
    return TextTable(
        f"{study.task}-{study.recipe}-differences", caption, header, rows, text_columns=3
    )


def dose_series(study: Study) -> dict[str, dict[int, Condition]]:
    """For each model that was tried at several doses, its condition at each."""
    series: dict[str, dict[int, Condition]] = defaultdict(dict)
    for condition in study.conditions:
        if study.gens and condition.values(study.headline(study.gens[0])):
            series[condition.label_without("dose")][int(condition.setting.get("dose", 0))] = (
                condition
            )
    return {label: dict(sorted(doses.items())) for label, doses in series.items() if len(doses) > 1}


def doses(study: Study) -> TextTable:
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
    return TextTable(f"{study.task}-{study.recipe}-doses", caption, header, rows, text_columns=2)


def typical_errors(study: Study) -> TextTable:
    """Empty without the run folders: the CSV files hold no sentences."""
    rows = []
    for condition, split in ((c, split) for c in study.conditions for split in study.gens[:1]):
        run = next((run for run in condition.runs if run.scores), None)
        kept = run and Examples.read_if_whole(
            run.folder / "runs" / Path(run.run).name / "result.json"
        )
        wrong = [e for e in kept.examples.get(split, []) if not e["correct"]] if kept else []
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
    return TextTable(
        f"{study.task}-{study.recipe}-errors",
        caption,
        ["model", "category", "source", "gold", "prediction"],
        rows,
        text_columns=5,
    )


def beside_the_papers(studies: Sequence[Study]) -> Iterator[TextTable]:
    """One table for each of the papers' for which the sweeps have a cell."""
    published = (value for paper in papers() for value in paper.published)
    for source, values in groupby(published, lambda value: value["source"]):
        rows, found = [], False
        for value in values:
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
                if c.values(measure) and c.published.get(measure) == value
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
            statistic = value["statistic"].replace("median", "median (range)")
            caption = f"{source}: {statistic} over seeds, in per cent"
            yield TextTable(
                source,
                caption,
                ["task", "model", "measure", "recipe", "seeds", "ours", "published"],
                rows,
                text_columns=4,
            )


def provenance(runs: Sequence[ListedRun]) -> TextTable:
    groups = defaultdict(list)
    for run in runs:
        if run.signature:
            groups[run.signature, run.versions, run.device, run.precision].append(run)
    rows = [
        [*key, str(len(members)), f"{cpu_seconds(members) / 60:.1f}"]
        for key, members in groups.items()
    ]
    header = ["data signature", "versions", "device", "precision", "runs", "CPU minutes"]
    return TextTable(
        "provenance",
        "Data, versions and hardware, grid searches included",
        header,
        rows,
        text_columns=4,
    )


def cpu_seconds(runs: Sequence[ListedRun]) -> float:
    return sum(run.cpu_seconds or 0 for run in runs)


def grid_choices(runs: Sequence[ListedRun]) -> TextTable:
    chosen: dict[tuple[str, ...], None] = {}
    for run in runs:
        if run.grid and run.selected:
            own = (f"{k}={v}" for k, v in fixed_options(run).items() if k in run.options)
            choices = (f"{key}={run.options[key]}" for key in run.grid.split())
            chosen[run.task, ", ".join([run.arch, *own]), ", ".join(choices)] = None
    rows = list(map(list, chosen))
    return TextTable(
        "grid",
        "The settings with the least valid loss on the first seed",
        ["task", "model", "selected"],
        rows,
        text_columns=3,
    )


def unfinished(runs: Sequence[ListedRun]) -> TextTable:
    keys = ("task", "arch", "recipe", "seed", "status", "error")
    rows = [
        [str(getattr(run, key)) for key in keys]
        for run in runs
        if run.status in ("failed", "diverged")
    ]
    return TextTable("unfinished", "Runs that failed or diverged", list(keys), rows, text_columns=6)
