"""An error in Branchwork's own code pauses the run. No model is blamed for it, and no attempt or repair is spent."""

import sysconfig
import traceback
from pathlib import Path

from branchwork.data_structure.questions import Pause
from branchwork.data_structure.text import one_line
from branchwork.errors import BranchworkError, ToolError

_PACKAGE = Path(__file__).parent


def is_own(error: BaseException) -> bool:
    """Whether it was not raised on purpose, and passed through nothing of the caller's: a callback, model or script."""
    if not isinstance(error, Exception) or isinstance(error, BranchworkError | Pause | ToolError):
        return False
    ours = [_PACKAGE, *(Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib"))]
    files = [Path(frame.filename) for frame in traceback.extract_tb(error.__traceback__)]
    return all(
        file.name.startswith("<frozen") or (any(map(file.is_relative_to, ours)) and file.parent != _PACKAGE / "testing")
        for file in files
    )


def pause_for(error: BaseException) -> Pause:
    frames = [each for each in traceback.extract_tb(error.__traceback__) if _PACKAGE in Path(each.filename).parents]
    places = ", ".join(f"{Path(each.filename).relative_to(_PACKAGE)}:{each.lineno}" for each in frames[-3:])
    cause = one_line(f"{type(error).__name__}: {error}", 500)
    return Pause(
        "error",
        f"Branchwork itself met an error, which is no fault of the model's: {cause} (at {places}). "
        "Please report it. Resume to try again, after upgrading if it comes back",
    )
