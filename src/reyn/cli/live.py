"""The live line of a terminal. It stands apart because rich is slow to import."""

from __future__ import annotations

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    SpinnerColumn,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
)

from reyn.cli.terminal import harmless, one_line


class LiveLine:
    def __init__(self) -> None:
        self._progress = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TaskProgressColumn(),
            TextColumn("{task.fields[spent]}", style="dim", markup=False),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._progress.add_task("", total=None, spent="")
        self._progress.start()

    def show(self, doing: str, spent: str, done: float | None = None, total: float | None = None) -> None:
        task = self._progress.tasks[0]
        # Set directly, since `update` cannot go back to an unknown total.
        task.total, task.completed = total, done or 0
        task.description, task.fields["spent"] = harmless(one_line(doing, 60)), spent

    def print(self, text: str) -> None:
        self._progress.console.out(harmless(text), highlight=False)

    def close(self) -> None:
        self._progress.stop()
