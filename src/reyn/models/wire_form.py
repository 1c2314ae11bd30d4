"""Bringing a value back from the form in which a narrow dialect has it written.

A property left out travels as null, and a free-form value as JSON in a string. Where null or a string could
also be meant as itself, they are *tagged* instead, as {"$omit": true} and {"$json": "..."}.

Each undo leaves alone a value that is not in this form: that reply ignored the translation.
"""

from __future__ import annotations

from collections.abc import Callable

from reyn.jsonio import Json, parse

Undo = Callable[[Json], Json]

OMIT, TEXT = "$omit", "$json"


def undo_fields(undos: dict[str, Undo], blanks: dict[str, Json]) -> Undo:
    def undo(value: Json) -> Json:
        if not isinstance(value, dict):
            return value
        return {
            name: undos[name](field) if name in undos else field
            for name, field in value.items()
            if name not in blanks or field != blanks[name]
        }

    return undo


def undo_each(undo: Undo) -> Undo:
    return lambda value: [undo(item) for item in value] if isinstance(value, list) else value


def undo_text(value: Json) -> Json:
    return _decode(value) if isinstance(value, str) and value.lstrip().startswith(("{", "[")) else value


def undo_tags(value: Json) -> Json:
    if isinstance(value, list):
        return [undo_tags(item) for item in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and isinstance(value.get(TEXT), str):
        return _decode(value[TEXT])
    return {name: undo_tags(field) for name, field in value.items() if field != {OMIT: True}}


def _decode(text: str) -> Json:
    try:
        return parse(text)
    except ValueError as error:
        raise ValueError(f"a value written as JSON text is not valid JSON: {error}") from None
