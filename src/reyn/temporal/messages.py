"""What clients, workflows and activities send each other. Each payload is compressed JSON."""

from __future__ import annotations

import hashlib
import zlib
from functools import lru_cache
from typing import TypeVar
from weakref import WeakKeyDictionary

import msgspec
from msgspec import Struct, field

from reyn import jsonio
from reyn.errors import ReynError, StoreError, Wait
from reyn.journal.records import RunSummary, Spend
from reyn.jsonio import Json, JsonObject
from reyn.kernel.calls import Call
from reyn.kernel.seam import Cursor
from reyn.runtime.options import Options
from reyn.runtime.waits import Decision
from reyn.skill import loader
from reyn.skill.files import Files
from reyn.skill.model import Skill

T = TypeVar("T")

# The first byte of every payload.
FORMAT = 1
# Temporal refuses 2 MiB.
PAYLOAD_BYTES = 2_000_000

RUN, PART = "reyn.run", "reyn.part"
ADMIT, PERFORM, RECORD = "reyn.admit", "reyn.perform", "reyn.record"
RESUME, PAUSED = "resume", "paused"
# The memo's keys: the run's summary, and when its batch began, which tells two batches of one id apart.
SUMMARY, BATCH = "reyn", "reyn.batch"
# Marks in a workflow's log, which are no events of the run: it has reported to its parent, or heard from a child.
REPORTED, HEARD = "_reported", "_heard"


class FatalError(ReynError):
    """Aborts the whole run. No `on_error` may take it, or the result would depend on the host."""


class Source(Struct, frozen=True):
    """The files of a skill and of those that its steps name."""

    top: str
    files: dict[str, str]

    @staticmethod
    def of(skill: Skill) -> Source:
        return Source(next(iter(skill.family)), skill.texts)

    def load(self) -> Skill:
        return _loaded(jsonio.encode(self))


@lru_cache(maxsize=64)
def _loaded(encoded: bytes) -> Skill:
    source = msgspec.json.decode(encoded, type=Source)
    return loader.load(Files(source.files), source.top)


_digests: WeakKeyDictionary[Skill, str] = WeakKeyDictionary()


def digest_of(skill: Skill) -> str:
    if skill not in _digests:
        _digests[skill] = hashlib.sha256(msgspec.json.encode(Source.of(skill), order="sorted")).hexdigest()
    return _digests[skill]


class Terms(Struct):
    """What a job works under. A resume renews them."""

    options: Options
    # By the whole run, as far as this workflow knows.
    spent: Spend = field(default_factory=Spend)
    # The top-level visit's phase, and when it began.
    visit: tuple[str, float] = ("", 0)
    # An event that answers what waits at a key: its kind, its fields and the key.
    decisions: list[tuple[str, JsonObject, str]] = []


class Items(Struct, frozen=True):
    step: str  # its address
    artifact: JsonObject
    items: list[Json]
    first: int


class Order(Struct):
    """A job of the kernel, as a workflow's argument. It is kept current, so the workflow can continue as new."""

    source: Source
    folder: str
    terms: Terms
    summary: RunSummary
    cursor: Cursor | None = None
    items: Items | None = None
    key: str = ""
    phase: str = ""
    may_ask: bool = True
    seq: int = 0


class Report(Struct, frozen=True):
    """How a child workflow or an activity ended or paused."""

    result: Json = None
    waits: list[Wait] = []
    aborted: str | None = None
    fatal: str | None = None
    # From a child: what it has spent since it last reported.
    spend: Spend = field(default_factory=Spend)
    # From an activity: events such as retries, and whether the worker must be sent the skill's files.
    notices: list[tuple[str, JsonObject]] = []
    needs_source: bool = False


class Task(Struct, frozen=True):
    """A call for a worker. The skill is named by its digest, and sent only to a worker that asks."""

    run_id: str
    key: str
    options: Options
    digest: str
    folder: str
    call: Call
    source: Source | None = None


class Resumption(Struct, frozen=True):
    changes: Options
    decision: Decision


def pack(value: object, what: str) -> bytes:
    payload = bytes([FORMAT]) + zlib.compress(jsonio.encode(value), 1)
    if len(payload) > PAYLOAD_BYTES:
        raise FatalError(
            f"{what} is {len(payload) / 1e6:.1f} MB when compressed, and Temporal carries {PAYLOAD_BYTES / 1e6:g} MB"
            "\n  pass a file's name in place of its content, or run without Temporal"
        )
    return payload


def unpack(payload: bytes, type: type[T]) -> T:
    if payload[0] != FORMAT:
        raise StoreError(
            f"this run has format {payload[0]}, from a newer Reyn; this one reads {FORMAT}\n  upgrade Reyn"
        )
    return msgspec.json.decode(zlib.decompress(payload[1:]), type=type)
