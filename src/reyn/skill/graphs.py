"""Questions about a directed graph, for skills and for plans of skills."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

Graph = Mapping[str, Sequence[str]]


def reachable(graph: Graph, starts: Iterable[str]) -> set[str]:
    seen, pending = set(), list(starts)
    while pending:
        if (name := pending.pop()) not in seen:
            seen.add(name)
            pending += graph.get(name, ())
    return seen


def leading_to(graph: Graph, goals: Iterable[str]) -> set[str]:
    backwards: dict[str, list[str]] = {}
    for name, targets in graph.items():
        for target in targets:
            backwards.setdefault(target, []).append(name)
    return reachable(backwards, goals)


def find_cycle(graph: Graph) -> list[str] | None:
    """One cycle, with its first name repeated at the end."""
    import graphlib

    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))  # graphlib reads the targets as predecessors
    return None
