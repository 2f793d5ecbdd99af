"""Every setting, each declared once. `data_structure.setting` says what a declaration can hold."""

import os
import re
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, PrivateAttr, SecretStr, model_validator

from branchwork.config import values
from branchwork.config.mcp_guards import names_tool, server_guards
from branchwork.data_structure.base import Record
from branchwork.data_structure.limits import Limits
from branchwork.data_structure.setting import Section, declared, setting

Api = Literal["auto", "chat", "responses", "messages"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

_NAMES_A_KEY = re.compile(r"(?:key|token|secret|authorization|bearer)$", re.IGNORECASE)
_LIKE_A_KEY = re.compile(r"\w\S{15,}")  # Not a path, nor a word that a file may well need.


class Provider(Record):
    """An endpoint with a name. One that Branchwork knows by that name needs no field."""

    base_url: str = ""
    api_key_env: str | None = Field(None, pattern="^[A-Za-z0-9_]+$")
    headers: dict[str, SecretStr] = Field(default_factory=dict)
    api: Api = "auto"


class Price(Record):
    """US dollars for a million tokens. Tokens read from the cache or written to it cost `input` unless set."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(None, ge=0)
    cache_write: float | None = Field(None, ge=0)


class McpServer(Record):
    """One entry of `mcpServers`: a program to start (`command`) or a streamable HTTP endpoint (`url`)."""

    # Other assistants write keys of their own; `mcp_file.ignored_keys` names them.
    model_config = ConfigDict(extra="ignore")

    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, SecretStr] = Field(default_factory=dict)
    cwd: str | None = None
    url: str | None = None
    headers: dict[str, SecretStr] = Field(default_factory=dict)
    timeout: float = Field(60, gt=0)
    disabled: bool = False
    disabled_tools: tuple[str, ...] = ()
    enabled_tools: tuple[str, ...] | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_guards(cls, entry: Any) -> Any:
        return entry | server_guards(entry) if isinstance(entry, dict) else entry

    def offers(self, name: str, tool: str) -> bool:
        """Whether a model may use that tool of this server, whose name is `name`."""
        allowed = self.enabled_tools is None or any(names_tool(each, name, tool) for each in self.enabled_tools)
        return allowed and not any(names_tool(each, name, tool) for each in self.disabled_tools)


def _model(description: str) -> Any:
    return setting(None, description, Section.MODEL, metavar="NAME", settle=values.model)


def _url(default: str | None, description: str, section: Section, **more: Any) -> Any:
    return setting(default, description, section, metavar="URL", stored="url", settle=values.url, **more)


def _timeout(default: float, description: str, section: Section) -> Any:
    return setting(default, description, section, metavar="SECONDS", untrusted="set", gt=0)


def _code(default: Any, description: str, metavar: str, **more: Any) -> Any:
    return setting(default, description, Section.EXTENSIONS, metavar=metavar, names_code=True, **more)


class Settings(Limits):
    """What a run works with. `config.sources.load_settings` gathers it from flags, the environment and files."""

    # Every command has --workspace and --journal, so `cli.options` makes those two itself.
    workspace: Path = setting(Path(), "The folder that the tools work in.", None)
    # The journal is wherever it was found, which may have moved.
    home: Path = setting(..., "Where journals and snapshots are kept.", None, stored="never")
    journal: SecretStr | None = setting(
        None, "A postgresql:// URL, to keep the journal there.", None, stored="never", settle=values.postgres_url
    )
    temporal: str | None = setting(
        None,
        "A Temporal server's HOST:PORT, to run on its workers.",
        Section.CLUSTER,
        metavar="ADDRESS",
        settle=values.address,
    )
    task_queue: str = setting(
        "branchwork", "The workers' Temporal queue.", Section.CLUSTER, metavar="NAME", min_length=1, max_length=200
    )
    worker_timeout: float = setting(
        30, "Seconds before a silent worker is replaced.", Section.CLUSTER, metavar="SECONDS", ge=2, le=3_600
    )

    model: str | None = _model("NAME, PROVIDER[:NAME], agent:CMD, local, local:REPO or local:FILE.gguf.")
    models: dict[str, str] = setting({}, "Another model for an ability.", None, settle=values.models)
    effort: Effort | None = setting(None, "How much a model should think.", Section.MODEL)
    fallback_model: str | None = _model("A model to take over in an outage.")
    stronger_model: str | None = _model("A model to do the work after a failed attempt.")
    providers: dict[str, Provider] = setting(
        {}, "More endpoints, by name.", None, stored="table", settle=values.providers
    )
    keys: dict[str, SecretStr] = setting({}, "Providers' keys, by their variable.", None, stored="never")
    base_url: str | None = _url(
        None,
        "An OpenAI-compatible endpoint.",
        Section.MODEL,
        variables=("AZURE_OPENAI_ENDPOINT", "OPENAI_API_BASE", "OPENAI_BASE_URL"),
    )
    # A key on the command line would show in the process list and the shell's history.
    api_key: SecretStr | None = setting(
        None,
        "The endpoint's key.",
        None,
        variables=("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY"),
        stored="never",
        settle=values.key,
    )
    call_mode: Literal["auto", "tools", "schema", "text"] = setting(
        "auto", "How a model calls functions.", Section.MODEL
    )
    profile: Literal["auto", "standard", "small"] = setting(
        "auto",
        "Whether the model is steered as a small one; by default, if it has no native tool calls.",
        Section.MODEL,
    )
    context_window: int | None = setting(None, "Tokens; by default the endpoint's own figure.", Section.MODEL, ge=2_000)
    seed: int | None = setting(
        None, "The sampling seed, where the endpoint has one.", Section.MODEL, untrusted="set", ge=0, le=2**31 - 1
    )
    api: Api = setting("auto", "The wire format.", Section.MODEL)
    api_version: str | None = setting(
        None, "Azure OpenAI's api-version.", Section.MODEL, variables=("OPENAI_API_VERSION",)
    )
    extra_body: dict[str, Any] = setting({}, "Extra fields for every request.", None, stored="table")
    prices: dict[str, Price] = setting({}, "Prices by model name.", None)
    request_timeout: float = _timeout(1_800, "Seconds for one whole request.", Section.MODEL)
    idle_timeout: float = _timeout(300, "Seconds that a reply's stream may be silent.", Section.MODEL)
    max_retries: int | None = setting(
        None,
        "Retries of a failed request before the run pauses; by default, an outage is waited out for 24 hours.",
        Section.MODEL,
        untrusted="set",
        ge=0,
        le=100,
    )

    check_each: tuple[str, ...] = setting(
        (), "A command that must exit 0 after every subtask.", Section.VERIFICATION, metavar="CMD", guard=True
    )
    holdout: tuple[str, ...] = setting(
        (), "A check whose command, files and output no model sees.", Section.VERIFICATION, metavar="CMD", guard=True
    )
    protect: tuple[str, ...] = setting(
        (), "Paths in the workspace that must not change.", Section.VERIFICATION, metavar="PATH", untrusted="add"
    )
    protect_existing: tuple[str, ...] = setting(
        (), "As --protect, but new files may be added.", Section.VERIFICATION, metavar="PATH", untrusted="add"
    )
    check_timeout: float = _timeout(1_800, "The most seconds for one check.", Section.VERIFICATION)
    ask: bool = setting(False, "Let the planner and the executor ask you questions.", Section.PERSON, untrusted="set")
    detach: bool = setting(
        False, "Go on in the background, even if the terminal is closed.", Section.PERSON, stored="never"
    )
    notify: str | None = setting(
        None,
        "A command to run when the run ends or needs you. It gets a message on standard input.",
        Section.PERSON,
        metavar="CMD",
        stored="command",
    )
    approve: bool = setting(False, "Ask before each tool call that has side effects.", Section.PERSON, strictest=True)

    sandbox: Literal["auto", "none", "bubblewrap", "landlock", "seatbelt"] = setting(
        "auto", "How commands are confined.", Section.SAFETY, strictest="bubblewrap"
    )
    allow_net: bool = setting(False, "Let commands use the network.", Section.SAFETY, strictest=False)
    allow_domains: tuple[str, ...] = setting(
        (),
        "The only hosts that commands may reach.",
        Section.SAFETY,
        metavar="HOST",
        flag="allow-domain",
        strictest=(),
        settle=values.domains,
    )
    allow_read: tuple[Path, ...] = setting(
        (), "More paths that commands may read.", Section.SAFETY, metavar="PATH", strictest=()
    )
    pass_env: tuple[str, ...] = setting(
        (),
        "Names of more environment variables that commands get.",
        Section.SAFETY,
        metavar="NAME",
        strictest=(),
        settle=values.variable_names,
    )
    command_timeout: float = _timeout(120, "Seconds for one command.", Section.SAFETY)
    snapshots: bool = setting(
        True, "Keep snapshots of the workspace for diff and undo.", Section.SAFETY, strictest=True
    )

    web: bool = setting(False, "Give the executor wikipedia, web_search and fetch_url.", Section.WEB, strictest=False)
    allow_hosts: tuple[str, ...] = setting(
        (), "Private hosts that the web tools may reach.", Section.WEB, metavar="HOST", flag="allow-host", strictest=()
    )
    searxng_url: str | None = _url(None, "A SearXNG instance for web_search.", Section.WEB)
    wikipedia_url: str = _url("https://{language}.wikipedia.org", "Wikipedia's base URL.", Section.WEB)
    contact: str | None = setting(None, "Your e-mail address or URL, for the User-Agent of web requests.", Section.WEB)

    agent: str | None = setting(
        None,
        "The agent that does the work: claude, codex, gemini, opencode, or an ACP agent's command.",
        Section.EXTENSIONS,
        metavar="CMD",
        stored="command",
    )
    agent_folders: tuple[Path, ...] = setting(
        (),
        "More folders that the ACP agent may read and write.",
        Section.EXTENSIONS,
        metavar="DIR",
        flag="agent-folder",
    )
    plugins: tuple[str, ...] = _code(
        (), "Modules, Python files or YAML agents to load.", "FILE", flag="plugin", settle=values.plugins
    )
    mcp: tuple[Path, ...] = _code((), "JSON files of mcpServers.", "FILE")
    mcp_servers: dict[str, McpServer] = setting({}, "MCP servers by name.", None, stored="table", settle=values.servers)
    prompts: Path | None = _code(None, "A folder of templates that replace the built-in ones.", "DIR")
    functions: Path | None = _code(None, "A folder of schemas that replace the built-in ones.", "DIR")
    tune_prompts: bool = setting(False, "Have a model adapt each agent's prompt to its task.", Section.EXTENSIONS)
    trace_content: bool = setting(
        False, "Put prompt and result text into OpenTelemetry spans.", Section.EXTENSIONS, strictest=False
    )

    _stands_for: tuple[Path, Path] | None = PrivateAttr(None)
    """On a branch: the top of the user's checkout, and that of the worktree which takes its place."""
    _unused_keys: frozenset[SecretStr] = PrivateAttr(frozenset())
    """Keys in a workspace's file that is not trusted. They are sent nowhere, but are secrets all the same."""

    @property
    def agent_commands(self) -> list[str]:
        """Those of `agent`, and of the models that are agents."""
        commands = [self.agent, *map(self.agent_in, (self.model, *self.models.values()))]
        return list(dict.fromkeys(filter(None, commands)))

    def agent_in(self, model: str | None) -> str | None:
        """The command in a model's name of the form `agent:COMMAND`. A provider of that name comes first."""
        prefix, colon, command = (model or "").partition(":")
        return command.strip() if colon and prefix == "agent" and prefix not in self.providers else None

    @property
    def secrets(self) -> set[SecretStr]:
        """Every key, to be kept out of the journal: ours, and those of the programs that we start."""
        tables = [each.headers for each in self.providers.values()]
        tables += (table for server in self.mcp_servers.values() for table in (server.env, server.headers))
        named = [(name, value.get_secret_value()) for table in tables for name, value in table.items()]
        has_agent = bool(self.agent_commands)
        named += ((name, value) for name, value in os.environ.items() if has_agent or name in self.pass_env)
        named += pairwise(re.split(r"""[\s='":]+""", self.agent or ""))
        # A header's key comes after its scheme, as in `Bearer KEY`.
        words = (value.strip().rpartition(" ")[2] for name, value in named if _NAMES_A_KEY.search(name))
        others = map(SecretStr, filter(_LIKE_A_KEY.fullmatch, words))
        return {*self.keys.values(), *([self.api_key] if self.api_key else []), *self._unused_keys, *others}

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})


DECLARED = {name: declared(field) for name, field in Settings.model_fields.items()}


def flag(name: str) -> str:
    return "--" + ((name in DECLARED and DECLARED[name].flag) or name.replace("_", "-"))
