"""Finding, checking and filling templates."""

from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal

from jinja2 import StrictUndefined, Template, TemplateError, TemplateSyntaxError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from branchwork.config.overrides import override_files
from branchwork.config.text_file import read_text
from branchwork.data_structure.text import one_line
from branchwork.errors import UsageError

ROLES: tuple[Literal["system", "user"], ...] = ("system", "user")

_ENVIRONMENT = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
# Enough for placeholders and plain conditions; nothing that calls, loops or computes.
_PLAIN_NODES = (
    *(nodes.Output, nodes.TemplateData, nodes.Name, nodes.Const),
    *(nodes.If, nodes.Compare, nodes.Not, nodes.And, nodes.Or),
)


def read_overrides(folder: Path | None, placeholders: Mapping[str, frozenset[str]]) -> dict[str, str]:
    """The user's templates by file name. `placeholders` are those of each ability."""
    sources = {}
    names = [f"{ability}.{role}.j2" for ability in placeholders for role in ROLES]
    for name, path in override_files(folder, names, "--prompts").items():
        sources[name] = read_text(path)
        if not sources[name].strip():
            raise UsageError(f"{path} is empty; write the prompt, or remove the file to use the built-in one")
        check_template(sources[name], placeholders[name.partition(".")[0]], str(path))
    return sources


def templates_for(name: str, overrides: Mapping[str, str]) -> dict[str, str]:
    """The sources by role: the user's, or else the built-in ones."""
    return {role: overrides.get(file := f"{name}.{role}.j2") or _packaged(file) for role in ROLES}


def render(source: str, values: Mapping[str, Any]) -> str:
    """A value is only ever inserted, never rendered. A missing one is an error."""
    try:
        return _compile(source).render(values).strip()
    except Exception as error:  # A template's filters and expressions can raise anything.
        raise UsageError(f"a prompt template cannot be filled: {one_line(str(error), 300)}") from error


def placeholders_in(source: str) -> set[str]:
    return meta.find_undeclared_variables(_ENVIRONMENT.parse(source))


def check_template(source: str, known: frozenset[str] | None, where: str) -> None:
    """With `known` None, any placeholder is accepted."""
    try:
        used = placeholders_in(source)
    except TemplateSyntaxError as error:
        fault = (error.message or "").rstrip(".")
        raise UsageError(f"{where}:{error.lineno}: {fault}; put literal braces in {{% raw %}}") from error
    except RecursionError:
        raise UsageError(f"{where}: the template is nested too deeply") from None
    if known is not None and (unknown := used - known):
        raise UsageError(f"{where}: there is no placeholder {min(unknown)!r}; there are: {', '.join(sorted(known))}")


def is_plain_rewrite(rewrite: str, original: str) -> bool:
    """Whether model-written text may stand in for a template: the same placeholders, and no code beyond conditions."""
    try:
        if not rewrite.strip() or not all(map(_is_plain, _ENVIRONMENT.parse(rewrite).find_all(nodes.Node))):
            return False
        _compile(rewrite)
        return placeholders_in(rewrite) == placeholders_in(original) and _printed(rewrite) >= _printed(original)
    except (TemplateError, RecursionError, SyntaxError, ValueError, MemoryError):
        return False


def _is_plain(part: nodes.Node) -> bool:
    # Any other comparison can fail on a value's type, long after the rewrite was accepted.
    return part.op in ("eq", "ne") if isinstance(part, nodes.Operand) else isinstance(part, _PLAIN_NODES)


def _printed(source: str) -> set[str]:
    """The placeholders whose values are shown, and not just tested."""
    outputs = _ENVIRONMENT.parse(source).find_all(nodes.Output)
    return {name.name for output in outputs for name in output.find_all(nodes.Name)}


@cache
def _packaged(file: str) -> str:
    return Path(__file__).with_name(file).read_text(encoding="utf-8")


@lru_cache(maxsize=64)
def _compile(source: str) -> Template:
    return _ENVIRONMENT.from_string(source)
