"""Whether an architecture, the options of training and a setup go together. This needs no torch."""

from hiergen.architectures import Architecture
from hiergen.errors import require_choice
from hiergen.options.training import MODEL_OPTIONS, TrainOptions
from hiergen.papers.paper import Paper, papers


def paper_of(recipe: str, setup: str) -> Paper | None:
    """Return the paper whose recipe has this name for this setup, or None for the `fast` recipe."""
    fitting = {paper.recipe_name: paper for paper in papers() if setup in paper.setups}
    require_choice("recipe", recipe, ["fast", *fitting])
    return fitting.get(recipe)


def require_fit(options: TrainOptions, arch: Architecture, setup: str) -> None:
    """Refuse options, an architecture and a setup that do not go together."""
    arch.task_for(setup)
    paper_of(options.recipe, setup)
    options.require_fit(arch)
    for name in MODEL_OPTIONS:
        value = getattr(options, name)
        choices = arch.options.get(name)
        if value is not None and choices:
            require_choice(name, value, choices)
