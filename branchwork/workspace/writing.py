"""The stretches in which a run may write to the workspace. What changes outside them is the user's."""

import os
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from branchwork.config.ignore import ignoring
from branchwork.data_structure.text import encodable

LONG_SECONDS = 10.0
"""A tool that takes longer, such as a test suite, gives the user time to save a file."""
_LAG_SECONDS = 0.1
"""How late an agent's word of a call may reach us."""


@dataclass(eq=False)
class Writing:
    """`agent` is a `work` method, and `program` an ACP agent, which reports its calls. Either may wait for a `model`
    or a `person`.

    `replaces` is the file that a file tool is about to write. It writes `only` those, if that is known.
    """

    kind: Literal["tool", "check", "agent", "program", "model", "person"]
    replaces: str | None = None
    only: Collection[str] | None = None
    _began: float = field(default_factory=time.monotonic)
    _calls: dict[str, tuple[float, float]] = field(default_factory=dict)
    _written: set[str] = field(default_factory=set)

    def follow(self, call: str, paths: Sequence[str], over: bool) -> None:
        """A program's call that may write has begun, or is over. Unless it says which files, any may be its own."""
        self._written.update(paths)
        start = self._calls[call][0] if call in self._calls else time.time() - _LAG_SECONDS
        self._calls[call] = start, start if paths else time.time() if over else float("inf")

    @property
    def leaves_doubt(self) -> bool:
        long = self.kind == "tool" and time.monotonic() - self._began > LONG_SECONDS
        return long or self.only is not None or self.kind in ("check", "program")

    def unsure(self, root: Path, changed: Iterable[str]) -> tuple[str, ...]:
        """Those of the files that changed meanwhile which the user may as well have written."""
        if self.only is not None:
            return tuple(sorted(set(changed).difference(map(encodable, self.only))))
        if self.kind == "program":
            written = {os.path.realpath(root / path) for path in self._written}
            return tuple(path for path in changed if str(root / path) not in written and not self._in_call(root / path))
        is_ignored = ignoring(root)  # Builds and tests leave such files.
        return tuple(path for path in changed if not is_ignored(path))

    def _in_call(self, file: Path) -> bool:
        with suppress(OSError):
            changed = file.lstat().st_ctime
            return any(start <= changed <= end for start, end in self._calls.values())
        return False


class Watcher(Protocol):
    """Whoever keeps a run's record of who changed what."""

    def during(self, task: str, writing: Writing) -> AbstractAsyncContextManager[None]: ...

    def wrote(self, task: str) -> None: ...

    def work_between(self, before: str, now: str) -> list[tuple[str, str]]: ...
