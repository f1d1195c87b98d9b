"""The command that checks the installation."""

import hiergen
from hiergen.cli.display.doctor import print_diagnosis
from hiergen.cli.outcome import Outcome


def doctor() -> Outcome:
    """Say what is installed, what hardware is used, and what is wrong.

    Example: hiergen doctor
    """
    diagnosis = hiergen.doctor()
    return Outcome(diagnosis, print_diagnosis, ok=diagnosis["ok"])
