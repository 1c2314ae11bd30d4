"""The embedded engine with the same prompt and headings, but free to write anything on each line."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from reyn.models.embedded import engine, grammar

_ANY_LINE = r'start: / [^\s\x00-\x1f][^\x00-\x1f]*/ "\n"'
_write_reply = engine._write_reply


def _write_freely(*arguments: Any) -> Any:
    try:
        return _write_reply(*arguments)
    except KeyError as error:  # which the grammar makes impossible
        raise ValueError(f"{error} is not one of the choices") from None


@contextmanager
def grammar_off() -> Iterator[None]:
    with (
        patch.object(grammar, "one_of", lambda labels: _ANY_LINE),
        patch.object(grammar, "for_data", lambda schema: [_ANY_LINE]),
        patch.object(engine, "_write_reply", _write_freely),
    ):
        yield
