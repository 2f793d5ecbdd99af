"""Throwaway copies that have served. Bringing one up to date is far quicker than removing it and making another."""

import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from branchwork.workspace.history.copies.cloning import Cloning, Used
from branchwork.workspace.history.copies.places import Place
from branchwork.workspace.history.copies.stamps import Stamps
from branchwork.workspace.sandbox.runner import Sandbox
from branchwork.workspace.sandbox.standin import StandIn


class Spares:
    """Those of one folder: as many as were ever in use at once. Any number of threads may take copies."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._idle: list[tuple[Place, Used]] = []
        self._clearings = 0
        weakref.finalize(self, _remove_all, self._idle)

    def take(self, origin: StandIn, sandbox: Sandbox) -> tuple[StandIn, Stamps, Callable[[], None]]:
        """A copy, its stamps, and the way to give it back."""
        with suppress(IndexError, OSError):  # With none, or one that is beyond repair, a new one is made.
            return self._fill(origin, sandbox, *self._idle.pop())
        return self._fill(origin, sandbox, Place(self._home), None)

    def clear(self) -> None:
        """Copies that are in use now are removed as they are given back."""
        self._clearings += 1
        _remove_all(self._idle)

    def _fill(
        self, origin: StandIn, sandbox: Sandbox, place: Place, used: Used | None
    ) -> tuple[StandIn, Stamps, Callable[[], None]]:
        clearings = self._clearings

        def give_back() -> None:
            if clearings == self._clearings:
                self._idle.append((place, Used(cloning.stamps, cloning.began_ns)))
            else:
                place.remove()

        try:
            cloning = Cloning(origin, place.path, sandbox, used)
            return cloning.run(), cloning.stamps, give_back
        except BaseException:
            place.remove()
            raise


def _remove_all(idle: list[tuple[Place, Used]]) -> None:
    with suppress(IndexError):
        while True:
            idle.pop()[0].remove()
