"""Find the architecture that a run names. One of ours is found without the seconds that torch takes."""

import sys

from hiergen.architectures import BUILT_IN, OUR_PREFIX, Architecture, unknown_architecture
from hiergen.options.training import TrainOptions


def named_architecture(name: str, options: TrainOptions) -> Architecture:
    """Return the architecture of this name, which may be in the plugin folder that the options name."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    may_have_plugins = options.user_dir or options.fairseq_args or "fairseq" in sys.modules
    if name.startswith(OUR_PREFIX) and not may_have_plugins:
        raise unknown_architecture(name, registered=BUILT_IN, declared=BUILT_IN)
    from hiergen.fairseq_plugins.training.job import load_architecture

    return load_architecture(name, options)
