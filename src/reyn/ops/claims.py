"""Keeps a confined program from putting a link in a path that another op of its run has judged, and not yet used."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import NamedTuple
from weakref import WeakValueDictionary

from msgspec.structs import force_setattr, replace

from reyn.ops.context import Context
from reyn.skill.files import is_within


class Claim(NamedTuple):
    uses: Sequence[str] | None = None  # None is any path
    writes: Sequence[str] = ()  # folders in which it can make links

    def is_at_risk_from(self, other: Claim) -> bool:
        # A program cannot replace what is mounted for it, so many can share one folder.
        return any(
            self.uses is None or any(path != top and is_within(path, top) for path in self.uses) for top in other.writes
        )


class _Held(dict[asyncio.Event, Claim]):
    """Each claim in force, by the event of its end."""


_by_workspace: WeakValueDictionary[str, _Held] = WeakValueDictionary()


@asynccontextmanager
async def claimed(context: Context, claim: Claim) -> AsyncIterator[Context]:
    """Gives the context with its deadline moved, since the wait does not count."""
    held, began = _by_workspace.setdefault(context.zones.workspace, _Held()), time.monotonic()
    while ends := [end for end, other in held.items() if claim.is_at_risk_from(other) or other.is_at_risk_from(claim)]:
        await ends[0].wait()
    held[end := asyncio.Event()] = claim
    context = replace(context, deadline=context.deadline + time.monotonic() - began)
    try:
        yield context
    finally:
        force_setattr(context, "deadline", 0.0)  # stops a cancelled op's thread, which would hold up the exit
        del held[end]
        end.set()
