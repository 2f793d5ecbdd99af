"""What scrolls by above the live tree: the model's words, its edits, and the end of what its commands print."""

from collections.abc import Iterator, Sequence
from difflib import unified_diff

from rich.text import Text

from branchwork.cli.views.marks import count, line, text
from branchwork.data_structure.messages import Call
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT
from branchwork.data_structure.text import clip, visible
from branchwork.report.wording import words_for

INDENT = "    "
_MOST_WORDS = 2_000
_MOST_COMMAND_LINES = 6
_MOST_EDIT_LINES = 12
_MOST_OUTPUT_LINES = 5
_MOST_COMPARED = 500
_SIGNS = {"+": "green", "-": "red"}
_FINDINGS = {"open": ("Finding", "red"), "fixed": ("Fixed", "green"), "concern": ("Concern", "yellow")}


def label(task: str) -> str:
    return "[goal]" if task == ROOT else f"[{task}]"


def said(event: ev.Replied) -> str:
    """What the model says beside its calls. A reply without any is a result, which has its own place."""
    message = event.reply.message
    words = message.content.strip() or str(message.arguments.get("thought") or "").strip()
    return words if message.calls else ""


class Activity:
    """It remembers the calls under way, since a call is shown together with its result."""

    def __init__(self) -> None:
        self._calls: dict[tuple[str, str], Call | None] = {}

    def lines(self, event: ev.Event, state: RunState) -> Iterator[Text]:
        """Code and output are marked `no_wrap`, to be cut at the edge of the screen."""
        match event:
            case ev.Replied() if words := said(event):
                yield _heading(event, clip(words, _MOST_WORDS))
            case ev.CallStarted():
                self._calls[event.worker, event.conversation] = state.conversation(event, event.stage).call
            case ev.CallFinished() if call := self._calls.pop((event.worker, event.conversation), None):
                yield from _call(call, event)
            case ev.Progressed():
                yield _heading(event, line(event.text))
                yield from _tail(event.detail)
            case ev.AttemptFailed() | ev.TaskFailed() | ev.MergeRefused() | ev.RivalEnded():
                yield _heading(event, line(str(words_for(event)), 400), "red")
            case ev.HuntEnded() | ev.Confirmed():
                for each in event.findings:
                    kind, style = _FINDINGS[each.status]
                    yield _heading(event, line(f"{kind}: {each.description}", 400), style)
            case ev.Noted():
                yield from (_heading(event, line(f"Assumed: {each}", 400), "yellow") for each in event.assumptions)
            case ev.Committed() | ev.Blocked() | ev.Dropped() | ev.HuntBegan(task="0", slices=[_, *_]):
                yield _heading(event, line(str(words_for(event))))
            case ev.PlanEdited(stage="refine"):
                yield _heading(event, line(words_for(event).title, 400), "yellow")


def _call(call: Call, result: ev.CallFinished) -> Iterator[Text]:
    style = "cyan" if result.ok else "red"
    match call.name, call.arguments:
        case "edit_file", {"old": str(old), "new": str(new)} if result.ok:
            yield _heading(result, line(result.output), style)
            before, after = (each.splitlines()[:_MOST_COMPARED] for each in (old, new))
            changes = list(unified_diff(before, after, n=1, lineterm=""))[3:]
            yield from _edit(["..." if each.startswith("@@") else each for each in changes])
        case "write_file", {"content": str(content)} if result.ok:
            yield _heading(result, line(result.output), style)
            yield from _edit([f"+{each}" for each in content.splitlines()])
        case ("shell", {"command": str(code)}) | ("python", {"code": str(code)}):
            first, *rest = visible(code).strip().split("\n")
            yield _heading(result, f"{'$' if call.name == 'shell' else '>>>'} {line(first, 400)}", style)
            yield from (_row(each, style) for each in _head(rest, _MOST_COMMAND_LINES - 1))
            yield from _tail(result.output)
        case _:
            yield _heading(result, line(f"{call.name} {next(iter(call.arguments.values()), '')}"), style)
            if not result.ok:
                yield from _tail(result.output)


def _edit(lines: Sequence[str]) -> Iterator[Text]:
    return (_row(visible(each), _SIGNS.get(each[:1], "dim")) for each in _head(lines, _MOST_EDIT_LINES))


def _head(lines: Sequence[str], most: int) -> Sequence[str]:
    return lines if len(lines) <= most + 1 else [*lines[:most], f"... {count(len(lines) - most, 'more line')}"]


def _tail(output: str) -> Iterator[Text]:
    lines = output.rstrip().splitlines()
    if (hidden := len(lines) - _MOST_OUTPUT_LINES) > 1:
        lines = [f"... {count(hidden, 'earlier line')}", *lines[hidden:]]
    return (_row(each, "dim") for each in lines)


def _heading(event: ev.Event, words: str, style: str = "") -> Text:
    return Text.assemble((f"{label(event.worker)} ", "dim"), text(words, style))


def _row(words: str, style: str) -> Text:
    row = text(INDENT + words[:500].expandtabs(4), style)
    row.no_wrap = True
    return row
