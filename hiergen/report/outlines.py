"""Find a task's outline: in a result, or else in the task itself if it is built in."""

import json
from functools import cache

from hiergen.errors import InputError
from hiergen.grammars.catalog import built_in_tasks
from hiergen.options.data import DataOptions
from hiergen.preprocess.kinds import under_options
from hiergen.preprocess.outline import Outline
from hiergen.results.listed import ListedRun

OPTIONS_THAT_SHOW = ("variant", "setup", "range", "kinds", "depth")


def find_outline(run: ListedRun) -> Outline | None:
    """Return the outline of a run's task. A user's task is never imported, since it is code."""
    if run.outline or not run.provenance.task.built_in:
        return run.outline
    options = {name: run.provenance.data.options.get(name) for name in OPTIONS_THAT_SHOW}
    return _built_in_outline(run.task, json.dumps(options))


@cache
def _built_in_outline(name: str, options_as_json: str) -> Outline | None:
    task = next((task for task in built_in_tasks() if task.name == name), None)
    if task is None:
        return None
    try:
        return under_options(task, DataOptions.of(json.loads(options_as_json))).outline()
    except InputError:  # the results name a variant or a setup that this release lacks
        return None
