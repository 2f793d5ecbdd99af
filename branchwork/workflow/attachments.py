"""Reading the pictures and documents that go with a goal."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from branchwork.config.disk import open_regular
from branchwork.data_structure.inputs import Attachment
from branchwork.data_structure.pictures import LARGEST_PICTURE, MOST_PICTURES
from branchwork.errors import ToolError, UsageError
from branchwork.tools.pictures import as_picture
from branchwork.workspace.files.names import look
from branchwork.workspace.files.reading import open_text

_MOST = 20
_LONGEST = 500_000


def read_attachments(
    paths: Sequence[Path], workspace: Path, earlier: Mapping[str, Attachment], notify: Callable[[str], None]
) -> dict[str, Attachment]:
    """By name, and then the `earlier` ones as far as there is room. A file in the workspace is named by its path."""
    found: dict[str, Attachment] = {}
    for path in dict.fromkeys(_spelled(path.expanduser().resolve()) for path in paths):
        name = path.relative_to(workspace).as_posix() if path.is_relative_to(workspace) else path.name
        if name in found:
            raise UsageError(f"--attach: two files are named {name}; rename one")
        found[name] = _read(path)
        if not _fit(found):
            raise UsageError(f"--attach takes at most {_MOST} files, of which {MOST_PICTURES} may be pictures")
    for name, attachment in earlier.items():
        if _fit({name: attachment} | found):
            found.setdefault(name, attachment)
        else:
            notify(f"{name}, which was attached earlier, is left out to make room for the new attachments.")
    return found


def _spelled(path: Path) -> Path:
    """Or the one file whose name looks the same, as a screenshot's does when it is typed."""
    with suppress(OSError):
        if not path.exists():
            alike = [each for each in path.parent.iterdir() if look(each.name) == look(path.name)]
            return alike[0] if len(alike) == 1 else path
    return path


def _fit(attachments: Mapping[str, Attachment]) -> bool:
    return len(attachments) <= _MOST and sum(bool(each.picture) for each in attachments.values()) <= MOST_PICTURES


def _read(path: Path) -> Attachment:
    try:
        with open_regular(path) as file:
            if picture := as_picture(file.read(LARGEST_PICTURE + 1)):
                return Attachment(picture=picture)
        with open_text(path, _LONGEST + 1) as opened:
            text = opened.stream.read(_LONGEST + 1)
    except (ToolError, OSError) as error:
        raise UsageError(f"--attach {path}: {getattr(error, 'strerror', None) or error}") from error
    if not text.strip():
        raise UsageError(f"--attach {path}: it holds no text")
    if len(text) > _LONGEST:
        raise UsageError(f"--attach {path}: it is over {_LONGEST:,} characters; put it in the workspace, and name it")
    return Attachment(text=text)
