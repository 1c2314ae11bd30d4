"""Runs many ops in one `reyn` process."""

import json
from pathlib import Path

from support import acts, ends


def offering(app, *kinds, name="main", **header):
    app.skill(name, phases={"only": {"allowed_ops": list(kinds), "max_act_turns": 200}}, **header)


def tried(app, *ops, flags=(), **keys):
    """Their results. Each has a turn of its own, so that no failure skips the next."""
    app.llm.will(*map(acts, ops), ends())
    app.reyn("run", "main", "hi", *(flags or ("--run-id", "t")), **keys).exits(0)
    assert len(app.llm.results) == len(ops)
    return app.llm.results


def statuses(results):
    return [result["status"] for result in results]


def all_kept_and_sent(app):
    """The bytes of the state folder, and of every request."""
    files = (path for path in (app.root / ".reyn").iterdir() if path.is_file())
    return b"".join(path.read_bytes() for path in files) + json.dumps(app.llm.requests).encode()


def processes_naming(word):
    def names(path):
        try:
            return word.encode() in path.read_bytes()
        except OSError:
            return False

    return [path.parent.name for path in Path("/proc").glob("[0-9]*/cmdline") if names(path)]
