"""Patching, as in CausalGym (Arora et al. 2024): where does a swapped word change the decision?

One layer's vectors at one site are taken from the pass over the swapped sentence, and put into the
pass over the base. The effect is how far that moves the log odds from the base's next word toward the
swapped sentence's.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from statistics import fmean

import numpy as np
import torch

from hiergen.errors import InputError
from hiergen.inside.analysis import LEAST_ROWS, Analysis, Subject, interval, nats
from hiergen.inside.choices import Chooser, hidden_rule_warnings
from hiergen.inside.figures import Grid, draw_grids
from hiergen.inside.swaps import Swap, swaps_by_rule
from hiergen.models.internals import Internals, Layer, Line, Patch, Span
from hiergen.models.model import Model
from hiergen.progress import Progress
from hiergen.report.names import listed
from hiergen.results.inspection import Cells, Inspection

OTHER_WORDS = "other words"
# The sites that are no words of the source, with the fields of a `Line` that say where they lie.
PARTS = {
    "marker": "marker",
    "end of source": "end",
    "output so far": "written",
    "decision": "decision",
}
LEAST_EFFECT = 1.0  # in nats, of a swap that is said to move the decision
LEAD = 2  # so many times the effect of any other rule's swap


@dataclass
class Effects:
    """What the swaps of one rule's word do. Each list has an entry for each pair that it concerns."""

    whole: list[float] = field(default_factory=list)  # of the swap itself, with no patching
    patched: dict[tuple[Layer, str], list[float]] = field(default_factory=lambda: defaultdict(list))
    misaligned: int = 0  # the pairs whose two sentences differ in their number of tokens


def patching(subject: Subject) -> Analysis:
    """Patch each layer at each site, for the swaps of each rule's word."""
    corpus = subject.corpus
    chooser = Chooser(corpus.parser, subject.model.seen_words)
    parsed = [chooser.read(row) for row in corpus.rows if row.transformed]
    sentences = [each for each in parsed if each and each.positions and each.reading.decisive]
    if not sentences:
        raise InputError("has no row on which the rules choose different words", corpus.file)
    found = swaps_by_rule(chooser, sentences, partial(_can_take, subject.model))
    swaps = {rule: of_rule for rule, of_rule in found.items() if of_rule}
    if not swaps:
        raise InputError(
            f"{corpus.grammar.name} has no word to swap: none that the model knows can take the "
            "place of a word that a rule chooses, and change that rule's output"
        )

    effects = {
        rule: measure(subject.internals, of_rule, subject.progress, rule)
        for rule, of_rule in swaps.items()
    }
    sites = _site_order([swap for of_rule in swaps.values() for swap in of_rule], effects)
    layers = subject.internals.layers
    record = Inspection(
        split=subject.split,
        n=len({swap.base.source for of_rule in swaps.values() for swap in of_rule}),
        findings=_findings(swaps, effects, layers, sites),
        caption="The effect of patching each layer at each site, in nats",
        table=_table(effects, layers, sites),
    )
    grids = [_grid(rule, of_rule, layers, sites) for rule, of_rule in effects.items()]
    warnings = hidden_rule_warnings([sentence.reading for sentence in sentences])
    warnings += _warnings(found, effects, len(corpus.rows))
    return Analysis(record, draw_grids(grids, shared_scale="effect (nats)"), warnings)


def _can_take(model: Model, swap: Swap) -> bool:
    """Whether the model can read both rows, and write what either would go on with."""
    try:
        for row in (swap.base, swap.swapped):
            model.check(row, swap.outputs_after(row))
    except InputError:
        return False
    return True


def measure(internals: Internals, swaps: Sequence[Swap], progress: Progress, rule: str) -> Effects:
    """Return the effects of these swaps of one rule's word."""
    bases = [internals.line(swap.base, *swap.outputs_after(swap.base)) for swap in swaps]
    donors = [internals.line(swap.swapped, *swap.outputs_after(swap.swapped)) for swap in swaps]
    effects = Effects()
    for batch in internals.batches(bases):
        progress(f"patching {rule}'s word", len(effects.whole), len(swaps))
        base_lines = [bases[number] for number in batch]
        donor_lines = [donors[number] for number in batch]
        before = internals.log_odds(base_lines)
        effects.whole += (before - internals.log_odds(donor_lines)).tolist()
        vectors = internals.vectors(donor_lines)
        places = _places([swaps[number] for number in batch], base_lines, donor_lines)
        for (stack, site), of_site in places.items():
            lines, positions, donor_positions = torch.tensor(of_site, device=internals.device).T
            for layer in internals.layers:
                if layer.stack == stack:
                    patch = Patch(layer, lines, positions, vectors[layer][lines, donor_positions])
                    moved = before - internals.log_odds(base_lines, patch)
                    effects.patched[layer, site] += moved[lines.unique().cpu()].tolist()
    lengths = [(len(base.fed), len(donor.fed)) for base, donor in zip(bases, donors, strict=True)]
    effects.misaligned = sum(of_base != of_donor for of_base, of_donor in lengths)
    return effects


def _sites(swap: Swap, line: Line) -> list[tuple[str, Span]]:
    """Name the parts of a line. Several words may share the name OTHER_WORDS."""
    sites = [(role, line.words[index]) for role, index in swap.roles.items()]
    for index, span in enumerate(line.words):
        if index not in swap.roles.values():
            sites.append((OTHER_WORDS, span))
    return sites + [(site, getattr(line, part)) for site, part in PARTS.items()]


def _places(
    swaps: Sequence[Swap], bases: Sequence[Line], donors: Sequence[Line]
) -> dict[tuple[str, str], list[tuple[int, int, int]]]:
    """For each stack and site, list the line, the base's position and the donor's of each token.

    Where the two have different numbers of tokens, their last tokens are matched.
    """
    places = defaultdict(list)
    for number, (swap, base, donor) in enumerate(zip(swaps, bases, donors, strict=True)):
        spans = zip(_sites(swap, base), _sites(swap, donor), strict=True)
        for (site, span), (_, donor_span) in spans:
            matched = zip(reversed(span.positions), reversed(donor_span.positions), strict=False)
            for position, donor_position in matched:
                places[span.stack, site].append((number, position, donor_position))
    return places


def _site_order(swaps: Sequence[Swap], effects: Mapping[str, Effects]) -> list[str]:
    """List the sites that were patched: the named words as they tend to stand, and then the rest."""
    positions = defaultdict(list)
    for swap in swaps:
        for role, position in swap.roles.items():
            positions[role].append(position)
    roles = sorted(positions, key=lambda role: fmean(positions[role]))
    patched = [site for of_rule in effects.values() for _, site in of_rule.patched]
    return [site for site in (*roles, OTHER_WORDS, *PARTS) if site in patched]


def _table(
    effects: Mapping[str, Effects], layers: Sequence[Layer], sites: Sequence[str]
) -> list[Cells]:
    return [
        {
            "changed": rule,
            "stack": layer.stack,
            "layer": layer.number,
            "site": site,
            "effect": fmean(of_rule.patched[layer, site]),
            "n": len(of_rule.patched[layer, site]),
            "whole_effect": fmean(of_rule.whole),
        }
        for rule, of_rule in effects.items()
        for layer in layers
        for site in sites
        if (layer, site) in of_rule.patched
    ]


def _grid(rule: str, effects: Effects, layers: Sequence[Layer], sites: Sequence[str]) -> Grid:
    means = {(layer.name, site): fmean(each) for (layer, site), each in effects.patched.items()}
    title = f"{rule}'s word swapped"
    return Grid(title, [layer.name for layer in layers], sites, means)


def _findings(
    swaps: Mapping[str, Sequence[Swap]],
    effects: Mapping[str, Effects],
    layers: Sequence[Layer],
    sites: Sequence[str],
) -> list[str]:
    """Say whose word moves the decision, and where. Each rule's swap is the others' baseline."""
    sizes = [
        f"by {nats(fmean(of_rule.whole))} nats for {rule} ({len(of_rule.whole):,} pairs)"
        for rule, of_rule in effects.items()
    ]
    measured = f"Swapping the word that a rule chooses moves the decision {listed(sizes)}."
    if any(len(of_rule.whole) < LEAST_ROWS for of_rule in effects.values()):
        return [measured, f"With fewer than {LEAST_ROWS} pairs, nothing is concluded."]
    if not all(swap.is_at_the_choice for of_rule in swaps.values() for swap in of_rule):
        return [
            measured,
            "But a swap changes the output only after the rules have parted, so the figure shows "
            "how the word is carried into the output, and not which rule chose it.",
        ]

    intervals = {rule: interval(np.array(of_rule.whole)) for rule, of_rule in effects.items()}
    leader = max(intervals, key=lambda rule: intervals[rule][0])
    lowest, _ = intervals.pop(leader)
    if lowest < LEAST_EFFECT:
        return [measured, "The decision is not shown to move with any rule's word."]
    where = _where(leader, effects[leader], layers, sites)
    if not intervals:
        return [measured, "There is no other rule's word to compare that with.", where]
    if any(lowest < LEAD * highest for _, highest in intervals.values()):
        return [measured, "No rule's word clearly outweighs the others.", where]
    return [measured, f"So the decision goes with {leader}'s word.", where]


def _where(rule: str, effects: Effects, layers: Sequence[Layer], sites: Sequence[str]) -> str:
    """Name the sites and layers at which a patch does at least half of what the swap does."""
    half = fmean(effects.whole) / 2
    places = []
    for site in sites:
        patched = [layer for layer in layers if (layer, site) in effects.patched]
        strong = [layer for layer in patched if fmean(effects.patched[layer, site]) >= half]
        if strong:
            places.append(f'"{site}" ({_layer_list(strong)})')
    if not places:
        return f"No single patch gives half of the effect of {rule}'s word."
    return f"A patch gives half or more of the effect of {rule}'s word at {listed(places)}."


def _layer_list(layers: Sequence[Layer]) -> str:
    """Write some layers of one stack as "encoder layers 0 to 2, 4"."""
    runs = []
    # Along a run of neighbours, a layer's number less its index in the list stays the same.
    for _, run in groupby(enumerate(layers), key=lambda item: item[1].number - item[0]):
        numbers = [layer.number for _, layer in run]
        runs.append(f"{numbers[0]} to {numbers[-1]}" if len(numbers) > 1 else str(numbers[0]))
    noun = "layers" if len(layers) > 1 else "layer"
    return f"{layers[0].stack} {noun} {', '.join(runs)}"


def _warnings(
    swaps: Mapping[str, Sequence[Swap]], effects: Mapping[str, Effects], rows: int
) -> list[str]:
    warnings = []
    for rule, of_rule in swaps.items():
        if len(of_rule) < rows:
            warnings.append(
                f"{rows - len(of_rule):,} of {rows:,} rows give no pair for {rule}. A pair needs "
                "a row on which the rules part, and a swap that changes the output there"
            )
    misaligned = sum(of_rule.misaligned for of_rule in effects.values())
    if misaligned:
        warnings.append(
            f"in {misaligned:,} pairs the two sentences have different numbers of tokens, so "
            "their words are matched from the last token back, and later positions shift"
        )
    return warnings
