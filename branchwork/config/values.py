"""The checks of settings that a type cannot make. Each takes a value and the folder that its paths start from."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import SecretStr

from branchwork.config.domains import Domain


def absolute(path: str | Path, folder: Path) -> Path:
    try:
        return Path(os.path.realpath(folder / os.path.expanduser(path)))
    except (OSError, ValueError) as error:
        raise ValueError(f"is not a usable path ({error}); correct it") from None


def url(text: str, _: Path) -> str:
    text = text.strip()
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not text.isprintable() or " " in text:
        raise ValueError("is not a URL; write it in full, such as http://localhost:11434/v1")
    return text


def postgres_url(secret: SecretStr, _: Path) -> SecretStr:
    if not (text := secret.get_secret_value().strip()).startswith(("postgresql://", "postgres://")):
        raise ValueError("is not a PostgreSQL URL; write postgresql://USER@HOST:PORT/DATABASE")
    return SecretStr(text)


def address(text: str, _: Path) -> str:
    if text and not re.fullmatch(r"(?:[\w.-]{1,253}|\[[0-9a-fA-F:.]+\]):[0-9]{1,5}", text):
        raise ValueError("is not an address; write HOST:PORT, such as localhost:7233")
    return text


def domains(entries: tuple[str, ...], _: Path) -> tuple[str, ...]:
    if not all(map(Domain.parse, entries)):
        raise ValueError("takes hosts; write each as example.com, *.example.com or example.com:8443")
    return entries


def variable_names(names: tuple[str, ...], _: Path) -> tuple[str, ...]:
    if not all(name.isidentifier() for name in names):
        raise ValueError("takes the names of variables, such as DATABASE_URL; set the value in your shell")
    return names


def key(secret: SecretStr, _: Path) -> SecretStr:
    text = secret.get_secret_value().strip()
    if not (text.isascii() and text.isprintable()):
        raise ValueError("holds a character that no key has; paste it again, with no curly quotes")
    return SecretStr(text)


def model(name: str, folder: Path) -> str:
    if name.startswith("local:") and name.lower().endswith(".gguf"):
        # Not resolved: a model cache links each name to a blob whose own name has no .gguf.
        return "local:" + os.path.abspath(folder / os.path.expanduser(name.removeprefix("local:")))
    return name


def models(by_ability: dict[str, str], folder: Path) -> dict[str, str]:
    return {ability: model(name, folder) for ability, name in by_ability.items()}


def plugins(names: tuple[str, ...], folder: Path) -> tuple[str, ...]:
    is_path = re.compile(r"[/\\]|\.(py|ya?ml|json)$", re.IGNORECASE).search
    return tuple(str(absolute(name, folder)) if is_path(name) else name for name in names)


def servers(by_name: dict[str, Any], folder: Path) -> dict[str, Any]:
    return {
        name: server.model_copy(update={"cwd": str(absolute(server.cwd, folder))}) if server.cwd else server
        for name, server in by_name.items()
    }


def providers(by_name: dict[str, Any], folder: Path) -> dict[str, Any]:
    for name, provider in by_name.items():
        if name == "local" or not re.fullmatch(r"[\w.-]{1,40}", name):
            raise ValueError(f"cannot have one named {name[:40]!r}; use one word, other than local")
        try:
            if provider.base_url:
                url(provider.base_url, folder)
        except ValueError as error:
            raise ValueError(f"has a fault: the base_url of {name} {error}") from None
        for header, text in provider.headers.items():
            if not re.fullmatch(r"[\w-]+\n[!-~](?:[ -~]*[!-~])?", f"{header}\n{text.get_secret_value()}", re.ASCII):
                raise ValueError(f"has a fault: the header {header[:40]!r} of {name} is not one line of ASCII")
    return by_name
