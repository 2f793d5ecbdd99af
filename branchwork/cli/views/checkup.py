"""How `doctor` shows what it found."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from rich.text import Text

from branchwork.cli.views.marks import indented, text

_STYLES = {"ok": "green", "warning": "yellow", "fault": "bold red"}
_INDENT = " " * 20


class Finding(NamedTuple):
    subject: str
    status: Literal["ok", "warning", "fault"]
    message: str
    details: tuple[str, ...] = ()


def finding_lines(finding: Finding) -> Iterator[Text]:
    status = (f"{finding.status:<9}", _STYLES[finding.status])
    yield Text.assemble(status, (f"{finding.subject:<11}", "bold"), text(indented(finding.message, _INDENT).lstrip()))
    yield from (text(indented(detail, _INDENT), "dim") for detail in finding.details)
