"""Rewrite the docs' tables and figures from experiments/results/: `make results`.

In a page, whatever stands between `<!-- results: KIND PATTERN -->` and `<!-- end -->` is replaced.
PATTERN names folders of results.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median

from claims import PETTY_AND_FRANK, WANG, Claim

from hiergen import files
from hiergen.report import figures, tables
from hiergen.report.markup import Table
from hiergen.report.published import NEUTRAL
from hiergen.report.results import Condition, Run, Study, read_sweeps, studies_of

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"(<!-- results: (\S+) (\S+) -->\n).*?(<!-- end -->)", re.S)


def runs_in(pattern: str) -> list[Run]:
    return read_sweeps(
        [f for name in pattern.split(",") for f in sorted(ROOT.glob(f"experiments/results/{name}"))]
    )


def condition_for(studies: Sequence[Study], recipe: str, task: str, model: str) -> Condition | None:
    for study in (s for s in studies if (s.task, s.recipe) == (task, recipe)):
        for condition in study.conditions:
            options = condition.runs[0].options
            # The thesis searched over rate and width, so any value of them is its experiment.
            ignored = NEUTRAL | ({"lr", "width"} if study.overall == "accuracy" else set())
            own = [f"{key}={value}" for key, value in options.items() if key not in ignored]
            if ", ".join([condition.arch, *own]) == model and any(
                run.scores for run in condition.runs
            ):
                return condition
    return None


def verdict_row(claim: Claim, studies: Sequence[Study]) -> list[str]:
    """The paper's own recipe decides, where it has been run for every cell."""
    found = {
        r: [condition_for(studies, r, *cell) for cell in claim.cells] for r in ("paper", "fast")
    }
    recipe = max(found, key=lambda r: sum(map(bool, found[r])))
    conditions = [condition for condition in found[recipe] if condition]
    if not conditions:
        return [claim.text, "", "", "", "not tested", ""]
    statistic = fmean if claim.measure[1] == "accuracy" else median
    scores = [statistic(condition.values(claim.measure)) for condition in conditions]
    if len(conditions) < len(claim.cells):
        verdict = f"not tested: {len(conditions)} of {len(claim.cells)} cells are run"
    elif claim.holds(scores) or claim.in_direction(scores):
        verdict = "holds" if claim.holds(scores) else "holds in direction"
    else:
        verdict = (
            "does not hold"
            if recipe == "paper"
            else "not tested: fast differs, which settles nothing"
        )
    seeds = sorted({len(condition.values(claim.measure)) for condition in conditions})
    minutes = tables.cpu_seconds([run for condition in conditions for run in condition.runs]) / 60
    counted = "–".join(map(str, dict.fromkeys([seeds[0], seeds[-1]])))
    return [claim.text, tables.median_and_range(scores), recipe, counted, verdict, f"{minutes:.0f}"]


def pieces(kind: str, pattern: str, page: Path) -> Iterator[str]:
    runs = runs_in(pattern)
    studies = studies_of(runs)
    if kind == "claims":
        header = ["claim", "ours", "recipe", "seeds", "verdict", "CPU minutes"]
        rows = [
            verdict_row(claim, studies)
            for claim in (WANG if "wang" in pattern else PETTY_AND_FRANK)
        ]
        yield Table(
            "", "Ours is in per cent: the median (range) over the claim's cells", header, rows, 5
        ).markdown()
    elif kind == "papers":
        for table in tables.beside_the_papers(studies):
            yield replace(
                table, rows=[row for row in table.rows if "not run" not in row]
            ).markdown()
    for study in studies if kind in ("figures", "headline") else []:
        for plot in list(figures.plots(study))[: 1 if kind == "headline" else None]:
            file = ROOT / "docs/figures" / f"{pattern.split(',')[0].strip('*')}-{plot.name}.png"
            with files.whole_file(file) as scratch:
                plot.figure.savefig(scratch, format="png", dpi=100)
            yield f"![{plot.caption}]({file.relative_to(page.parent)})\n"
        if kind == "headline":
            return
    for study in studies if kind in ("figures", "tables") else []:
        yield from (
            table.markdown()
            for table in (tables.overview(study), tables.doses(study))
            if table.rows
        )
    if kind in ("figures", "tables"):
        done = [run for run in runs if run.facts["status"] in ("done", "diverged")]
        yield (
            f"{len(done)} of {len(runs)} runs are done, "
            f"in {tables.cpu_seconds(done) / 60:.0f} CPU minutes.\n"
        )


def updated(page: Path) -> str:
    with figures.style():
        return BLOCK.sub(
            lambda m: m[1] + "\n".join(pieces(m[2], m[3], page)) + m[4], files.read_text(page)
        )


if __name__ == "__main__":
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))):
        files.write_text(page, updated(page))
