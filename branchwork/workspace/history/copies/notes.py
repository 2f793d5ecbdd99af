"""What is kept beside a copy that outlasts the process."""

import json
import stat
from dataclasses import dataclass
from pathlib import Path

from branchwork.workspace.history.copies.stamps import Stamps, stamp_at
from branchwork.workspace.sandbox.standin import StandIn

NOTES = "notes.json"


@dataclass(frozen=True)
class Notes:
    """`base` is a snapshot of the real workspace from when the copy was made, which `began_ns`.

    The stamps are many, and not needed to work in the copy, so they have the file's second line to themselves.
    """

    place: Path
    stand_in: StandIn
    base: str | None
    began_ns: int

    def save(self, stamps: Stamps) -> None:
        stand_in = self.stand_in
        shared = [(str(path), str(source), path in stand_in.through) for path, source in stand_in.shared.items()]
        fields = [stand_in.root.name, bool(stand_in.layers), shared, self.base, self.began_ns]
        (self.place / NOTES).write_text(f"{json.dumps(fields)}\n{json.dumps(stamps, check_circular=False)}")

    @classmethod
    def load(cls, place: Path) -> "Notes":
        with (place / NOTES).open() as file:
            name, layered, shared, base, *began = json.loads(file.readline())
        stand_in = StandIn(
            root=place / "files" / name,
            shared={Path(path): Path(source) for path, source, _ in shared},
            layers=place / "layers" if layered else None,
            through=frozenset(Path(path) for path, _, through in shared if through),
        )
        return cls(place, stand_in, base, began[0] if began else (place / NOTES).stat().st_mtime_ns)

    def stamps(self) -> Stamps:
        stamps = json.loads((self.place / NOTES).read_text().partition("\n")[2])
        for path, (old, _) in stamps.items():
            if old[0] == stat.S_IFDIR:  # An earlier release noted no folder's mode.
                now = stamp_at(self.stand_in.root, path)
                stamps[path] = [now if now and stat.S_ISDIR(now[0]) else old] * 2
        return {path: (tuple(old), tuple(own)) for path, (old, own) in stamps.items()}
