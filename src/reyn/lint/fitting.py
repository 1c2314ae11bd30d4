"""Why a value of some shape cannot pass a schema. A value that might pass has no misfit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from reyn.errors import suggest
from reyn.jsonio import brief
from reyn.lint.shape import Shape, described
from reyn.skill import inputs
from reyn.skill.document import Path
from reyn.skill.model import Skill, Step


class Misfit(NamedTuple):
    path: Path
    reason: str
    cure: str
    writer: Step | None  # the step that put the value there
    is_missing: bool = False

    def under(self, place: str) -> str:
        return f"`{'.'.join(map(str, (place, *self.path)))}` {self.reason}"


def misfits(have: Shape, want: Shape, admits_written: bool = False) -> list[Misfit]:
    """With `admits_written`, a closed schema has room for what steps wrote, as after a preprocessor."""
    # Each pair is compared once, which ends the walk where schemas refer to themselves.
    compared: dict[tuple[int, ...], tuple[Shape, Shape]] = {}
    pending: list[tuple[Shape, Shape, Path, Step | None]] = [(have, want, (), None)]
    found: list[Misfit] = []
    for value, schema, path, outer_writer in pending:
        is_plain = not value.written and not value.each
        pair = (id(value.schema if is_plain else value), id(schema.schema))
        if pair in compared or (is_plain and value.schema in (True, schema.schema) and value.root is schema.root):
            continue
        compared[pair] = value, schema  # kept, so that no id is used again
        writer = value.writer or outer_writer
        if clash := _clash(value, schema):
            found.append(Misfit(path, clash, "change the value, or the schema", writer))
            continue
        if value.may_be("object"):
            found += _keys(value, schema, path, writer, admits_written)
        for facet in schema.facets:
            for key, held in facet.get("properties", {}).items():
                if key in value.fields:
                    pending.append((value.fields[key], Shape(held, schema.root), (*path, key), writer))
            if isinstance(items := facet.get("items"), dict) and "prefixItems" not in facet:
                pending.append((value.item, Shape(items, schema.root), (*path, 0), writer))
    return found


def _clash(have: Shape, want: Shape) -> str | None:
    if want.types and not any(map(have.may_be, want.types)):
        return f"is {have.noun}, where {want.noun} is wanted"
    if have.values and want.values and not any(value in want.values for value in have.values):
        return f"is {' or '.join(map(brief, have.values[:5]))}, which is not among {brief(want.values)}"
    return None


def _keys(have: Shape, want: Shape, path: Path, writer: Step | None, admits_written: bool) -> Iterator[Misfit]:
    spare = have.fields.keys() - want.fields.keys()
    for key in want.required if have.is_listed else ():
        if key not in have.fields:
            cure = _cure_for_missing(key, spare)
            yield Misfit((*path, key), "is required, and nothing produces it", cure, writer, is_missing=True)
    for facet in () if admits_written else want.facets:
        if facet.get("additionalProperties") is False and "patternProperties" not in facet:
            for key in {*have.required, *have.written} - facet.get("properties", {}).keys():
                cure = suggest(key, facet.get("properties", {}), "add it to the schema's `properties`, or leave it out")
                yield Misfit((*path, key), "is a key that the schema forbids", cure, have.fields[key].writer or writer)


def _cure_for_missing(key: str, spare: set[str]) -> str:
    plain = f"supply `{key}`, or take it out of `required`"
    hint = suggest(key, spare, plain)
    return hint if hint == plain else f"one of two names is misspelt: {hint}"


def refusal(given: Shape, skill: Skill) -> str | None:
    """Why `inputs.from_value` would refuse every value of this shape."""
    accepted = {name: described(schema) for name, schema in skill.entry.arrivals.items()}
    if inputs.MESSAGE in accepted and given.may_be("string"):
        return None
    if given.fields.keys() == {"type", "data"}:
        names = given.fields["type"].values
        if not names or len(names) > 1:
            return None
        if isinstance(name := names[0], str) and name in accepted:
            given, accepted = given.fields["data"], {name: accepted[name]}
        elif isinstance(name, str) and not any(given.fields.keys() & each.fields for each in accepted.values()):
            return f"its type is `{name}`"
    reasons = []
    for name, wanted in accepted.items():
        if not (found := misfits(given, wanted)):
            return None
        reasons.append(f"as `{name}`, {found[0].under('data')}")
    return "; ".join(reasons)
