"""Help in sections, as plain text. Typer's own sections need its rich layout, which doubles the time to start."""

from collections.abc import Iterable
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption


class SectionedGroup(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        commands = [command for command in self.commands.values() if isinstance(command, TyperCommand)]
        rows = [(each.rich_help_panel, each.name or "", (each.help or "").partition("\n")[0]) for each in commands]
        _write(formatter, [*rows, *map(_row, self.get_params(ctx))])


class SectionedCommand(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(each.metavar or "" for each in self.params if isinstance(each, TyperArgument)), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write(formatter, (_row(each) for each in self.get_params(ctx) if not getattr(each, "hidden", False)))


def _row(parameter: Any) -> tuple[str | None, str, str]:
    if not isinstance(parameter, TyperOption):
        return "Arguments", parameter.metavar.replace("[", "").replace("]", ""), parameter.help
    names = ", ".join(sorted(parameter.opts, key=len))
    if parameter.secondary_opts:
        names = names.replace("--", "--[no-]")
    text = f"{parameter.help}{' Required.' if parameter.required else ''}"
    return parameter.rich_help_panel, f"{names} {parameter.metavar or ''}".rstrip(), text


def _write(formatter: Any, rows: Iterable[tuple[str | None, str, str]]) -> None:
    table = list(rows)
    width = max(len(term) for _, term, _ in table)
    for section in dict.fromkeys(section for section, _, _ in table):
        with formatter.section(section or "Options"):
            formatter.write_dl([(term.ljust(width), text) for place, term, text in table if place == section])
