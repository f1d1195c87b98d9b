"""The options of `inspect`. It also takes those of `evaluate` for prompts and for the machine."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from hiergen.errors import InputError
from hiergen.options.evaluation import (
    CHOICE,
    LOADING,
    NAMING,
    PROMPTING,
    RESPONDING,
    EvaluationOptions,
)
from hiergen.options.fields import Options, option

INSPECTING = "inspecting"
SHARED_GROUPS = (PROMPTING, RESPONDING, LOADING, NAMING)  # of the options of `evaluate`


@dataclass(frozen=True, kw_only=True)
class InspectionOptions(Options):
    """What decides which analysis is made, and on which rows."""

    by: Literal["patching", "heads", "probe"] = option(
        "patching", "The analysis: patching, heads or probe.", INSPECTING
    )
    split: str = option("gen", "The split whose rows are inspected.", INSPECTING)
    limit: int = option(200, "Take only the split's first N rows.", INSPECTING, ge=1)


def split_options(options: Mapping[str, Any]) -> tuple[InspectionOptions, EvaluationOptions]:
    """Sort the options of `inspect` into its own, and those that say how the model is asked."""
    own = InspectionOptions.declared()
    inspecting = {name: value for name, value in options.items() if name in own}
    asking = {name: value for name, value in options.items() if name not in own}
    EvaluationOptions.of(asking).require_groups(SHARED_GROUPS, "is for evaluate")
    if asking.get("max_new_tokens") is not None:
        raise InputError("--max-new-tokens is for evaluate")
    return InspectionOptions.of(inspecting), EvaluationOptions.of(asking | {"by": CHOICE})
