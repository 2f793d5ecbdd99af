"""The options that commands share. The settings' flags are made from `Settings`, so each is declared once."""

import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

import typer

from branchwork.cli import output
from branchwork.errors import UsageError

if TYPE_CHECKING:
    from branchwork.config.sources import Loaded
    from branchwork.data_structure.run.state import RunState
    from branchwork.journal.records import Records

RunId = Annotated[
    str | None, typer.Argument(metavar="[RUN]", help="A run's id, or its start; by default the workspace's latest.")
]

_OF_EVERY_COMMAND = ("workspace", "journal")


@dataclass(frozen=True)
class Shared:
    """What the shared options said. In `flags`, None means not given."""

    flags: Mapping[str, Any]
    trust: bool
    json: bool

    @property
    def workspace(self) -> Path:
        """Where to look for runs. It need not exist any more."""
        return Path(os.path.expanduser(self.flags["workspace"] or os.environ.get("BRANCHWORK_WORKSPACE", "").strip()))

    def load(self) -> "Loaded":
        from branchwork.config.sources import load_settings

        return load_settings(self.flags, trust=self.trust)

    def records(self) -> "Records":
        from branchwork.config.sources import journal_of
        from branchwork.journal.records import Records

        return Records(*journal_of(self.flags))

    def state_to_change(self, records: "Records", run: str | None) -> "RunState":
        """The run whose files a command will change. With -C, they must be in that folder."""
        from branchwork.journal.moving import state_in

        if self.flags["workspace"] == "":
            raise UsageError("-C is empty: give a folder, or leave it out for this one")
        return state_in(records, records.find(run, self.workspace), self.workspace if self.flags["workspace"] else None)


def as_typed(words: str) -> str:
    """In an ASCII locale, Python keeps an argument's other bytes as surrogates. They are nearly always UTF-8."""
    try:
        return words.encode("utf-8", "surrogateescape").decode("utf-8")
    except UnicodeError:
        return words


def with_shared(
    command: Callable[..., int | None], *, settings: bool, json: bool, listed: tuple[str, ...] | None = None
) -> Callable[..., int | None]:
    """The command as typer should see it: the shared options take the place of its first parameter."""
    own = list(inspect.signature(command).parameters.values())[1:]
    general = list(_general(settings, json))
    flags = list(_settings(listed)) if settings else []

    def expanded(**values: Any) -> int | None:
        given = {name: values[name] for name in (*_OF_EVERY_COMMAND, *(flag.name for flag in flags))}
        shared = Shared(given, values.get("trust", False), values.get("json", False))
        if settings and not shared.trust and output.is_attended():
            from branchwork.cli.trusting import offer_trust

            offer_trust(shared.flags)
        return command(shared, **{parameter.name: values[parameter.name] for parameter in own})

    parameters = [*own, *general, *flags]
    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]  # inspect reads it
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded


def _general(settings: bool, json: bool) -> Iterator[inspect.Parameter]:
    folder = typer.Option("--workspace", "-C", metavar="DIR", help="The folder to work in; by default this one.")
    yield _parameter("workspace", str | None, folder, None)
    journal = typer.Option("--journal", metavar="URL", help="The journal's postgresql:// URL, if it is kept there.")
    yield _parameter("journal", str | None, journal, None)
    if settings:
        trust = "Let the workspace's .env and branchwork.yaml choose models, start programs and loosen limits."
        yield _parameter("trust", bool, typer.Option("--trust", help=trust), False)
    if json:
        yield _parameter("json", bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout."), False)
    yield _parameter("debug", bool, typer.Option("--debug", help="Show the traceback of an error."), False)


def _settings(listed: tuple[str, ...] | None) -> Iterator[inspect.Parameter]:
    from branchwork.config.settings import DECLARED
    from branchwork.data_structure.setting import Section

    names = (name for section in Section for name in DECLARED if DECLARED[name].section == section)
    return (_flag(name, hidden=listed is not None and name not in listed) for name in names)


def _flag(name: str, hidden: bool) -> inspect.Parameter:
    """Values stay text here: the settings check them, in the same words for a flag, a variable and a file."""
    from branchwork.config import settings

    field, declared = settings.Settings.model_fields[name], settings.DECLARED[name]
    flag, text, section = settings.flag(name).removeprefix("--"), field.description or "", declared.section
    kind = field.annotation
    if isinstance(kind, UnionType):
        kind = next(option for option in get_args(kind) if option is not NoneType)
    if kind is bool:
        text += " On by default." if field.default else ""
        option = typer.Option(f"--{flag}/--no-{flag}", help=text, rich_help_panel=section, hidden=hidden)
        return _parameter(name, bool | None, option, None)
    metavar = declared.metavar or ("N" if kind is int else "TEXT")
    if get_origin(kind) is Literal:
        metavar, text = "CHOICE", f"{text.rstrip('.')}: {', '.join(get_args(kind))}."
    repeatable = get_origin(kind) is tuple
    if repeatable:
        text += " Repeatable."
    elif field.default is not None:
        text += f" Default: {field.default}."
    option = typer.Option(f"--{flag}", metavar=metavar, help=text, rich_help_panel=section, hidden=hidden)
    return _parameter(name, list[str] | None if repeatable else str | None, option, None)


def _parameter(name: str, kind: Any, option: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])
