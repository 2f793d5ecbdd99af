"""What the well-known agents need from the sandbox, and where they depart from the protocol."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

# The beginnings of the variables that choose a model's provider and hold its key.
_PROVIDERS = (
    *("ANTHROPIC_", "OPENAI_", "AZURE_OPENAI_", "GEMINI_", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_", "OPENROUTER_"),
    *("DEEPSEEK_", "GROQ_", "MISTRAL_", "XAI_", "TOGETHER_", "FIREWORKS_", "CEREBRAS_", "MOONSHOT_", "DASHSCOPE_"),
    *("OLLAMA_", "LLM_"),
)
_LAUNCHERS = ("npx", "bunx", "pnpx", "pnpm", "yarn", "npm", "node", "bun", "env")


@dataclass(frozen=True)
class Folder:
    """One of an agent's own, at `place` in the home folder. `variable` may move it, or else the folder `above` it."""

    place: str
    variable: str = ""
    above: bool = False

    @property
    def path(self) -> Path:
        if not os.path.isabs(moved := os.environ.get(self.variable, "")):
            return Path.home() / self.place
        return Path(moved, Path(self.place).name) if self.above else Path(moved)


@dataclass(frozen=True)
class Habits:
    """The defaults are for an agent that we do not know.

    `name` stands for `command`, which npm's `package` installs. `tested` is the version that our tests drive.

    `settings` are the entries of its first folder that tell it what to run, and so must not change. The first of them
    is created as `blank` if it is missing. `modes` and `asking` make it ask before it edits or runs a command.
    """

    name: str = ""
    command: tuple[str, ...] = ()
    package: str = ""
    tested: str = ""
    names: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = _PROVIDERS
    folders: tuple[Folder, ...] = ()
    settings: tuple[str, ...] = ()
    blank: str = "{}\n"
    copies: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    asking_mode: str = ""
    asking_variables: Mapping[str, str] = field(default_factory=dict)
    asking_advice: str = ""
    """What it is told when it is in the asking mode inside our sandbox."""
    sandboxed_mode: str = ""
    """For when our sandbox alone is to hold it."""
    unconfined_mode: str = ""
    """It switches on the agent's own sandbox."""
    reports_cost: bool = False
    counts_last_call: bool = False
    """The usage that it reports for a turn is that of the turn's last model call."""
    waits_in_silence: bool = False
    """It says nothing while it waits out a limit of its provider's."""

    @property
    def how_to_install(self) -> str:
        """On an older Node, npm picks an old version without a word."""
        return f"`npm install -g {self.package}@latest`, on Node 22 or later"

    def is_old(self, version: str) -> bool:
        numbers = [[int(part) for part in re.findall(r"[0-9]{1,9}", each)[:3]] for each in (version, self.tested)]
        return any(numbers[0]) and numbers[0] < numbers[1]  # A build from source calls itself 0.0.0, or "local".


CLAUDE = Habits(
    "claude",
    ("claude-agent-acp",),
    "@agentclientprotocol/claude-agent-acp",
    "0.117.1",
    ("claude-agent-acp", "claude-code-acp"),
    prefixes=("ANTHROPIC_", "CLAUDE_", "DISABLE_", "MAX_THINKING_", "BASH_MAX_", "BASH_DEFAULT_", "API_TIMEOUT_"),
    folders=(Folder(".claude", "CLAUDE_CONFIG_DIR"), *[Folder("Library/Keychains")] * (sys.platform == "darwin")),
    settings=("settings.json", "CLAUDE.md", "agents", "commands", "hooks", "plugins", "rules", "skills", "local"),
    copies=(".claude.json",),
    # Its turn would end while the job runs, with a promise for a result.
    variables={"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1"},
    asking_mode="default",
    sandboxed_mode="default",
    unconfined_mode="default",
    reports_cost=True,
)
KNOWN = (
    CLAUDE,
    Habits(
        "codex",
        ("codex-acp",),
        "@agentclientprotocol/codex-acp",
        "2.14.1",
        ("codex-acp",),
        prefixes=("OPENAI_", "AZURE_OPENAI_", "CODEX_", "MODEL_PROVIDER", "DEFAULT_AUTH_REQUEST", "NO_BROWSER"),
        folders=(Folder(".codex", "CODEX_HOME"),),
        settings=("config.toml", "hooks.json", "AGENTS.md", "rules", "prompts"),
        blank="",
        asking_mode="read-only",
        asking_advice="Your own sandbox cannot start here, so give each command sandbox_permissions=require_escalated.",
        sandboxed_mode="agent-full-access",  # Its own sandbox cannot start inside ours.
        unconfined_mode="workspace-write",
    ),
    Habits(
        "gemini",
        ("gemini", "--acp"),
        "@google/gemini-cli",
        "0.72.0",
        ("gemini", "gemini-cli"),
        prefixes=("GEMINI_", "GOOGLE_API_KEY", "GOOGLE_CLOUD_", "GOOGLE_GENAI_", "GOOGLE_GEMINI_", "GOOGLE_VERTEX_"),
        folders=(Folder(".gemini", "GEMINI_CLI_HOME", above=True),),
        settings=("settings.json", "trustedFolders.json", ".env", "GEMINI.md", "commands", "extensions", "policies"),
        variables={"GEMINI_PTY_INFO": "child_process"},  # Under Landlock there is no terminal to run a command in.
        asking_mode="default",
        sandboxed_mode="default",
        unconfined_mode="default",
    ),
    Habits(
        "opencode",
        ("opencode", "acp"),
        "opencode-ai",
        "1.19.5",
        ("opencode", "opencode-ai"),
        prefixes=("OPENCODE_", *_PROVIDERS),
        folders=(
            Folder(".config/opencode", "XDG_CONFIG_HOME", above=True),
            Folder(".cache/opencode", "XDG_CACHE_HOME", above=True),
            Folder(".local/share/opencode", "XDG_DATA_HOME", above=True),
            Folder(".local/state/opencode", "XDG_STATE_HOME", above=True),
        ),
        settings=("opencode.json", "opencode.jsonc", "config.json", "AGENTS.md", "agents", "commands", "plugins"),
        asking_variables={"OPENCODE_PERMISSION": '{"edit": "ask", "bash": "ask", "webfetch": "ask"}'},
        reports_cost=True,
        counts_last_call=True,
        waits_in_silence=True,
    ),
)


def spelled_out(words: Sequence[str]) -> list[str]:
    """The command, with a well-known agent's name replaced by what starts it as an ACP agent."""
    name, *rest = words
    program, *arguments = next((each.command for each in KNOWN if each.name == name), (name,))
    is_whole = {*arguments, "--experimental-acp"} & {*rest}
    return [program, *([] if is_whole else arguments), *rest]


def habits_of(arguments: Sequence[str]) -> Habits:
    """An agent is known by its program's name, or by the package that a launcher such as npx is given."""
    name = Path(arguments[0]).stem
    words = {part for word in arguments[1:] for part in re.split(r"[/\\@]", word)} if name in _LAUNCHERS else {name}
    own = re.split(r"\W", name)[0].upper() + "_"
    return next((each for each in KNOWN if words & set(each.names)), Habits(prefixes=(own, *_PROVIDERS)))
