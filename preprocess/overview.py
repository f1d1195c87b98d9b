"""List the tasks, and show one with examples."""

from random import Random
from typing import TYPE_CHECKING, Any

from hiergen.grammars.catalog import TaskLike, load_task, task_names
from hiergen.grammars.derivations import Derivations
from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL, TRANSDUCE, Language
from hiergen.grammars.reading import Reading, call, words_from
from hiergen.grammars.sampler import Sampler
from hiergen.grammars.task import Task, name_of
from hiergen.preprocess.dataset import grammar_for
from hiergen.preprocess.formal_splits import row_for
from hiergen.preprocess.generate import checked_task
from hiergen.preprocess.options import DataOptions
from hiergen.preprocess.rows import markers_of

if TYPE_CHECKING:
    import pandas as pd

DRAWS, EXAMPLES = 3_000, 2


def task_list() -> list[dict[str, str]]:
    return [
        {
            "name": task.name,
            "kind": "sentences" if isinstance(task, Task) else "language",
            "description": task.description.partition("\n")[0],
        }
        for task in map(load_task, task_names())
    ]


def tasks() -> "pd.DataFrame":
    """The name, kind and description of each built-in or installed task."""
    import pandas as pd

    return pd.DataFrame(task_list())


def show(task: TaskLike, **options: Any) -> dict[str, Any]:
    """A task's rules, with examples on which they agree and differ: `hiergen show --json`."""
    settings = DataOptions.of(options)
    loaded = checked_task(task, settings)
    grammar = grammar_for(loaded, settings)
    about = {
        "task": loaded.name,
        "description": loaded.description,
        "grammar": str(grammar.productions[0].file),
    }
    rng = Random(1)
    if isinstance(loaded, Language):
        return about | _show_language(loaded, Derivations(grammar, loaded.counted), rng)
    sampler, found = Sampler(grammar, loaded.max_depth), {"agree": {}, "differ": {}}  # type: ignore[var-annotated]
    for reading in (Reading(loaded, sampler.sample(rng)) for _ in range(DRAWS)):
        if not reading.held_out or (reading.decisive and reading.meets(loaded.narrow)):
            examples = found["differ" if reading.held_out else "agree"]
            if len(examples) < EXAMPLES:
                examples[reading.tree.text] = {
                    name_of(r): " ".join(reading.output(r)) for r in loaded._rules
                }
    return about | {
        "markers": markers_of(loaded),
        "target": name_of(loaded.target),
        "rivals": [name_of(rule) for rule in loaded.rivals],
        "diagnostics": [name_of(d.rule) for d in loaded._probed_diagnostics],
        "holdout": name_of(loaded.holdout) if loaded.holdout else "some rival disagrees",
        "probe": name_of(loaded.probe),
        "variants": list(loaded.variants),
        "examples": {
            kind: [{"source": s, "outputs": o} for s, o in rows.items()]
            for kind, rows in found.items()
        },
    }


def _show_language(language: Language, derivations: Derivations, rng: Random) -> dict[str, Any]:
    sizes = [tuple(n + at for at in range(len(language.counted))) for n in range(3, 30)]
    size = next(
        (s for s in sizes if derivations.count(s)), (language.sizes[0],) * len(language.counted)
    )
    string = words_from(language.spell, derivations.tree(size, derivations.count(size) // 3))
    string = tuple(call(language.vary, string, rng)) if language.vary else string
    offered = {CLASSIFY: True, NEXT_SYMBOL: language.next_symbols, TRANSDUCE: language.cut}
    rows = {
        setup: row_for(language, setup, string) for setup, possible in offered.items() if possible
    }
    return {
        "alphabet": list(language.alphabet),
        "setup": language.setup,
        "range": "{}-{}".format(*language.sizes),
        "gen_ranges": [f"{low}-{high}" for low, high in language.gen_sizes],
        "examples": {
            s: [{"source": " ".join(r.source), "outputs": {"target": " ".join(r.target)}}]
            for s, r in rows.items()
        },
    }
