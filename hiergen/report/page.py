"""Put the report's page together. Its wording and layout are in templates/."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from hiergen.papers.paper import papers
from hiergen.report import appendix, published, summary, tables
from hiergen.report.files import ReportFiles
from hiergen.report.folders import FoundRuns
from hiergen.report.markup import TextTable
from hiergen.report.names import listed, status_name, without_paths
from hiergen.report.results import Results
from hiergen.report.sections import section_of
from hiergen.report.studies import Study
from hiergen.report.terms import Glossary, all_terms

# The page opens with each study's first figure unfolded, if it has no more than these.
FEW_STUDIES = 4
FEW_MODELS = 10


def render_report(results: Results) -> dict[str, bytes]:
    """Return the content of each file of the report, by its path."""
    found = results.found
    studies = [study for study in results.studies if not study.subset]
    files = ReportFiles()
    sections = [section_of(study, files, results.by_length) for study in results.studies]
    by_task = defaultdict(list)
    for section in sections:
        by_task[section.study.task].append(section)
    has_several_tasks = len(by_task) > 1
    is_small = len(studies) <= FEW_STUDIES and all(len(s.conditions) <= FEW_MODELS for s in studies)

    variables = {
        "title": listed(folder.resolve().name for folder in found.folders),
        "statuses": Counter(
            "done" if run.scores else status_name(run.status) for run in found.runs
        ),
        "problems": [_without_folders(problem, found) for problem in found.problems],
        "tasks": by_task,
        "is_small": is_small,
        "most_rows": summary.MOST_ROWS,
        "inspections": [(each, files.add_inspection(each)) for each in found.inspections],
        "all_tasks": files.add_tables([tables.all_tasks(studies)] if has_several_tasks else []),
        "papers": {
            paper: saved
            for paper, own in _paper_tables(studies).items()
            if (saved := files.add_tables(own))
        },
        "appendix": files.add_tables(appendix.all_tables(found.runs, studies)),
        "glossary": Glossary(),
        "all_terms": all_terms(),
    }
    files.add_methods([section.methods for section in sections if section.methods])
    files.add_preview()
    files.add_text("index.html", _template().render(variables))
    return files.contents


def _paper_tables(studies: Sequence[Study]) -> dict[str, list[TextTable]]:
    """Return the tables of each paper, by its name. Those that we have no runs for have no rows."""
    return {
        paper.name: [published.claims_table(paper, studies), *published.beside(paper, studies)]
        for paper in papers()
    }


def _without_folders(problem: str, found: FoundRuns) -> str:
    """Call each folder in a message by its own name, since a page is passed on to other people."""
    for folder in found.named:
        if problem.startswith((f"{folder}/", f"{folder}:", f"{folder} ")):
            place, space, cause = problem.removeprefix(str(folder)).partition(" ")
            return f"{folder.resolve().name}{place}{space}{without_paths(cause)}"
    return without_paths(problem)


def _without_title(caption: str, title: str) -> str:
    """Drop the study's title, which a caption needs in a paper but not under the study's heading."""
    rest = caption.removeprefix(f"{title}: ")
    return rest[:1].upper() + rest[1:] if rest != caption else caption


def _with_emphasis(text: str) -> Markup:
    """Show the *starred* words of a docstring in italics, and all else as text."""
    return Markup(re.sub(r"\*([^*\s][^*]*)\*", r"<em>\1</em>", str(escape(text))))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["untitled"] = _without_title
    environment.filters["emphasised"] = _with_emphasis
    environment.filters["without_paths"] = without_paths
    return environment.get_template("page.html.jinja")
