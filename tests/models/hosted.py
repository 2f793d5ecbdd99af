"""Stand-ins for hosted providers, on loopback. A script says what the model replies.

Each request and each event is validated by the types in the provider's own SDK. Replies are streamed, reasoning is
signed and checked when it comes back, and prompts are cached by the rules that the provider documents.
"""

import hashlib
import itertools
import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from pydantic import TypeAdapter

from branchwork.data_structure.messages import Call
from branchwork.testing import Raw, ScriptedServer
from tests.models.support import error

LOOKBACK = 20


def sse(*events):
    lines = (f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n" for event in events)
    return Raw(body="".join(lines), headers={"Content-Type": "text/event-stream"})


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def size(parts):
    return sum(len(json.dumps(part)) // 4 for part in parts)


def validate(kind, value):
    def consume(checked):  # Pydantic checks an Iterable only as it is read.
        if isinstance(checked, dict | list | Iterator):
            for item in checked.values() if isinstance(checked, dict) else checked:
                consume(item)

    consume(adapter(kind).validate_python(value, extra="forbid"))


@cache
def adapter(kind):
    return TypeAdapter(kind)


class Hosted(ScriptedServer):
    """`script` is as for ScriptedServer, and a reply may also be a list of texts and calls. `spoil` edits a stream."""

    shortest_cached = 1_024

    def __init__(self, script, routes=None, spoil=lambda events: events):
        replies = iter(() if callable(script) else script)
        self.script = script if callable(script) else lambda seen: next(replies)
        self.spoil, self.cache, self.numbers = spoil, set(), itertools.count(1)
        super().__init__(self.answer, routes=routes)

    def answer(self, seen):
        reply = self.refusal(seen) or self.script(seen)
        if isinstance(reply, Raw):
            return reply
        parts = [reply] if isinstance(reply, str | Call) else reply
        return sse(*self.spoil(list(self.events(seen.body, parts))))

    def cached(self, parts, marks, lookback=None):
        """The tokens read and written. An entry is written at each mark, and looked for at it and before it."""
        keys = list(itertools.accumulate(map(digest, parts), lambda *pair: digest(pair)))
        places = {place for mark in marks for place in range(mark + 1)[-(lookback or len(parts)) :]}
        read = max((size(parts[: place + 1]) for place in places if keys[place] in self.cache), default=0)
        long_enough = [mark for mark in marks if size(parts[: mark + 1]) >= self.shortest_cached]
        self.cache.update(keys[mark] for mark in long_enough)
        return read, size(parts[: max(long_enough) + 1]) - read if long_enough else 0


class Anthropic(Hosted):
    def parts(self, body):
        blocks = [block | {"role": turn["role"]} for turn in body["messages"] for block in turn["content"]]
        parts = [*body.get("tools", ()), *body.get("system", ()), *blocks]
        marks = [place for place, part in enumerate(parts) if "cache_control" in part]
        return [{key: value for key, value in part.items() if key != "cache_control"} for part in parts], marks

    def refusal(self, seen):
        from anthropic.types.message_create_params import MessageCreateParamsStreaming

        validate(MessageCreateParamsStreaming, seen.body)
        turns, (parts, marks) = seen.body["messages"], self.parts(seen.body)
        assert seen.path == "/v1/messages"
        assert [turn["role"] for turn in turns] == ["user", *["assistant", "user"] * (len(turns) // 2)]
        assert len(marks) <= 4 and all(part.get("text", "x").strip() for part in parts)
        for asked, answered in zip(turns[1::2], turns[2::2], strict=True):
            calls = [block["id"] for block in asked["content"] if block["type"] == "tool_use"]
            assert calls == [block["tool_use_id"] for block in answered["content"][: len(calls)]]
        for place, part in enumerate(parts):
            if part.get("type") == "thinking" and part["signature"] != digest(parts[:place]):
                words = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
                return error(400, words, type="invalid_request_error")
        return None

    def events(self, body, reply):
        from anthropic.types import RawMessageStreamEvent

        for event in self._events(body, reply):
            validate(RawMessageStreamEvent, event)
            yield event

    def _events(self, body, reply):
        parts, marks = self.parts(body)
        read, written = self.cached(parts, marks, LOOKBACK)
        usage = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written, "output_tokens": 1}
        usage["input_tokens"] = size(parts) - read - written
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "content": []}
        yield {"type": "message_start", "message": message | {"usage": usage}}
        blocks = []
        if "thinking" in body:
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in halves("Let me see.")]
            deltas.append({"type": "signature_delta", "signature": digest(parts)})
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
        for part in reply:
            if isinstance(part, str):
                deltas = [{"type": "text_delta", "text": piece} for piece in halves(part)]
                blocks.append(({"type": "text", "text": ""}, deltas))
            else:
                pieces = halves(json.dumps(part.arguments) if part.arguments else "")
                start = {"type": "tool_use", "id": f"toolu_{next(self.numbers)}", "name": part.name, "input": {}}
                blocks.append((start, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]))
        for index, (start, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        stop = "end_turn" if isinstance(reply[-1], str) else "tool_use"
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 50}}
        yield {"type": "message_stop"}


class OpenAI(Hosted):
    """The Responses format."""

    def refusal(self, seen):
        from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

        validate(ResponseCreateParamsStreaming, seen.body)
        assert seen.path == "/v1/responses"

    def events(self, body, reply):
        from openai.types import responses

        kinds = {
            "response.output_text.delta": responses.ResponseTextDeltaEvent,
            "response.output_item.done": responses.ResponseOutputItemDoneEvent,
            "response.completed": responses.ResponseCompletedEvent,
        }
        for number, event in enumerate(self._events(body, reply)):
            validate(kinds[event["type"]], event := event | {"sequence_number": number})
            yield event

    def _events(self, body, reply):
        output = [{"type": "reasoning", "id": f"rs_{next(self.numbers)}", "summary": [], "encrypted_content": "abc"}]
        for part in reply:
            item = {"id": f"item_{next(self.numbers)}", "status": "completed"}
            place = {"output_index": len(output)}
            if isinstance(part, str):
                common = place | {"item_id": item["id"], "content_index": 0, "logprobs": []}
                yield from ({"type": "response.output_text.delta", "delta": piece} | common for piece in halves(part))
                item |= {"type": "message", "role": "assistant", "phase": "commentary"}
                item["content"] = [{"type": "output_text", "text": part, "annotations": []}]
            else:
                item |= {"type": "function_call", "call_id": f"call_{item['id']}", "name": part.name}
                item["arguments"] = json.dumps(part.arguments, separators=(",", ":"))
            output.append(item)
            yield {"type": "response.output_item.done", "item": item} | place
        self.output, parts = output, [*body.get("tools", ()), *body["input"]]
        read, written = self.cached(parts, [len(parts) - 1])
        usage = {"input_tokens": size(parts), "output_tokens": 50, "total_tokens": size(parts) + 50}
        usage["input_tokens_details"] = {"cached_tokens": read // 128 * 128, "cache_write_tokens": written}
        usage["output_tokens_details"] = {"reasoning_tokens": 30}
        response = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"], "tools": []}
        response |= {"parallel_tool_calls": True, "tool_choice": "auto", "status": "completed"}
        yield {"type": "response.completed", "response": response | {"output": output, "usage": usage}}


class Chat(Hosted):
    """Chat Completions, which Gemini, DeepSeek and OpenRouter serve to OpenAI's SDK, with a few fields of their own."""

    shortest_cached = 4_096  # The most that a Gemini or a Claude asks for.

    def refusal(self, seen):
        from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming

        standard = [
            {key: item for key, item in each.items() if key != "reasoning_content"} for each in seen.body["messages"]
        ]
        body = {key: value for key, value in seen.body.items() if key != "cache_control"} | {"messages": standard}
        validate(CompletionCreateParamsStreaming, body)
        replies = [message for message in seen.body["messages"] if message["role"] == "assistant"]
        if "deepseek" in body["model"] and not all("reasoning_content" in reply for reply in replies):
            return error(400, "The `reasoning_content` in the thinking mode must be passed back to the API.")
        if "gemini" in body["model"] and any(not reply.get("reasoning_content") for reply in replies):
            return error(400, "Function call is missing a thought_signature in functionCall parts.")
        return None

    def events(self, body, reply):
        from openai.types.chat import ChatCompletionChunk

        deltas = [{"role": "assistant", "reasoning_content": piece} for piece in halves("Let me see.")]
        deltas += [{"content": piece} for part in reply if isinstance(part, str) for piece in halves(part)]
        calls = [part for part in reply if isinstance(part, Call)]
        for index, call in enumerate(calls):
            start = {"id": f"call.{next(self.numbers)}", "type": "function", "function": {"name": call.name}}
            pieces = [{"function": {"arguments": piece}} for piece in halves(json.dumps(call.arguments))]
            deltas += [{"tool_calls": [{"index": index} | piece]} for piece in (start, *pieces)]
        parts = [*body.get("tools", ()), *body["messages"]]
        asked = "claude" not in body["model"] or body.get("cache_control") == {"type": "ephemeral"}
        read, _ = self.cached(parts, [len(parts) - 1] if asked else [], LOOKBACK)
        usage = {"prompt_tokens": size(parts), "completion_tokens": 20, "total_tokens": size(parts) + 50}
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if calls else "stop"}]})
        if body.get("stream_options") == {"include_usage": True}:
            chunks.append({"choices": [], "usage": usage | {"prompt_tokens_details": {"cached_tokens": read}}})
        for chunk in chunks:
            chunk |= {"id": "chunk", "object": "chat.completion.chunk", "created": 1, "model": body["model"]}
            ChatCompletionChunk.model_validate(chunk)
            yield chunk
        yield "[DONE]"


@contextmanager
def speaking(text):
    """A Chat Completions endpoint, at `url`, that streams `text` and then never finishes its reply."""
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(sse({"choices": [{"delta": {"content": text}}]}).body.encode())
            over.wait()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            over.set()
            server.shutdown()


FORMATS = {"messages": Anthropic, "responses": OpenAI, "chat": Chat}
