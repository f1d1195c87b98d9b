"""The words that the page explains, each where it first appears."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple


class Term(NamedTuple):
    """A word, a pattern that finds it in a text, and what it means."""

    word: str
    pattern: str
    meaning: str


TERMS = [
    Term("target", r"\btarget\b", "The right rule, which gives the correct output."),
    Term(
        "rival", r"\brival\b", "A wrong rule that gives the same outputs on all the training data."
    ),
    Term(
        "diagnostic",
        r"\bdiagnostic\b",
        "A further wrong rule, listed so that a model which follows it can be recognised.",
    ),
    Term(
        "seed",
        r"\bseeds?\b",
        "One run of a model, from its own random start. Seeds of one model may learn different rules.",
    ),
    Term(
        "learned",
        r"\blearn(ed)?\b",
        "A seed has learned the task if it is right on 95% of TEST. Only such seeds enter medians "
        "and tests.",
    ),
    Term("TEST", r"\bTEST\b|\blearned\b", "New examples like those of training."),
    Term(
        "GEN",
        r"\bGEN\b",
        "Examples of a kind that training holds out: sentences on which the rules part, or the "
        "larger strings of a formal language. A name such as GEN-51-100 gives their sizes.",
    ),
    Term(
        "GEN-controlled",
        r"GEN-controlled",
        "Held-out sentences that were chosen so that shortcuts to the right answer fail on them.",
    ),
    Term("GEN-deep", r"GEN-deep", "Held-out sentences that nest deeper than any in training."),
    Term(
        "follows",
        r"\bfollows?\b|\bverdict\b",
        "The verdict on a seed: this rule accounts for 90% of its held-out outputs. The target "
        "counts only if the outputs also exclude every other rule that was tried.",
    ),
    Term(
        "surface rule",
        r"\bsurface rule",
        "A rule that needs no tree, but only the string of words. hiergen searches among thousands.",
    ),
    Term(
        "matches",
        r"\bmatches\b",
        "90% of a seed's outputs on that split agree with one of the task's listed rules. This is "
        "less than a verdict, since a surface rule might explain them as well. Results that an "
        "earlier release scored have no verdict.",
    ),
    Term(
        "mixes", r"\bmixes\b", "It takes two of the listed rules to cover 90% of a seed's outputs."
    ),
    Term(
        "whole outputs",
        r"\bwhole\b|exact match",
        "An output is wholly right, or an exact match, if every word is. To count for a rule, it "
        "needs only the part that tells the rules apart.",
    ),
    Term("other", r"\bGEN\S* other\b", "The outputs that agree with none of the listed rules."),
    Term(
        "recipe",
        r"\brecipe\b",
        "How the models were trained. The recipe “paper” is that of a published study, and “fast” "
        "is hiergen's own. A recipe can change which rule a model learns.",
    ),
    Term("dose", r"\bdose\b", "A number of training rows on which the rules part."),
    Term("mix", r"\bmix [\w/-]+=", "The shares that some kinds of row were given in training."),
    Term(
        "by decoding, choice or acceptability",
        r"\bby (decoding|choice|acceptability)\b",
        "How a model was asked. It wrote an output; or it chose the likeliest of the rules' "
        "outputs, after the source or, by acceptability, without it.",
    ),
    Term("4-shot", r"\d-shot\b", "The prompt had so many solved examples."),
    Term(
        "log odds",
        r"\blog odds\b",
        "How much likelier a model finds one output than another, as a natural logarithm (in nats). "
        "At 0 it has no preference.",
    ),
    Term("σ", r"σ", "The standard deviation over seeds."),
    Term(
        "signature", r"\bsignature\b", "Scores with one signature are of the same rows and rules."
    ),
]


@dataclass
class Glossary:
    """Remembers which terms the page has explained so far."""

    explained: set[Term] = field(default_factory=set)

    def unexplained(self, texts: Iterable[str]) -> list[Term]:
        """Return the terms in these texts that a reader has not met yet."""
        text = "\n".join(texts)
        return [
            each for each in TERMS if each not in self.explained and re.search(each.pattern, text)
        ]

    def explain(self, texts: Iterable[str]) -> list[Term]:
        """Return the same, and count them as explained. This is for text that is never folded away."""
        terms = self.unexplained(texts)
        self.explained.update(terms)
        return terms
