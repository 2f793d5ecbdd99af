"""A run's events as OpenTelemetry spans, by the GenAI conventions. It imports the API, so it is imported on use."""

import json
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from opentelemetry.trace import Span, SpanKind, StatusCode, TracerProvider, set_span_in_context

from branchwork.data_structure.conversation import Conversation
from branchwork.data_structure.messages import Usage
from branchwork.data_structure.run import events as ev
from branchwork.data_structure.run.state import RunState
from branchwork.data_structure.subtask import ROOT, Subtask
from branchwork.data_structure.text import clip, encodable
from branchwork.tools.run_tools import FIND_TOOLS

_TEXT = 8_000
_FINISH_REASONS = {"cut": "length", "filtered": "content_filter"}
_MAY_END_SUBTASKS = (ev.TaskDone, ev.TaskSkipped, ev.PlanEdited, ev.RefinementEnded, ev.RefinementRefused, ev.Reviewed)


@dataclass(frozen=True)
class _Open:
    span: Span
    start: float


class Spans:
    """The spans of one process's turn at a run. Parents are given outright, so parallel subtasks cannot mix.

    Text from the user, a model or a tool goes through `_content` alone.
    """

    def __init__(
        self,
        provider: TracerProvider,
        state: RunState,
        models: Mapping[str, str],
        tools: Collection[str],
        with_content: bool,
    ) -> None:
        self._tracer = provider.get_tracer("branchwork", version("branchwork"))
        self._state, self._models = state, models
        self._with_content = with_content
        self._tool_names = {*tools, FIND_TOOLS.name}
        self._calls: dict[tuple[str, str], _Open] = {}
        self._now = time.time()
        whole = self._start("invoke_workflow", "branchwork", None, self._now)
        whole.span.set_attributes({"gen_ai.workflow.name": "branchwork", "branchwork.resumed": state.seq > 1})
        self._content(whole.span, {"gen_ai.input.messages": [_message("user", state.start.goal)]})
        self._tasks = {ROOT: whole}
        for task in state.tree.walk():
            if task.id in state.at_work or (task.status == "failed" and not task.settled):
                self._enter(task)

    def add(self, event: ev.Event) -> None:
        """`event` has been applied to the state."""
        self._now = max(self._now, event.time)
        match event:
            case ev.Began(reason=None | "failure"):
                self._enter(self._state.tree[event.task])
            case ev.Replied():
                self._reply(event)
            case ev.Spent():
                self._chat(event.task, event.ability, event.usage, 0).end(_nanoseconds(self._now))
            case ev.CallStarted():
                if not event.rival and not event.conversation:
                    self._abandon_call(event.task)
                self._calls[event.worker, event.conversation] = self._tool(event.task, event.name)
            # A name that no tool has is the model's own text.
            case ev.CallFinished() if event.name in self._tool_names:
                self._result(event)
            case ev.Checked():
                self._verdicts(event)
            case _ if isinstance(event, _MAY_END_SUBTASKS):
                self._leave_ended()
            case ev.RunPaused():
                self._tasks[ROOT].span.set_attribute("branchwork.pause.reason", event.reason)
                if event.reason == "provider":
                    _fail(self._tasks[ROOT].span, "provider_error")

    def finish(self, error: BaseException | None) -> None:
        """End whatever is open. An exception is named by its type only, since its message may quote anything."""
        self._now, state = max(self._now, time.time()), self._state
        for task in reversed(list(self._tasks)[1:]):
            self._leave(task)
        span = self._tasks[ROOT].span
        status = "interrupted" if error and state.status == "running" else state.status
        span.set_attribute("branchwork.run.status", status)
        if error is not None and not state.ended:
            _fail(span, type(error).__name__)
        elif status == "failed":
            _fail(span, "cancelled" if state.cancelled else "run_failed")
        if state.tree.root.submitted:
            self._content(span, {"gen_ai.output.messages": [_output(state.tree.root.result)]})
        self._content(span, {"branchwork.run.message": state.message})
        span.end(_nanoseconds(self._now))

    def _start(self, operation: str, subject: str, parent: _Open | None, start: float) -> _Open:
        start = max(start, parent.start) if parent else start
        span = self._tracer.start_span(
            f"{operation} {subject}".strip(),
            set_span_in_context(parent.span) if parent else None,
            SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL,
            {"gen_ai.operation.name": operation, "gen_ai.conversation.id": self._state.id},
            start_time=_nanoseconds(start),
        )
        return _Open(span, start)

    def _around(self, task: str) -> _Open:
        """The subtask's span, or its nearest ancestor's: the plan can be refined after a subtask has ended."""
        while task not in self._tasks:
            task = task.rpartition(".")[0] or ROOT
        return self._tasks[task]

    def _enter(self, task: Subtask) -> None:
        for level in (*reversed(self._state.tree.ancestors(task)), task):
            if level.id not in self._tasks:
                ability = level.ability or "task_execution"
                opened = self._tasks[level.id] = self._start("invoke_agent", ability, self._around(level.id), self._now)
                opened.span.set_attributes(
                    {"gen_ai.provider.name": "openai", "gen_ai.agent.name": ability, "branchwork.task.id": level.id}
                )
                told = {"branchwork.task.name": level.name, "gen_ai.input.messages": [_message("user", level.goal)]}
                self._content(opened.span, told)

    def _leave_ended(self) -> None:
        """A failed subtask stays open while it is repaired, so that its new children are within it."""
        refining = self._state.refinement.conversation.task if self._state.refinement else None
        for task_id in reversed(list(self._tasks)[1:]):
            task = self._state.tree.tasks.get(task_id)
            ended = task is None or ((task.finished or task.lost) and task_id != refining)
            if ended and not any(other.startswith(f"{task_id}.") for other in self._tasks):
                self._leave(task_id)

    def _leave(self, task_id: str) -> None:
        self._abandon_call(task_id)
        span = self._tasks.pop(task_id).span
        if task := self._state.tree.tasks.get(task_id):
            span.set_attributes({"branchwork.task.status": task.status, "branchwork.task.attempts": task.attempts})
            self._content(span, {"branchwork.task.failure": task.failure})
            if task.status == "failed":
                _fail(span, "subtask_failed")
            elif task.status == "done":
                self._content(span, {"gen_ai.output.messages": [_output(task.result)]})
        span.end(_nanoseconds(self._now))

    def _chat(self, task: str, ability: str, usage: Usage, seconds: float) -> Span:
        model = self._models.get(ability, "")
        span = self._start("chat", model, self._around(task), self._now - seconds).span
        attributes = {
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": model or None,
            "gen_ai.usage.input_tokens": usage.prompt_tokens,
            "gen_ai.usage.output_tokens": usage.completion_tokens,
            "branchwork.usage.cost": usage.cost,
            "branchwork.task.id": task,
            "branchwork.ability": ability,
        }
        span.set_attributes({key: value for key, value in attributes.items() if value is not None})
        return span

    def _reply(self, event: ev.Replied) -> None:
        reply, message = event.reply, event.reply.message
        span = self._chat(event.task, event.ability, reply.usage, event.seconds)
        reason = _FINISH_REASONS.get(reply.problem or "", "tool_call" if message.calls else "stop")
        span.set_attribute("gen_ai.response.finish_reasons", [reason])
        if reply.model:
            span.set_attribute("gen_ai.response.model", reply.model)
        output = _output(message.content, reason)
        output["parts"] += [
            {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
            for call in message.calls
        ]
        news = _news(self._state.conversation(event, event.stage))
        self._content(span, {"gen_ai.input.messages": news, "gen_ai.output.messages": [output]})
        span.end(_nanoseconds(self._now))

    def _tool(self, task: str, name: str) -> _Open:
        opened = self._start("execute_tool", name, self._around(task), self._now)
        opened.span.set_attributes(
            {"gen_ai.tool.name": name, "gen_ai.tool.type": "function", "branchwork.task.id": task}
        )
        return opened

    def _result(self, event: ev.CallFinished) -> None:
        span = (self._calls.pop((event.worker, event.conversation), None) or self._tool(event.task, event.name)).span
        turn = self._state.conversation(event, event.stage).turns[-1]
        call = turn.message.calls[len(turn.results) - 1]
        span.set_attribute("gen_ai.tool.call.id", call.id)
        self._content(span, {"gen_ai.tool.call.arguments": call.arguments, "gen_ai.tool.call.result": event.output})
        if not event.ok:
            _fail(span, "tool_error")
        span.end(_nanoseconds(self._now))

    def _abandon_call(self, task: str) -> None:
        for key in [key for key in self._calls if key[0].partition("#")[0] == task]:
            call = self._calls.pop(key)
            _fail(call.span, "interrupted")
            call.span.end(_nanoseconds(self._now))

    def _verdicts(self, event: ev.Checked) -> None:
        for place, verdict in event.verdicts.items():
            attributes: dict[str, str | int] = {"task": event.task, "position": place + 1, "outcome": verdict.outcome}
            if self._with_content:
                attributes["evidence"] = _bounded(verdict.evidence)
            self._around(event.task).span.add_event("branchwork.milestone", attributes, _nanoseconds(self._now))

    def _content(self, span: Span, values: Mapping[str, Any]) -> None:
        if not self._with_content:
            return
        for key, value in values.items():
            if value:
                text = _bounded(value) if isinstance(value, str) else json.dumps(_bounded(value), ensure_ascii=False)
                span.set_attribute(key, text)


def _news(conversation: Conversation) -> list[dict[str, Any]]:
    """What the model was told since its last reply. The journal holds a prompt's values, not its wording."""
    if len(conversation.turns) == 1:
        texts = [f"{name}: {value}" for name, value in conversation.briefing.items() if value]
        return [{"role": "user", "parts": [{"type": "text", "content": text} for text in texts]}]
    turn = conversation.turns[-2]
    results = [
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": call.id, "response": result.text}]}
        for call, result in zip(turn.message.calls, turn.results, strict=False)
    ]
    return [*results, *([_message("user", turn.feedback)] if turn.feedback else [])]


def _message(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "parts": [{"type": "text", "content": text}] if text else []}


def _output(text: str, reason: str = "stop") -> dict[str, Any]:
    return _message("assistant", text) | {"finish_reason": reason}


def _bounded(value: Any) -> Any:
    """Each text is cut on its own, so that the whole stays valid JSON."""
    if isinstance(value, dict):
        return {key: _bounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_bounded(item) for item in value]
    return encodable(clip(value, _TEXT)) if isinstance(value, str) else value


def _fail(span: Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
