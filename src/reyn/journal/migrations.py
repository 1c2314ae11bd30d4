"""The store's format. A released migration is never edited: a change is one more entry."""

from __future__ import annotations

import sqlite3

from reyn.errors import StoreError

MIGRATIONS = (
    """
    CREATE TABLE events (
        run_id TEXT NOT NULL, seq INTEGER NOT NULL, ts REAL NOT NULL, kind TEXT NOT NULL,
        phase TEXT, key TEXT, digest BLOB, body BLOB NOT NULL, refs TEXT,
        UNIQUE (run_id, seq)
    );
    CREATE TABLE blobs (hash TEXT PRIMARY KEY, body BLOB NOT NULL, refs TEXT);
    -- A summary of each run's events, for listings.
    CREATE TABLE runs (
        run_id TEXT NOT NULL UNIQUE, skill TEXT NOT NULL, status TEXT NOT NULL, current_phase TEXT,
        started REAL NOT NULL, updated REAL NOT NULL, batch_id TEXT,
        calls INTEGER NOT NULL, input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL, cost REAL
    );
    CREATE INDEX runs_by_batch ON runs (batch_id) WHERE batch_id NOT NULL;
    CREATE TABLE cancellations (run_id TEXT PRIMARY KEY);
    """,
)
VERSION = len(MIGRATIONS)


def needs_migration(db: sqlite3.Connection, path: str) -> bool:
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise StoreError(
            f"{path} has format {version}, from a newer Reyn; this one reads up to {VERSION}\n  upgrade Reyn"
        )
    return bool(version < VERSION)


def migrate(db: sqlite3.Connection) -> None:
    """The caller keeps other processes out."""
    (version,) = db.execute("PRAGMA user_version").fetchone()
    db.execute("PRAGMA page_size = 8192")  # which holds two of the largest events; it affects only a new file
    db.execute("PRAGMA journal_mode = WAL")
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        db.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT")
