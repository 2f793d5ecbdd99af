"""Running the user's `notify` command when a run ends or needs a person."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from textwrap import indent

from branchwork.config.masking import has_mask
from branchwork.data_structure.result import result_of
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.text import clip, encodable, one_line, printable

SECONDS = 60
UNANSWERED_SECONDS = 5.0
"""A question that is answered or pauses the run sooner gets no message of its own."""

_MOST_QUESTIONS = 5
_MOST_DOUBTS = 3
_SCRIPTS = (".sh", ".py", ".js", ".mjs", ".ts", ".rb", ".pl", ".ps1", ".bat")
_INTERPRETER = re.compile(r"(?:ba|z|da)?sh|source|\.|python[\d.]*|node|ruby|perl|php")
_RECIPES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json", ".npmrc")),
}
_WORDS = re.compile(r"""'([^']+)'|"([^"]+)"|([^\s;&|<>()'"]+)""")

Warn = Callable[[str], None]


@asynccontextmanager
async def notifying(command: str | None, state: RunState, warn: Warn) -> AsyncIterator[None]:
    """Around the driving of a run. Whoever interrupts or pauses it knows that already."""
    if not command:
        yield
        return
    if has_mask(command):
        warn("The --notify command held a secret, so it was not stored, and will not run. Pass it again to resume.")
    watching = asyncio.create_task(_tell_of_questions(command, state, warn))
    try:
        yield
    except Exception as error:
        await asyncio.to_thread(send, command, state, message(state, f"{type(error).__name__}: {error}"), warn)
        raise
    except asyncio.CancelledError:
        if state.ended:  # It came too late to stop the run.
            await asyncio.to_thread(send, command, state, message(state), warn)
        raise
    finally:
        watching.cancel()
    if is_news(state):
        await asyncio.to_thread(send, command, state, message(state), warn)


def is_news(state: RunState) -> bool:
    return state.ended or (state.status == "paused" and state.paused_for != "requested")


async def _tell_of_questions(command: str, state: RunState, warn: Warn) -> None:
    told: set[str] = set()
    while True:
        waiting = state.questions.keys() - told
        await asyncio.sleep(UNANSWERED_SECONDS)
        if still := waiting & state.questions.keys():
            told |= still
            await asyncio.to_thread(send, command, state, message(state), warn)


def message(state: RunState, error: str = "") -> str:
    """Each line of other people's words is indented, since `mail` can take a line that starts with ~ for a command."""
    status = "stopped on an error" if error else "has a question" if state.status == "running" else state.status
    details = indent(printable("\n".join(_details(state, error))), "  ", lambda _: True)
    command = "show" if state.ended else "attach" if state.questions and not error else "resume"
    return f"Branchwork run {state.id}: {status}\n{details}\nNext: branchwork {command} {state.id}\n"


def _details(state: RunState, error: str) -> Iterator[str]:
    yield one_line(state.start.goal.strip().partition("\n")[0], 100)
    result = result_of(state)
    if listed := result.task_list:
        yield f"{listed}."
    elif tasks := state.tree.children(state.tree.root):
        yield f"{sum(each.status == 'done' for each in tasks)} of {len(tasks)} subtasks are done."
    if branch := state.start.branch:
        yield f"Commits on the branch {branch.name}: {len(state.branch.commits)}."
    questions = list(state.questions.values())[:_MOST_QUESTIONS]
    yield from (f"{each.task}: {one_line(each.text, 300) or 'The plan waits for your review.'}" for each in questions)
    if why := error or (state.message if not (questions and state.paused_for == "person") else ""):
        yield clip(why, 600)
    doubts = [each.text for each in result.warning_details if each.about_checks]
    yield from (f"Warning: {one_line(each, 300)}" for each in doubts[:_MOST_DOUBTS])


def send(command: str, state: RunState, text: str, warn: Warn) -> None:
    """A command that fails costs the run nothing."""
    if has_mask(command):
        return
    # A program that a model left in the project's .venv must not stand in for the system's.
    folders = sorted(os.get_exec_path(), key=lambda folder: _is_inside(Path(os.path.abspath(folder)), state))
    # Nor may Python import what it left in the current folder.
    env = os.environ | {"PATH": os.pathsep.join(folders), "PYTHONSAFEPATH": "1"}
    if script := _rewritten_script(command, state, env["PATH"]):
        warn(f"The --notify command was not run: it runs outside the sandbox, and {script} changed during the run.")
        return
    # Files, not pipes, since a program that it leaves running would keep a pipe open.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as said:
        given.write(encodable(text).encode())
        given.seek(0)
        try:
            child = subprocess.Popen(
                command, shell=True, stdin=given, stdout=said, stderr=said, env=env, start_new_session=True
            )
            code = child.wait(SECONDS)
        except subprocess.TimeoutExpired:
            _end(child)
            warn(f"The --notify command was stopped after {SECONDS} seconds.")
        except (OSError, ValueError) as error:
            warn(f"The --notify command could not be started: {error}")
        else:
            said.seek(0)
            if code:
                words = one_line(printable(said.read(2_000).decode(errors="replace")), 300)
                warn(f"The --notify command failed with exit code {code}. {words}".strip())


def _end(child: "subprocess.Popen[bytes]") -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    child.kill()
    child.wait()


def _rewritten_script(command: str, state: RunState, search_path: str) -> str | None:
    """A script that the command runs, and that a model may have written."""
    for name in _scripts(command, search_path):
        with suppress(OSError, ValueError):
            path = Path(os.path.abspath(name))
            changed = max(path.stat().st_ctime, path.lstat().st_ctime)
            if path.is_file() and _is_inside(path, state) and changed > state.start.time:
                return name
    return None


def _scripts(command: str, search_path: str) -> Iterator[str]:
    """As against the files that it only reads or writes, such as an attachment."""
    interpreted = False
    for groups in _WORDS.findall(command):
        word = os.path.expanduser(os.path.expandvars("".join(groups)))
        if interpreted or word.endswith(_SCRIPTS):
            yield word
        with suppress(ValueError):
            yield from filter(None, [shutil.which(word, path=search_path)])
        yield from _RECIPES.get(program := os.path.basename(word), ())
        interpreted = bool(_INTERPRETER.fullmatch(program)) or (interpreted and word.startswith("-"))


def _is_inside(path: Path, state: RunState) -> bool:
    workspace = os.path.realpath(state.start.workspace)
    return any(Path(os.path.realpath(each)).is_relative_to(workspace) for each in (path, path.parent))
