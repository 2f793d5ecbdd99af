"""A copy's folder, as the file tools see it."""

import os
from pathlib import Path

from branchwork.errors import ToolError
from branchwork.workspace.files.folder import Folder, is_within
from branchwork.workspace.sandbox.standin import StandIn


class CopiedFolder(Folder):
    """A path in the real workspace means the same path in the copy. A shared folder is read where it really is."""

    def __init__(self, origin: Folder, stand_in: StandIn) -> None:
        self.root = stand_in.root
        self._origin: Folder = origin._origin if isinstance(origin, CopiedFolder) else origin
        self._stand_in = stand_in
        self._protected = [self._moved(path) for path in self._origin._protected]
        self._hidden = self._origin._hidden

    def resolve(self, path: str | Path) -> Path:
        if self._stand_in.shared:
            given = self._moved(Path(os.path.normpath(self.root / path)))
            if is_within(given, self.root) and self._is_elsewhere(given.relative_to(self.root)):
                return self._origin.resolve(given.relative_to(self.root))
        return super().resolve(path)

    def writable(self, path: str) -> Path:
        relative = self.relative(self.resolve(path))
        if shared := self._stand_in.shared_above(Path(relative)):
            if shared in self._stand_in.through:
                return self._origin.writable(relative)
            if shared not in self._stand_in.layered:
                raise ToolError(f"{relative} is in a folder that this copy shares: change it with shell")
            self._origin.writable(relative)
            self._stand_in.bring_up(Path(relative))
            return super().writable(relative)
        return super().writable(str(self._moved(Path(path)).relative_to(self.root)) if self._is_real(path) else path)

    def relative(self, real: Path) -> str:
        return super().relative(self._moved(real))

    def root_of(self, relative: str) -> Path:
        return self._origin.root if self._is_elsewhere(Path(relative)) else self.root

    def _is_elsewhere(self, relative: Path) -> bool:
        return self._stand_in.source(relative) != self.root / relative

    def _locate(self, path: str | Path) -> Path:
        located = super()._locate(self._moved(Path(path)) if os.path.isabs(path) else path)
        # A link in the copy may hold the real workspace's path.
        return super()._locate(self._moved(located)) if self._is_real(located) else located

    def _is_real(self, path: str | Path) -> bool:
        return os.path.isabs(path) and is_within(Path(path), self._origin.root)

    def _moved(self, path: Path) -> Path:
        return self.root / path.relative_to(self._origin.root) if self._is_real(path) else path
