"""What a command returns, and how it reaches the terminal."""

import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

log = logging.getLogger(__name__)

Payload = dict[str, Any]  # the object that --json prints, or a part of it


@dataclass(frozen=True)
class Outcome:
    """What a command found, the function that shows it to a person, and whether it succeeded."""

    payload: Payload
    display: Callable[[Payload], None]
    ok: bool = True


def print_outcome(outcome: Outcome, as_json: bool) -> None:
    """Print the payload on standard output, and then log the warnings that it holds."""
    if as_json:
        print(json.dumps(outcome.payload, indent=2))
    else:
        outcome.display(outcome.payload)
    for error in outcome.payload.get("audit_errors", []):
        from hiergen.preprocess.manifest import FAILS_AUDIT

        log.warning("%s", FAILS_AUDIT.format(error))
    for key in ("audit_warnings", "warnings"):
        for warning in outcome.payload.get(key, []):
            log.warning("%s", warning)


CommandFunction = Callable[..., Outcome]
