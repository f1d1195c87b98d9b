"""The hash of a task's rules, which changes when the task would give other data or scores.

Rules are code, so they are hashed by what they do: each function is called on a fixed sample. A
built-in task may thus be rewritten and keep its hash. For a user's task, the code counts too.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from hiergen.errors import InputError
from hiergen.files import fingerprint
from hiergen.grammars.catalog import AnyTask
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.task import name_of

Call = tuple[Any, ...]  # a function of the task's, followed by its arguments


def rules_hash(
    task: AnyTask, grammars: Iterable[Grammar], calls: Iterable[Call], with_code: bool
) -> str:
    """Hash the task's fields, its grammars, and what each of the calls returns.

    With `with_code`, a function in a field counts by its source, and otherwise by its name.
    """
    results = []
    with suppress(InputError):  # a grammar that gives no sample can still parse
        for function, *arguments in calls:
            results.append(_result_of(function, arguments))
    definition = _given_fields(task)
    definition.pop("description", None)
    definition.pop("foil", None)  # it counts by its calls, in the one setup that uses it
    definition["origin"] = task.origin.code
    definition["grammar"] = [grammar.hash for grammar in grammars]
    return fingerprint(_as_json([definition, results], with_code))


def _result_of(function: Callable[..., Any], arguments: list[Any]) -> object:
    """Return what the function returns, or the name of the exception that it raises."""
    try:
        result = function(*arguments)
        return list(result) if isinstance(result, Iterator) else result
    except Exception as error:  # it is reported where the real rows meet it
        return type(error).__name__


def _given_fields(task: AnyTask) -> dict[str, Any]:
    """Return the fields that are not at their default, so that a new field changes no hash."""
    given = {}
    for field in fields(task):
        value = getattr(task, field.name)
        is_empty = not value and not isinstance(value, int)  # so [] is the same as a default of ()
        if value != field.default and not is_empty:
            given[field.name] = value
    return given


def _as_json(value: Any, with_code: bool) -> object:
    """Convert any value to one that JSON can hold, and that is the same in every process."""
    if value is None or isinstance(value, (str, int, float)):  # nearly all are words
        return value
    if is_dataclass(value) and not isinstance(value, type):
        value = vars(value)
    if isinstance(value, Mapping | Set):
        items = value.items() if isinstance(value, Mapping) else value
        return sorted(repr(_as_json(item, with_code)) for item in items)
    if isinstance(value, list | tuple | range):
        return [_as_json(item, with_code) for item in value]
    if isinstance(value, Path):
        return value.name
    if with_code:
        with suppress(OSError, TypeError):  # a function typed at a prompt has no source
            return inspect.getsource(value)
    return name_of(value)
