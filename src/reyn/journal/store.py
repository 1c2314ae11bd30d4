"""The SQLite file that holds a project's runs."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

import msgspec
from msgspec.structs import astuple

from reyn import jsonio
from reyn.errors import ConflictError, NotFoundError, StoreError, suggest
from reyn.journal import blobs, migrations
from reyn.journal.blobs import Packed
from reyn.journal.owners import owners_in
from reyn.journal.records import Event, RunSummary, Spend
from reyn.skill.lookup import is_name

STATE_FOLDER = ".reyn"
_FILE = "journal.db"
_PAGE = 500

_SAVE_RUN = """
    INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (run_id) DO UPDATE SET
    (status, current_phase, updated, calls, input_tokens, output_tokens, cost) = (?3, ?4, ?6, ?8, ?9, ?10, ?11)
"""
_SWEEP_BLOBS = """
    WITH RECURSIVE used(hash) AS (
        SELECT json_extract(ref.value, '$[0]') FROM events, json_each(events.refs) ref WHERE events.refs NOT NULL
        UNION
        SELECT json_extract(ref.value, '$[0]') FROM used JOIN blobs USING (hash), json_each(blobs.refs) ref
    )
    DELETE FROM blobs WHERE hash NOT IN used
"""


def state_folder(root: str) -> str:
    """Made where it is missing."""
    _make_private(folder := os.path.join(root, STATE_FOLDER))
    return folder


def workspace_of(root: str, run_id: str) -> str:
    if not is_name(run_id):  # from a journal that Reyn did not write
        raise StoreError(f"{run_id!r} is not a run's id\n  move {STATE_FOLDER} aside to start afresh")
    return os.path.join(root, STATE_FOLDER, "workspace", run_id)


class Store:
    """For one thread. It is in memory where there is no `root`, or no store there and `create` is off."""

    def __init__(self, root: str | None, create: bool = True) -> None:
        self.root = root or ""
        self.path = os.path.join(self.root, STATE_FOLDER, _FILE)
        self._is_in_memory = not root or not (create or os.path.exists(self.path))
        self._synced = True
        with self._explained():
            if self._is_in_memory:
                self._db = sqlite3.connect(":memory:", isolation_level=None)
                migrations.migrate(self._db)
                return
            self.owners = owners_in(state_folder(self.root))
            # Turning WAL on does not wait its turn as other statements do.
            with self.owners.alone():
                if not os.path.exists(self.path):
                    os.close(os.open(self.path, os.O_CREAT, 0o600))
                self._db = sqlite3.connect(self.path, isolation_level=None, timeout=60)
                if migrations.needs_migration(self._db, self.path):
                    migrations.migrate(self._db)

    @property
    def came_from_elsewhere(self) -> bool:
        """Reyn makes the file for its owner alone, and git checks one out for all to read."""
        return bool(os.stat(self.path).st_mode & 0o077)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self._error(error) from None

    def _error(self, error: Exception) -> StoreError:
        name = getattr(error, "sqlite_errorname", "")
        if isinstance(error, OSError) or name.startswith(
            ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READ")
        ):
            cure = "the disk may be full or read-only. What was committed is safe: make room, then `reyn resume`"
        elif name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")):
            cure = "another program holds it; close that, then `reyn resume`"
        else:
            cure = f"it is damaged. Restore it, try `sqlite3 {_FILE} .recover`, or move it aside to start afresh"
        return StoreError(f"cannot use the store {self.path}: {error}\n  {cure}")

    def query(self, sql: str, *parameters: Any) -> list[Any]:
        with self._explained():
            return self._db.execute(sql, parameters).fetchall()

    def _transaction(self, sync: bool = True) -> sqlite3.Connection:
        """Any commit survives a kill. One with `sync` survives a power cut too, and so do all before it."""
        if sync != self._synced:
            self._db.execute(f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}")
            self._synced = sync
        self._db.execute("BEGIN IMMEDIATE")
        return self._db

    def commit(self, events: Iterable[Event], runs: Iterable[RunSummary], sync: bool) -> None:
        spilled: dict[str, Packed] = {}
        rows = [(*astuple(event)[:-1], *blobs.pack(event.fields, spilled)) for event in events]
        with self._explained(), self._transaction(sync) as db:
            db.executemany("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
            if spilled:
                db.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?, ?)", [(h, *b) for h, b in spilled.items()])
            db.executemany(_SAVE_RUN, [(*astuple(run)[:-1], *astuple(run.spend)) for run in runs])

    def find(self, run_id: str) -> RunSummary | None:
        rows = self.query("SELECT * FROM runs WHERE run_id = ?", run_id)
        return self._summary(rows[0]) if rows else None

    def run(self, run_id: str) -> RunSummary:
        if found := self.find(run_id):
            return found
        recent = [run.run_id for run in islice(self.runs(), _PAGE)]
        raise NotFoundError(f"there is no run `{run_id}`\n  {suggest(run_id, recent, '`reyn runs` lists them')}")

    def runs(
        self,
        status: Collection[str] = (),
        skill: str | None = None,
        before: str | None = None,
        batch_id: str | None = None,
        batches: bool = False,
    ) -> Iterator[RunSummary]:
        """Newest first. With `before`, only those older than that run; with `batches`, the batches instead."""
        stored = {"running" if each == "interrupted" else each for each in status}
        wanted = {column: value for column, value in (("skill", skill), ("batch_id", batch_id)) if value is not None}
        conditions = [f"batch_id IS {'' if batches else 'NOT '}run_id", *(f"{column} = ?" for column in wanted)]
        conditions += [f"status IN ({', '.join('?' * len(stored))})"] if stored else []
        sql = f"SELECT rowid, * FROM runs WHERE rowid < ? AND {' AND '.join(conditions)} ORDER BY 1 DESC LIMIT {_PAGE}"
        ((last,),) = self.query("SELECT ifnull(max(rowid), 1e18) FROM runs WHERE run_id = ?", before)
        # In pages, so that a slow reader never holds the log of writes open.
        while rows := self.query(sql, last, *wanted.values(), *stored):
            last = rows[-1][0]
            summaries = (self._summary(row[1:]) for row in rows)
            yield from (run for run in summaries if not status or run.status in status)

    def spend_of_batch(self, batch_id: str) -> Spend:
        sql = "SELECT sum(calls), sum(input_tokens), sum(output_tokens), sum(cost) FROM runs WHERE batch_id = ?"
        return Spend(*self.query(sql, batch_id)[0])

    def _summary(self, row: Sequence[Any]) -> RunSummary:
        if row[2] == "running" and not (self._is_in_memory or self.owners.is_owned(row[0])):
            # Its owner may have ended it since the row was read.
            row = next(iter(self.query("SELECT * FROM runs WHERE run_id = ?", row[0])), row)
            row = (*row[:2], row[2].replace("running", "interrupted"), *row[3:])
        run_id, skill, status, phase, started, updated, batch_id, *spend = row
        return RunSummary(run_id, skill, status, phase, started, updated, batch_id, Spend(*spend))

    def events(self, run_id: str, after: int = 0, kinds: Collection[str] = (), whole: bool = True) -> Iterator[Event]:
        """With `whole` off, each large value reads as null, which is much quicker."""
        among = f"AND kind IN ({', '.join('?' * len(kinds))})" if kinds else ""
        sql = f"SELECT * FROM events WHERE run_id = ? AND seq > ? {among} ORDER BY seq LIMIT {_PAGE}"
        while rows := self.query(sql, run_id, after, *kinds):
            after = rows[-1][1]
            yield from (self._event(row, whole) for row in rows)

    def event(self, run_id: str, seq: int) -> Event:
        for row in self.query("SELECT * FROM events WHERE run_id = ? AND seq = ?", run_id, seq):
            return self._event(row, whole=True)
        raise self._error(LookupError(f"event {seq} of the run {run_id} is missing"))

    def started(self, run_id: str) -> Event:
        if self.run(run_id).is_batch:
            raise ConflictError(f"{run_id} is a batch\n  `reyn runs --batch {run_id}` lists its runs")
        return self.event(run_id, 1)

    def last_event(self, run_id: str) -> Event:
        return self.event(run_id, self.last_seq(run_id))

    def last_seq(self, run_id: str) -> int:
        return int(self.query("SELECT ifnull(max(seq), 0) FROM events WHERE run_id = ?", run_id)[0][0])

    def _event(self, row: Sequence[Any], whole: bool) -> Event:
        run_id, seq, ts, kind, phase, key, digest, body, refs = row
        with self._explained():
            fields = blobs.unpack(Packed(body, refs if whole else None), self._blob)
        return Event(run_id, seq, ts, kind, phase, key, digest, fields)

    def _blob(self, hash: str) -> Packed:
        for row in self.query("SELECT body, refs FROM blobs WHERE hash = ?", hash):
            if (blob := Packed(*row)).hash == hash:
                return blob
        raise self._error(LookupError(f"the value {hash} is missing or has changed"))

    def request_cancellation(self, run_id: str) -> None:
        self.query("INSERT OR IGNORE INTO cancellations VALUES (?)", run_id)

    def cancellations(self) -> set[str]:
        sql = "SELECT run_id FROM cancellations CROSS JOIN runs USING (run_id) WHERE status = 'running'"
        return {run_id for (run_id,) in self.query(sql)}

    def delete(self, run_ids: Collection[str]) -> None:
        with self._explained(), self._transaction() as db:
            for table in ("events", "runs", "cancellations"):
                # In the table's own order, so that each page is written once.
                doomed = f"SELECT rowid FROM {table} WHERE run_id IN (SELECT value FROM json_each(?))"
                db.execute(f"DELETE FROM {table} WHERE rowid IN ({doomed})", [jsonio.dumps(run_ids)])
            db.execute(_SWEEP_BLOBS)
        self.query("VACUUM")


def _make_private(folder: str) -> None:
    ignore = os.path.join(folder, ".gitignore")
    os.makedirs(folder, 0o700, exist_ok=True)
    for name in os.listdir(folder):
        if os.path.islink(link := os.path.join(folder, name)):  # a cloned project could aim it anywhere
            raise StoreError(f"{link} is a link, and Reyn follows none in its own folder\n  remove it")
    if os.stat(folder).st_mode & 0o077:
        os.chmod(folder, 0o700)
    if not os.path.lexists(ignore):
        with open(ignore, "w") as file:
            file.write("*\n")
