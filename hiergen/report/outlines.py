"""Find a task's outline: in the results, or else in the task itself if it is built in."""

from collections.abc import Sequence

from hiergen.errors import InputError
from hiergen.grammars.catalog import built_in_tasks
from hiergen.options.data import DataOptions
from hiergen.preprocess.kinds import under_options
from hiergen.preprocess.outline import Outline
from hiergen.results.listed import ListedRun

OPTIONS_THAT_SHOW = ("variant", "setup", "range", "kinds", "depth")


def outline_of(runs: Sequence[ListedRun]) -> Outline | None:
    """Return the outline of the task of these runs, as the first of them that can tell had it.

    A user's task is never imported here, since its module is code.
    """
    for run in runs:
        if run.outline:
            return run.outline
    provenance = runs[0].provenance
    task = next((task for task in built_in_tasks() if task.name == runs[0].task), None)
    if task is None or not provenance.task.built_in:
        return None
    options = {name: provenance.data.options.get(name) for name in OPTIONS_THAT_SHOW}
    try:
        return under_options(task, DataOptions.of(options)).outline()
    except InputError:  # the results name a variant or a setup that this release lacks
        return None
