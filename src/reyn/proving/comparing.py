"""What differs between what was expected and what came, in few words."""

from __future__ import annotations

import difflib
from collections.abc import Iterator
from itertools import islice

from reyn.jsonio import Json, brief
from reyn.proving.formats import Case

_MOST_LINES = 12


def differences(expected: Json, found: Json, place: str, partial: bool = False) -> list[str]:
    """With `partial`, an object may have more keys than were expected."""
    lines = list(islice(_differences(expected, found, place, partial), _MOST_LINES + 1))
    return lines if len(lines) <= _MOST_LINES else [*lines[:_MOST_LINES], "…"]


def shortfalls(case: Case, data: Json, route: list[str]) -> list[str]:
    lines = [] if case.expected is None else differences(case.expected, data, "data", partial=True)
    return lines + wrong_route(case, route)


def wrong_route(case: Case, route: list[str]) -> list[str]:
    if case.route is None or [name for name in case.route if name != "end"] == route:
        return []
    return [f"route: expected {' -> '.join(case.route)}, found {' -> '.join(route)}"]


def _differences(expected: Json, found: Json, place: str, partial: bool) -> Iterator[str]:
    if isinstance(expected, dict) and isinstance(found, dict):
        for key, value in expected.items():
            if key in found:
                yield from _differences(value, found[key], f"{place}.{key}", partial)
            else:
                yield f"{place}.{key}: expected {brief(value)}, found nothing"
        new = () if partial else (key for key in found if key not in expected)
        yield from (f"{place}.{key}: expected nothing, found {brief(found[key])}" for key in new)
    elif isinstance(expected, list) and isinstance(found, list):
        if len(expected) != len(found):
            yield f"{place}: expected {len(expected)} item(s), found {len(found)}: {brief(found, 160)}"
        else:
            for index, pair in enumerate(zip(expected, found, strict=True)):
                yield from _differences(*pair, f"{place}.{index}", partial)
    elif isinstance(expected, str) and isinstance(found, str) and expected != found and len(expected + found) > 120:
        yield f"{place}:"
        changed = islice(difflib.unified_diff(expected.split("\n"), found.split("\n"), n=0, lineterm=""), 2, None)
        yield from (f"  {line[0]} {line[1:300]}" for line in changed if not line.startswith("@@"))
    elif expected != found or isinstance(expected, bool) != isinstance(found, bool):
        yield f"{place}: expected {brief(expected)}, found {brief(found)}"
