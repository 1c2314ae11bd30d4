"""Runs the cases on the embedded model, and prints how many got valid first replies and how many were right."""

from __future__ import annotations

import argparse
import sys
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

from no_grammar import grammar_off
from scoring import KINDS, PROJECT, SPLITS, Case, faults, is_valid, load

import reyn
from reyn.models.base import DEFAULT_MODEL

_MOST_VISITS = 3  # ends a review loop that goes wrong


class Outcome(NamedTuple):
    split: str
    kind: str
    grammar: str
    valid: bool
    right: bool


def events_of(case: Case, model: str) -> list[dict[str, Any]]:
    events = []
    with suppress(reyn.WorkflowAbortedError, reyn.WorkflowPausedError):
        for event in reyn.stream(case.skill, case.input, project=PROJECT, model=model, max_phase_visits=_MOST_VISITS):
            events.append(event)
    for wait in events[-1].get("waits", []):
        if wait["reason"] == "provider":  # a score would blame the model's answers for it
            sys.exit(wait["message"])
    return events


def attempt(case: Case, split: str, grammar: str, model: str) -> Outcome:
    with grammar_off() if grammar == "off" else nullcontext():
        events = events_of(case, model)
    valid, found = is_valid(events), faults(case, events)
    verdict = ("WRONG" if found else "right") + ("" if valid else ", INVALID")
    details = "; ".join([*found, str(events[-1].get("output", {}).get("data", ""))])
    print(f"{case.id}, grammar {grammar}, {events[0]['run_id']}: {verdict}: {details}", file=sys.stderr)
    return Outcome(split, case.kind, grammar, valid, not found)


def table(outcomes: list[Outcome], splits: list[str], grammars: list[str]) -> str:
    columns = [(grammar, measure) for grammar in grammars for measure in ("valid", "right")]
    rows = [["Split", "Kind", "Cases", *(f"{measure.title()}, grammar {grammar}" for grammar, measure in columns)]]
    rows.append(["---"] * len(rows[0]))
    groups = [(split, kind) for split in splits for kind in (*KINDS, "all")] + [("all", "all")] * (len(splits) > 1)
    for split, kind in groups:
        group = [each for each in outcomes if split in (each.split, "all") and kind in (each.kind, "all")]
        if cases := len(group) // len(grammars):
            counts = [sum(getattr(each, measure) for each in group if each.grammar == on) for on, measure in columns]
            cells = [f"{count} ({count / cases:.0%})" if kind == "all" else str(count) for count in counts]
            rows.append([split.replace("_", " "), kind, str(cases), *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=SPLITS, help="default: both")
    parser.add_argument("--grammar", choices=("on", "off"), help="default: both")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="kinds, skills or ids of cases")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="an embedded model; default: %(default)s")
    args = parser.parse_args()
    splits, grammars = [args.split] if args.split else list(SPLITS), [args.grammar] if args.grammar else ["on", "off"]
    cases = [
        (case, split)
        for split in splits
        for case in load(split)
        if not args.only or {case.kind, case.skill, case.id} & set(args.only)
    ]
    if not cases:
        parser.error("no case has such a kind, skill or id")
    outcomes = [attempt(case, split, grammar, args.model) for grammar in grammars for case, split in cases]
    print(table(outcomes, splits, grammars))


if __name__ == "__main__":
    main()
