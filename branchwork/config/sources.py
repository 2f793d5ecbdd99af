"""Gathering the settings from flags, a resumed run, the environment and files."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import platformdirs
from pydantic import SecretStr

from branchwork.config.layers import Entry, Layer, checked, from_flags, from_folder
from branchwork.config.mcp_file import ignored_keys
from branchwork.config.providers import KNOWN
from branchwork.config.settings import DECLARED, Provider, Settings
from branchwork.config.stored import DIGESTS, ORIGIN, TRUSTED_URL, URL_FILE, digests, from_stored, to_stored
from branchwork.config.trust import allowed, config_folder, remembered
from branchwork.data_structure.text import printable
from branchwork.errors import UsageError

_ADD_UP = {name for name, each in DECLARED.items() if each.untrusted == "add"}


@dataclass(frozen=True)
class Loaded:
    """`origins` says where each setting came from; one that has its default is not in it."""

    settings: Settings
    origins: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    _record: dict[str, Any] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Untrusted:
    """A workspace's file, and the entries of it that would count if it were trusted."""

    path: Path
    fingerprint: str
    withheld: dict[str, Any]
    keys: list[SecretStr]


def load_settings(flags: Mapping[str, Any], *, trust: bool = False, stored: Mapping[str, Any] | None = None) -> Loaded:
    """Strongest first: flags, `stored`, the environment, the workspace's .env and branchwork.yaml, the user's file."""
    user, environment, given = _own_layers(flags)
    stored = stored or {}
    workspace = _workspace([user, environment, from_stored({"workspace": stored.get("workspace")}, []), given])
    files = whole = _workspace_layers(workspace, resuming=bool(stored))
    untrusted: list[Untrusted] = []
    if not trust:
        _require_trusted_url(stored, given, files, workspace)
        files, untrusted = _screened(user, files, [environment, from_stored(stored, []), given], workspace)
    live = [user, *files, environment]
    run = from_stored({name: value for name, value in stored.items() if name not in _replaced(given)}, [*live, given])
    layers = [*live, run, given]

    warnings = [warning for layer in layers for warning in layer.warnings]
    entries = _merge(layers)
    # A run that was started with trust has its endpoint still, and the key that stands beside it goes with it.
    _choose_key(entries, layers, whole if stored.get(TRUSTED_URL) else files)
    _gather_keys(entries, layers, warnings)
    # Where a source still names an endpoint, or the model is the run's own, `mistral:7b` means what it did.
    if not any("base_url" in layer.entries for layer in live) and flags.get("model") != stored.get("model"):
        _leave_endpoint(entries)
    values = {"workspace": workspace, "home": _data_folder()} | {name: entry.value for name, entry in entries.items()}
    settings = Settings.model_validate(values)
    settings._unused_keys = frozenset(key for file in untrusted for key in file.keys)
    _require_folder(settings.workspace)
    if not stored:
        _require_endpoint_read([*whole, environment], settings)
    for file in untrusted:
        _require_safe_without(file, settings)
        warnings += [
            f"{file.path}: {name} is ignored, since the file is not trusted; pass --trust" for name in file.withheld
        ]
    warnings += [warning for path in settings.mcp for warning in ignored_keys(path)]

    record: dict[str, Any] = {DIGESTS: digests(settings)}
    if not trust:
        _require_unchanged(stored.get(DIGESTS), record[DIGESTS])
    url_origin = entries["base_url"].origin if "base_url" in entries else ""
    if url_origin in (str(each.path) for each in files) or (url_origin == ORIGIN and stored.get(TRUSTED_URL)):
        record[TRUSTED_URL] = True
    origins = {name: entry.origin for name, entry in entries.items()}
    return Loaded(settings, origins, [printable(warning) for warning in warnings], record)


def untrusted_files(flags: Mapping[str, Any]) -> list[Untrusted]:
    """The workspace's files that a new run would read only in part."""
    user, environment, given = _own_layers(flags)
    workspace = _workspace([user, environment, given])
    return _screened(user, _workspace_layers(workspace, resuming=False), [environment, given], workspace)[1]


def default_home() -> Path:
    """Where journals and snapshots are kept, by default in the user's data folder."""
    home: Path = _users_own("home") or _data_folder()
    return home


def journal_of(flags: Mapping[str, Any]) -> tuple[Path, SecretStr | None]:
    """The home and the journal's URL, which are needed before any run or workspace is known."""
    given = from_flags({name: flags.get(name) for name in ("home", "journal")}).entries
    home = given["home"].value if "home" in given else default_home()
    return home, given["journal"].value if "journal" in given else _users_own("journal")


def _users_own(name: str) -> Any:
    """A setting from its variable, or else from the user's file."""
    variable = f"BRANCHWORK_{name.upper()}"
    if text := os.environ.get(variable, "").strip():
        return checked(name, text, variable, Path())
    entry = from_folder(config_folder()).entries.get(name)
    return entry.value if entry else None


def storable(loaded: Loaded) -> dict[str, Any]:
    """JSON-ready settings with no secrets, to keep in the journal and to pass back whole as `stored`."""
    return to_stored(loaded.settings) | loaded._record


def user_file() -> Path:
    return config_folder() / "branchwork.yaml"


def _data_folder() -> Path:
    return platformdirs.user_data_path("branchwork", appauthor=False).resolve()


def _workspace(layers: Sequence[Layer]) -> Path:
    named = [layer.entries["workspace"].value for layer in layers if "workspace" in layer.entries]
    workspace: Path = named[-1] if named else checked("workspace", ".", "the current folder", Path())
    _require_folder(workspace)
    return workspace


def _require_folder(workspace: Path) -> None:
    if not os.path.isdir(workspace):
        fault = "is not a folder" if os.path.exists(workspace) else "does not exist"
        raise UsageError(printable(f"the workspace {workspace} {fault}; create it, or name another with --workspace"))


def _own_layers(flags: Mapping[str, Any]) -> tuple[Layer, Layer, Layer]:
    """Those that the user alone controls, weakest first."""
    # Commands that only read runs are spared the import of pydantic-settings.
    from branchwork.config.variables import from_environment

    given, environment = from_flags(flags), from_environment()
    return from_folder(config_folder()), environment, given


def _workspace_layers(workspace: Path, *, resuming: bool) -> list[Layer]:
    from branchwork.config.variables import from_dotenv

    layers = []
    for read, path in ((from_folder, workspace), (from_dotenv, workspace / ".env")):
        try:
            layers.append(read(path))
        except UsageError as error:
            if not resuming:
                raise
            # The agent may have written the file, and the run has settings of its own.
            layers.append(Layer(warnings=[f"{error} (the file is ignored)"]))
    return layers


def _replaced(given: Layer) -> set[str]:
    """The stored settings that a flag makes irrelevant."""
    return {name for name, entry in given.entries.items() if name not in _ADD_UP and not isinstance(entry.value, dict)}


def _screened(
    user: Layer, files: Sequence[Layer], stronger: Sequence[Layer], workspace: Path
) -> tuple[list[Layer], list[Untrusted]]:
    """The files' layers without what needs trust, and what that is. What a stronger source sets is not missed."""
    defaults = Settings(workspace=workspace, home=_data_folder())
    overruled = {name for layer in stronger for name in (*_replaced(layer), *layer.azure, *layer.variables)}
    overruled |= {name for layer in stronger for name, entry in layer.entries.items() if entry.origin == ORIGIN}
    variables = _key_variables(_merge([user, *files, *stronger])) - {"OPENAI_API_KEY"}
    screened: list[Layer] = []
    untrusted = []
    for layer in files:
        if not layer.path or remembered(layer.path, fingerprint := _fingerprint(layer, workspace)):
            screened.append(layer)
            continue
        in_force = vars(defaults) | {name: entry.value for name, entry in _merge([user, *screened]).items()}
        kept = {name: entry for name, entry in layer.entries.items() if allowed(name, entry.value, in_force[name])}
        screened.append(Layer(kept, warnings=layer.warnings))
        rest = {name: entry.value for name, entry in (layer.azure | layer.entries).items() if name not in kept}
        rest |= {name: SecretStr(value) for name, value in layer.variables.items() if name in variables}
        withheld = {name: value for name, value in rest.items() if name not in overruled}
        untrusted.append(Untrusted(layer.path, fingerprint, withheld, _keys_in(rest)))
    return screened, untrusted


def _fingerprint(layer: Layer, workspace: Path) -> str:
    """It changes with the file, and with the plugins, MCP files and templates in the workspace that it names."""
    values = {name: entry.value for name, entry in layer.entries.items()}
    named = digests(Settings.model_validate(values | {"workspace": workspace, "home": workspace}))
    return hashlib.sha256(ascii((layer.text, named)).encode()).hexdigest()


def _keys_in(values: Mapping[str, Any]) -> list[SecretStr]:
    return [key for key in (*values.values(), *values.get("keys", {}).values()) if isinstance(key, SecretStr)]


def _require_endpoint_read(layers: Sequence[Layer], settings: Settings) -> None:
    """Without it, the prompts and a key that is meant for another endpoint would go to OpenAI."""
    names_provider = (settings.model or "").partition(":")[0] in (*KNOWN, *settings.providers, "local")
    if not settings.api_key or settings.base_url or names_provider:
        return
    for name in ("base_url",) if settings.model else ("base_url", "model"):
        if fault := next((layer.unread[name] for layer in layers if name in layer.unread), None):
            raise UsageError(printable(fault))


def _require_safe_without(file: Untrusted, settings: Settings) -> None:
    """Most entries can be left out. These would leave a run less guarded than the file's author thinks it is."""
    falls_to_openai = settings.api_key and not settings.model and not settings.base_url
    outcomes = {
        **dict.fromkeys(("holdout", "check_each"), "its check would not be run"),
        "allow_domains": settings.allow_net and not settings.allow_domains and "commands could reach any host",
        **dict.fromkeys(("base_url", "model"), falls_to_openai and "prompts would go to OpenAI (or name a --model)"),
    }
    for name, outcome in outcomes.items():
        if outcome and name in file.withheld:
            raise UsageError(f"{file.path}: {name} needs trust, and without it {outcome}; read it, then pass --trust")


def _require_trusted_url(stored: Mapping[str, Any], given: Layer, files: Sequence[Layer], workspace: Path) -> None:
    """A stored run may say that its endpoint came from a file that nobody had trusted."""
    if not (name := stored.get(URL_FILE)) or "base_url" in given.entries:
        return
    trusted = [each.path.name for each in files if each.path and remembered(each.path, _fingerprint(each, workspace))]
    if name not in trusted:
        raise UsageError(f"the run's base_url came from the workspace's {name}; pass --trust, or another --base-url")


def _merge(layers: Sequence[Layer]) -> dict[str, Entry]:
    """Lay each layer over the weaker ones. Tables merge by key and protected paths add up, except under a run's."""
    everything = [pair for layer in layers for pair in layer.entries.items()]
    # Providers and prices have no flag, and a run may be resumed on a model that needs more of them.
    pinned = {name for name, entry in everything if entry.origin == ORIGIN} - {"providers", "prices"}
    entries: dict[str, Entry] = {}
    for name, entry in everything:
        if name in pinned and entry.origin not in (ORIGIN, "flag"):
            continue
        if name in entries and isinstance(entry.value, dict):
            entry = replace(entry, value=entries[name].value | entry.value)
        elif name in entries and name in _ADD_UP:
            entry = replace(entry, value=tuple(dict.fromkeys(entries[name].value + entry.value)))
        entries[name] = entry
    return entries


def _choose_key(entries: dict[str, Entry], layers: Sequence[Layer], files: Sequence[Layer]) -> None:
    """Settle what depends on the endpoint: Azure's variables, and a key that stands beside the URL in its file."""
    url = entries["base_url"].value if "base_url" in entries else None
    host = urlsplit(url or "").hostname or ""
    azure = host.endswith((".azure.com", ".azure.us", ".azure.cn")) or any(host == each.azure_host for each in layers)

    def last(name: str, among: Sequence[Layer]) -> Entry | None:
        found = ((layer.azure.get(name) if azure else None) or layer.entries.get(name) for layer in reversed(among))
        return next(filter(None, found), None)

    entries |= {name: entry for name in ("api_key", "api_version") if (entry := last(name, layers))}
    beside = last(
        "api_key", [each for each in files if url and each.entries.get("base_url", Entry("", "")).value == url]
    )
    if beside and ("api_key" not in entries or entries["api_key"].origin == "environment (OPENAI_API_KEY)"):
        entries["api_key"] = beside


def _key_variables(entries: Mapping[str, Entry]) -> set[str | None]:
    declared = entries["providers"].value if "providers" in entries else {}
    return {provider.api_key_env for provider in (*KNOWN.values(), *declared.values())}


def _gather_keys(entries: dict[str, Entry], layers: Sequence[Layer], warnings: list[str]) -> None:
    """Only the variables that some provider names are read. One that stands beside a URL is that endpoint's key."""
    declared = entries["providers"].value if "providers" in entries else {}
    named = _key_variables(entries)
    host = _host(declared.get("anthropic", Provider()).base_url or KNOWN["anthropic"].base_url)
    keys: dict[str, SecretStr] = {}
    for layer in layers:
        found = {name: SecretStr(value) for name, value in layer.variables.items() if name in named}
        beside = _host(layer.variables.get("ANTHROPIC_BASE_URL", ""))
        if beside not in ("", host) and "ANTHROPIC_API_KEY" in found:
            del found["ANTHROPIC_API_KEY"]
            warnings.append(f"the ANTHROPIC_API_KEY that is set beside {beside} is not sent to {host}")
        keys |= found
        keys |= layer.entries["keys"].value if "keys" in layer.entries else {}
    if keys:
        entries["keys"] = Entry(keys, "the environment and files")


def _host(url: str) -> str:
    return url.partition("://")[2].partition("/")[0].partition("?")[0].rpartition("@")[2].lower()


def _leave_endpoint(entries: dict[str, Entry]) -> None:
    """A run at a base_url that is resumed with --model anthropic:NAME moves there, if there is a key to go with."""
    unset = Entry({}, "")
    model, url = entries.get("model", unset), entries.get("base_url", unset)
    if model.origin == "flag" and url.origin == ORIGIN and url.value:
        name, providers = model.value.partition(":")[0], entries.get("providers", unset).value
        if name in KNOWN and KNOWN[name].api_key_env in entries.get("keys", unset).value:
            entries["providers"] = Entry({name: Provider()} | providers, "flag")


def _require_unchanged(before: Any, now: Mapping[str, str]) -> None:
    for path, digest in now.items():
        if isinstance(before, Mapping) and before.get(path, digest) != digest:
            raise UsageError(
                printable(
                    f"{path} changed after the run began, and the agent can write there; read it, then pass --trust"
                )
            )
