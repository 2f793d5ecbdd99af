"""What a tool is."""

from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

from branchwork.data_structure.messages import Function, Picture
from branchwork.workspace.files.reading import PAGE

PAGE_SIZE = ContextVar("PAGE_SIZE", default=PAGE)
"""The characters in a page for the model whose call is being run. A run's models share its tools."""
RESULTS_FILE = "BRANCHWORK_RESULTS_FILE"
SHARED_FILES: ContextVar[Mapping[str, str]] = ContextVar("SHARED_FILES", default=MappingProxyType({}))
"""Texts for the command that is being run, by the variable that names each one's file."""


@dataclass(frozen=True)
class ToolResult:
    """`sources` are the URLs of the pages that the output came from.

    An output that is `paged` was made to fit `PAGE_SIZE`, and is not cut again.
    """

    output: str
    ok: bool = True
    sources: tuple[str, ...] = ()
    pictures: tuple[Picture, ...] = ()
    paged: bool = False


@dataclass(frozen=True)
class Tool:
    """A function that the executor may call.

    A tool with `side_effects` is never run twice for one call, not even after a crash.
    `runs_commands` marks those that a person must approve where there is no sandbox.
    """

    function: Function
    run: Callable[[dict[str, Any]], Awaitable[ToolResult]]
    side_effects: bool = True
    runs_commands: bool = False
    source: str = "built-in"

    @property
    def name(self) -> str:
        return self.function.name
