"""Hydra's `compose`, remembered. It is two thirds of a tiny run, and the suite makes hundreds.

Commands in a process of their own use the real one, and test_fairseq_flags.py holds the two equal.
"""

from copy import deepcopy
from functools import cache

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf


@cache
def defaults(name, groups):
    return hydra.compose(name, overrides=list(groups))


@cache
def parsed(override):
    return OverridesParser.create().parse_override(override)


def compose(name, overrides):
    settings = [text for text in overrides if "." in parsed(text).key_or_group]
    config = deepcopy(defaults(name, tuple(text for text in overrides if text not in settings)))
    for setting in map(parsed, settings):
        OmegaConf.update(config, setting.key_or_group, setting.value())
    return config
