"""Findings with any number of releases, copied from a few real ones."""

import itertools


def judged(findings):
    missed = {each.key: each.missed for each in findings.verdicts() if each.missed}
    return findings.model_copy(update={"missed": missed})


def crowded(findings, releases, thresholds, *, text=None, letter=""):
    """`text` is every title, recipient and purpose. Names are filled with `letter` to their limit."""
    stated = dict.fromkeys(("recipient", "purpose"), text)
    wanted, found = ({place.kind: {} for place, _ in findings.releases()} for _ in range(2))
    for number, (place, finding) in zip(range(releases), itertools.cycle(findings.releases())):
        name = f"r{number}{letter * 64}"[:64]
        wanted[place.kind][name] = findings.plan.wanted(place).model_copy(update=stated)
        found[place.kind][name] = finding
    keys = {**stated, **wanted, "title": text, "curator": text, "thresholds": thresholds}
    return judged(findings.model_copy(update={**found, "plan": findings.plan.model_copy(update=keys)}))
