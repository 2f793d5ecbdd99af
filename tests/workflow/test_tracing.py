import asyncio
import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from opentelemetry import trace
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from branchwork.config.sources import default_home, load_settings
from branchwork.data_structure.questions import Response
from branchwork.journal.records import Records
from branchwork.telemetry import tracing
from branchwork.testing import ScriptedModel, call
from branchwork.workflow import runner
from branchwork.workflow.ending import cancel
from branchwork.workflow.options import Options
from tests.scripts import by_task, script, split, steps, submit, subtask

SIMPLE = script(plan=split(subtask("One")))


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.bodies.append((self.path, body))
        self.server.answering.wait(30)
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def collector(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        server.bodies, server.status, server.answering = [], 200, threading.Event()
        server.answering.set()
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(tracing, "_FLUSH_SECONDS", 30)
        yield server
        server.answering.set()
        server.shutdown()


@pytest.fixture
def notices():
    return []


@pytest.fixture
def run(workspace, notices):
    def run(replies, goal="A goal", tools=(), latency=0, resume=False, **flags):
        flags = {"workspace": workspace, **flags}
        options = Options(model=ScriptedModel(replies, latency=latency), tools=tools, notify=notices.append)
        if resume:
            return asyncio.run(runner.resume("abc123", flags, options))
        return asyncio.run(runner.start(runner.plan_for(goal), load_settings(flags), options, "abc123"))

    return run


def values(attributes):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in attributes}


def received(collector):
    """The spans by their start, each with the path down to it. Every one must lie within its parent."""
    requests = [ExportTraceServiceRequest.FromString(body) for _, body in collector.bodies]
    collector.bodies.clear()
    groups = [group for request in requests for group in request.resource_spans]
    assert all(values(group.resource.attributes)["service.name"] == "branchwork" for group in groups)
    by_id = {span.span_id: span for group in groups for scope in group.scope_spans for span in scope.spans}

    def path(span):
        if not span.parent_span_id:
            return "run"
        parent = by_id[span.parent_span_id]
        assert parent.trace_id == span.trace_id
        assert parent.start_time_unix_nano <= span.start_time_unix_nano <= span.end_time_unix_nano
        assert span.end_time_unix_nano <= parent.end_time_unix_nano
        own = values(span.attributes)
        label = own["branchwork.task.id"] if "gen_ai.agent.name" in own else own.get("gen_ai.tool.name", "chat")
        return f"{path(parent)}/{label}"

    spans = sorted(by_id.values(), key=lambda span: (span.start_time_unix_nano, path(span)))
    return [SimpleNamespace(path=path(span), raw=span, has=values(span.attributes)) for span in spans]


def errors(spans):
    assert all(("error.type" in span.has) == (span.raw.status.code == 2) for span in spans)
    return {span.path: span.has["error.type"] for span in spans if "error.type" in span.has}


def test_spans_nest_under_parallel_work_and_a_split(run, collector, notices):
    add = steps(call("calculate", expression="1 + 1"), submit())
    replies = script(
        plan=split(subtask("Easy", needs=[]), subtask("Hard", needs=[])),
        execute=by_task(Easy=add, Hard=steps(call("calculate", expression="1 +"), submit(success=False)), Part=add),
        refine=steps(split(subtask("Part")), call("REFINE_SUBMIT")),
    )
    result = run(replies, parallel=2, latency=0.02)
    assert {path for path, _ in collector.bodies} == {"/v1/traces"} and not notices
    spans = received(collector)
    assert sorted(span.path for span in spans if not span.path.endswith("chat")) == [
        *("run", "run/1", "run/1/calculate", "run/2", "run/2/2.1", "run/2/2.1/calculate", "run/2/calculate")
    ]
    assert {(span.raw.name, span.raw.kind) for span in spans} == {
        ("invoke_workflow branchwork", 1),
        ("invoke_agent task_execution", 1),
        ("chat scripted", 3),
        ("execute_tool calculate", 1),
    }
    chats = [span for span in spans if span.has["gen_ai.operation.name"] == "chat"]
    assert len(chats) == result.usage.calls
    assert sum(span.has["gen_ai.usage.input_tokens"] for span in chats) == result.usage.prompt_tokens
    assert all(span.path.split("/")[-2] == span.has["branchwork.task.id"].replace("0", "run") for span in chats)
    assert all(span.raw.end_time_unix_nano - span.raw.start_time_unix_nano > 15e6 for span in chats)
    assert errors(spans) == {"run/2/calculate": "tool_error"}
    assert spans[0].has["branchwork.run.status"] == "done"


@pytest.mark.parametrize("content", [False, True])
def test_text_is_sent_only_when_asked_for(run, collector, content):
    def look(query: str) -> str:
        """Look it up."""
        return "private-output"

    replies = script(
        plan=split(subtask("private-name", "private-milestone")),
        execute=steps(call("private-tool"), call("look", query="private-argument"), submit("private-result")),
        judge=call("MILESTONE_VERDICT", verdicts=[{"met": True, "evidence": "private-evidence"}]),
        answer="private-answer" + "x" * 20_000,
    )
    assert run(replies, goal="private-goal", tools=[look], trace_content=content).status == "done"
    sent = b"".join(body for _, body in collector.bodies).decode(errors="replace")
    kinds = ["goal", "name", "milestone", "tool", "argument", "output", "result", "evidence", "answer"]
    assert [kind for kind in kinds if f"private-{kind}" in sent] == (kinds if content else [])
    if content:
        (answer,) = json.loads(received(collector)[0].has["gen_ai.output.messages"])
        assert 8_000 < len(answer["parts"][0]["content"]) < 8_100


def test_a_pause_ends_every_span_and_a_resume_is_a_trace_of_the_same_conversation(run, collector):
    replies = script(plan=split(subtask("Write")), execute=steps(call("ask_human", question="Which?"), submit()))
    (question,) = run(replies, ask=True).questions
    before = received(collector)
    assert [span.path for span in before] == ["run", "run/chat", "run/1", "run/1/chat"] and not errors(before)
    assert (before[0].has["branchwork.run.status"], before[0].has["branchwork.pause.reason"]) == ("paused", "person")
    with Records(default_home()) as records:
        records.respond("abc123", question.id, Response(action="reply", text="That one."))
    assert run(replies, resume=True).status == "done"
    after = received(collector)
    assert {span.path for span in after} == {"run", "run/chat", "run/1", "run/1/ask_human", "run/1/chat"}
    assert (before[0].has["branchwork.resumed"], after[0].has["branchwork.resumed"]) == (False, True)
    assert {span.has["gen_ai.conversation.id"] for span in before + after} == {"abc123"}


def test_a_cancel_ends_the_call_in_flight(run, collector):
    async def wait() -> str:
        """Wait while the run is cancelled."""
        with Records(default_home()) as records:
            cancel(records, "abc123")
        await asyncio.Event().wait()

    run(script(plan=split(subtask("Wait")), execute=call("wait")), tools=[wait])
    assert errors(received(collector)) == {"run": "cancelled", "run/1/wait": "interrupted"}


def test_an_exception_is_named_but_not_quoted(run, collector):
    def crash(_):
        raise ZeroDivisionError("private")

    with pytest.raises(ZeroDivisionError):
        run(script(plan=split(subtask("One")), execute=crash))
    assert not any(b"private" in body for _, body in collector.bodies)
    spans = received(collector)
    assert errors(spans) == {"run": "ZeroDivisionError"} and spans[-1].path == "run/1"


def test_a_failed_run_marks_the_subtask_that_failed(run, collector):
    run(script(plan=split(subtask("One"), subtask("Two")), execute=submit(success=False)))
    assert errors(received(collector)) == {"run": "run_failed", "run/1": "subtask_failed"}


@pytest.mark.parametrize("fault", ["hangs", "refuses"])
def test_a_dead_collector_costs_one_notice(run, collector, notices, monkeypatch, fault):
    collector.status = 400
    if fault == "hangs":
        collector.answering.clear()
        monkeypatch.setattr(tracing, "_FLUSH_SECONDS", 0.1)
    began = time.monotonic()
    assert run(SIMPLE).status == "done"
    assert time.monotonic() - began < 8
    assert len(notices) == 1 and "did not reach" in notices[0]


@pytest.mark.parametrize(
    ("name", "value", "notice"),
    [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "", None),
        ("OTEL_SDK_DISABLED", "True", None),
        ("OTEL_TRACES_EXPORTER", "none", None),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "http/protobuf"),
        ("OTEL_SERVICE_NAME", "configured", "needs the 'otel' extra"),
    ],
)
def test_with_no_extra_only_a_configured_run_gets_a_notice(run, collector, notices, monkeypatch, name, value, notice):
    for module in [each for each in sys.modules if each.startswith("opentelemetry")]:
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setenv(name, value)
    assert run(SIMPLE).status == "done" and not collector.bodies
    assert [notice in text for text in notices] == ([True] if notice else [])


@pytest.fixture
def host(monkeypatch):
    provider = TracerProvider(shutdown_on_exit=False)
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return provider


def test_the_hosts_provider_is_used_and_its_span_is_the_parent(run, collector, host):
    host.add_span_processor(SimpleSpanProcessor(kept := InMemorySpanExporter()))
    with host.get_tracer("host").start_as_current_span("request"):
        run(SIMPLE)
    *_, whole, request = kept.get_finished_spans()
    assert (whole.name, whole.parent.span_id) == ("invoke_workflow branchwork", request.context.span_id)
    assert not collector.bodies


def test_a_fault_in_the_hosts_tracing_does_not_fail_the_run(run, host, notices):
    def should_sample(context, trace_id, name, *more):
        if name.startswith("chat"):
            raise RuntimeError("broken")
        return ALWAYS_ON.should_sample(context, trace_id, name, *more)

    host.sampler = SimpleNamespace(should_sample=should_sample)
    assert run(SIMPLE).status == "done"
    assert notices == ["The trace is incomplete: RuntimeError('broken')"]
