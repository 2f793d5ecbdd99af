"""The layers of settings that variables give: the environment's, and a `.env` file's."""

import io
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dotenv.parser import parse_stream
from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from branchwork.config.document import suggestion
from branchwork.config.layers import Entry, Layer, checked
from branchwork.config.settings import DECLARED, Provider, Settings
from branchwork.config.text_file import read_text
from branchwork.errors import UsageError

_PREFIX = "BRANCHWORK_"
_REFERENCE = re.compile(r"\$\{(\w+)\}")
# Of two variables for one setting, the later wins.
_VARIABLES = {each: name for name in DECLARED for each in (*DECLARED[name].variables, _PREFIX + name.upper())}


class _FromVariables(Settings, BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, defer_build=True)


class _Source(EnvSettingsSource):
    """The library's reading of variables, on the given ones. A list or a table is JSON, and other text is one item."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        super().__init__(_FromVariables)
        self.env_vars = {name.lower(): value for name, value in variables.items() if name.startswith(_PREFIX)}

    def decode_complex_value(self, field_name: str, field: FieldInfo, value: Any) -> Any:
        try:
            return super().decode_complex_value(field_name, field, value) if value[0] in "[{" else value
        except (ValueError, RecursionError):
            if re.match(r"\[\s*[\"']", value):
                return {}  # A list that was mistyped must be refused, and not taken for one odd item.
            return value


def from_environment() -> Layer:
    return _from_variables({name: (value, name) for name, value in os.environ.items()}, None)


def from_dotenv(path: Path) -> Layer:
    """A `.env` file often serves other programs too, so only the lines that concern Branchwork can be at fault."""
    if not os.path.isfile(path):
        return Layer()
    variables: dict[str, tuple[str, str]] = {}
    warnings, unread = [], {}
    content = read_text(path, errors="replace")
    for binding in parse_stream(io.StringIO(content)):
        text, value = binding.original.string, binding.value or ""
        line = binding.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        start = re.match(r"\s*(?:export\s+|set\s+|\$env:)?'?(\w+)", text, re.IGNORECASE)
        name = start[1].upper() if start else ""
        where = f"{path}:{line}: {name}"
        if name in _VARIABLES:
            if binding.error or (binding.key or "").upper() != name:
                raise UsageError(f"{where} cannot be read; write {name}=value and close any quote")
            if "\ufffd" in value:
                raise UsageError(f"{where} is not UTF-8 text; save the file as UTF-8")
            value = _REFERENCE.sub(lambda ref: variables.get(ref[1].upper(), (ref[0], ""))[0], value, count=8)
            if "${" in value:
                fault = "${NAME} can name only an earlier line; write the value itself"
                if DECLARED[_VARIABLES[name]].is_guard:
                    raise UsageError(f"{where} cannot be read: {fault}")
                warnings.append(f"{where} is ignored: {fault}")
                unread[_VARIABLES[name]] = f"{where} cannot be read: {fault}"
                continue
        variables[name] = (value, where)
    layer = _from_variables(variables, path)
    return replace(layer, warnings=layer.warnings + warnings, unread=layer.unread | unread, path=path, text=content)


def _from_variables(variables: Mapping[str, tuple[str, str]], path: Path | None) -> Layer:
    """`variables` gives each name's value and the words that point to it in a message."""
    given = {name: value.strip() for name, (value, _) in variables.items() if value.strip()}
    layer, own = Layer(variables={name: value for name, value in given.items() if "${" not in value}), _Source(given)()
    other_url = given.keys() & {"OPENAI_API_BASE", "OPENAI_BASE_URL", "BRANCHWORK_BASE_URL"}
    for variable, name in _VARIABLES.items():
        if variable not in given:
            continue
        text = own[name] if variable.startswith(_PREFIX) else given[variable]
        value = checked(name, text, variables[variable][1], path.parent if path else Path())
        entry = Entry(value, str(path) if path else f"environment ({variable})")
        if variable == "AZURE_OPENAI_ENDPOINT":
            layer.azure_host = urlsplit(value).hostname
        azure_version = variable == "OPENAI_API_VERSION" and (layer.azure_host or not other_url)
        if variable == "AZURE_OPENAI_API_KEY" or azure_version:
            layer.azure[name] = entry
        else:
            layer.entries[name] = entry
            layer.azure.pop(name, None)
    if url := layer.variables.get("ANTHROPIC_BASE_URL"):
        moved = {"anthropic": Provider(base_url=url, api_key_env="ANTHROPIC_API_KEY")}
        entry = layer.entries.get("providers", Entry({}, str(path or "environment (ANTHROPIC_BASE_URL)")))
        layer.entries["providers"] = replace(entry, value=moved | entry.value)
    for variable in given:
        if variable.startswith(_PREFIX) and variable not in _VARIABLES:
            layer.warnings += _near_miss(layer, variable, variables[variable][1], in_a_file=bool(path))
    return layer


def _near_miss(layer: Layer, variable: str, where: str, *, in_a_file: bool) -> list[str]:
    close = suggestion(variable.removeprefix(_PREFIX)[:100], DECLARED, cutoff=0.85)
    if not close:
        return [f"{where} is not a setting, and is ignored"] if in_a_file else []
    fault = f"{where} is not a setting; did you mean {_PREFIX}{close.upper()}?"
    if DECLARED[close].is_guard:
        raise UsageError(fault)
    layer.unread[close] = fault
    return [fault]
