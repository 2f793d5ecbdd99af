"""Writing a run's report, as HTML or Markdown."""

import os
import stat
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from branchwork.config.disk import replacing
from branchwork.data_structure.text import clip, command_line, one_line, printable, visible
from branchwork.errors import UsageError
from branchwork.journal.records import Records
from branchwork.report import markdown, prose
from branchwork.report.summary import summary
from branchwork.report.view import dollars, duration, view_of
from branchwork.report.wording import as_written

_FORMATS = {".html": "html", ".htm": "html", ".md": "md", ".markdown": "md"}


def write_report(records: Records, run_id: str, path: Path) -> None:
    """The path's suffix chooses the format. The file is replaced whole or not at all."""
    if (kind := _FORMATS.get(Path(path).suffix.lower())) is None:
        name = printable(repr(str(path)))
        raise UsageError(f"cannot tell the report's format from {name}; end the name with .html or .md")
    _write(path, render_report(records, records.find(run_id), kind))


def summary_of(records: Records, run_id: str) -> str:
    return summary(records.result(records.state(run_id)))


def write_summary(records: Records, run_id: str, path: Path) -> None:
    _write(path, summary_of(records, run_id))


def _write(path: Path, text: str) -> None:
    name = printable(repr(str(path)))
    try:
        _save(Path(os.path.realpath(os.path.expanduser(path))), text)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot write the report to {name} ({reason}); choose another path") from None


def render_report(records: Records, run_id: str, kind: str) -> str:
    return _environment(kind).get_template(f"report.{kind}.j2").render(view_of(records, run_id))


def _save(path: Path, text: str) -> None:
    if not path.parent.is_dir():
        raise ValueError("its folder does not exist")
    if path.exists() and not path.is_file():
        raise ValueError("it is a folder" if path.is_dir() else "it is not a regular file")
    with replacing(path, stat.S_IMODE(path.stat().st_mode) if path.exists() else None) as file:
        file.write(text.encode())


@cache
def _environment(kind: str) -> Environment:
    """Every value passes through `finalize`, so a template cannot forget to escape one."""
    environment = Environment(
        loader=PackageLoader("branchwork.report"),
        autoescape=kind == "html",
        finalize=_without_controls if kind == "html" else markdown.inline,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(clip=clip, line=one_line, duration=duration, dollars=dollars, written=as_written)
    environment.filters.update(number="{:,}".format, prose=prose.parse, visible=visible, command=command_line)
    environment.filters.update(fenced=markdown.fenced, label=markdown.label, node=markdown.node, ready=markdown.Ready)
    return environment


def _without_controls(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
