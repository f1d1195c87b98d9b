"""The words that the page explains, each where it first appears."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from hiergen import files
from hiergen.eval.contest import FITS
from hiergen.results.summary import LEARNED


class Term(NamedTuple):
    """A word, what it means, and a pattern that finds it in a text."""

    word: str
    meaning: str
    pattern: str = ""


@cache
def all_terms() -> list[Term]:
    """Return the terms of templates/terms.toml."""
    entries = tomllib.loads(files.read_text(Path(__file__).parent / "templates/terms.toml"))
    thresholds = {"learned": f"{LEARNED:.0%}", "fits": f"{FITS:.0%}"}
    return [
        Term(word, entry["meaning"].format(**thresholds), entry.get("pattern", rf"\b{word}\b"))
        for word, entry in entries.items()
    ]


@dataclass
class Glossary:
    """Remembers which terms the page has explained so far."""

    explained: set[Term] = field(default_factory=set)

    def unexplained(self, texts: Iterable[str]) -> list[Term]:
        """Return the terms in these texts that a reader has not met yet."""
        text = "\n".join(texts)
        return [
            each
            for each in all_terms()
            if each not in self.explained and re.search(each.pattern, text)
        ]

    def explain(self, texts: Iterable[str]) -> list[Term]:
        """Return the same, and count them as explained. This is for text that is never folded away."""
        terms = self.unexplained(texts)
        self.explained.update(terms)
        return terms
