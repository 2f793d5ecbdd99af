"""A model behind an endpoint, in any wire format."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from branchwork.config.settings import Settings
from branchwork.data_structure.messages import CallMode, Message, Reply, Usage
from branchwork.data_structure.pictures import PICTURE_TOKENS, pictures_in, without_pictures
from branchwork.data_structure.text import estimate_tokens
from branchwork.errors import ProviderError, Refused
from branchwork.models.backoff import LONGEST_DELAY, LONGEST_RETRY_AFTER
from branchwork.models.base import PROBE, ContextOverflow, ModeChanged, Request
from branchwork.models.client import Timeouts
from branchwork.models.dialect import Dialect
from branchwork.models.discovery import Discovery, ModelInfo
from branchwork.models.effort import EffortFields
from branchwork.models.endpoint import Endpoint
from branchwork.models.faults import Fault
from branchwork.models.loose_json import dumps
from branchwork.models.pictures import Withheld, is_about_pictures, says_it_takes_none
from branchwork.models.prices import Pricing, Tokens
from branchwork.models.reply import read_reply, render
from branchwork.models.wire import chat, chat_stream, messages, responses
from branchwork.models.wire.base import Output, Prompt
from branchwork.models.wire.stream_meter import StreamMeter

LARGEST_WINDOW = 200_000
"""Past this, models follow a prompt less well."""
SMALLEST_WINDOW = 2_000
RETRY_TEMPERATURE = 0.7

_BUILD = {"chat": chat.build, "responses": responses.build, "messages": messages.build}
_GATHER = {"chat": chat_stream.gather, "responses": responses.gather, "messages": messages.gather}
_PARSE = {"chat": chat.parse, "responses": responses.parse, "messages": messages.parse}
_MOST_ADJUSTMENTS = 24
_PROBE = Message(role="user", content=PROBE)
_OUTPUT_LIMITS = {"max_tokens", "max_completion_tokens", "max_output_tokens"}


class ServedModel:
    def __init__(
        self,
        name: str,
        api: str,
        endpoint: Endpoint,
        settings: Settings,
        info: ModelInfo,
        pricing: Pricing,
        notify: Callable[[str], None],
        defaults: dict[str, Any] | None = None,
    ) -> None:
        self.name, self.endpoint = name, endpoint
        self.context_window = settings.context_window or min(info.window or 0, LARGEST_WINDOW)
        self.dialect = Dialect(name, api, settings, info, notify)
        self._effort = EffortFields(name, api, settings.effort, info, notify)
        self._withheld = Withheld()
        self.takes_pictures = True
        self._options = {"stream": True} | (defaults or {}) | settings.extra_body
        self._ours = (defaults or {}).keys() - settings.extra_body.keys()
        self._seed, self._pricing, self._notify = settings.seed, pricing, notify
        self.window_is_a_guess = info.window_is_a_guess and not settings.context_window
        self._known_once_loaded = self.window_is_a_guess and info.known_once_loaded
        self._warned_of_cut = False
        # A limit that resets is waited for, unless another model can take over or the run's time would be up.
        within_budget = min(max(settings.max_time or LONGEST_RETRY_AFTER, LONGEST_DELAY), LONGEST_RETRY_AFTER)
        self._longest_wait = LONGEST_DELAY if settings.fallback_model else within_budget

    @property
    def lacks_tools(self) -> bool:
        return self.dialect.lacks_tools

    @property
    def takes_prefill(self) -> bool:
        return self.dialect.continues and self.dialect.api == "chat"

    def mode(self, executing: bool) -> CallMode:
        return self.dialect.mode(executing)

    def cost(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        return self._pricing(Tokens(prompt_tokens, completion_tokens))

    async def complete(self, request: Request) -> Reply:
        mode = self.mode(request.executing)
        prompt, body, output, origin = await self._ask(request, mode)
        usage = self._usage(output, body, prompt)
        if output.problem == "cut":
            self._effort.raise_limit(usage.completion_tokens)
        if output.problem == "filtered":
            reason = self.endpoint.quote(output.refusal) or "it gave no reason"
            self._notify(f"{self.name} refused a request under its provider's policy ({reason}).")
            output = replace(output, content=reason if output.refusal else output.content)
        reply = read_reply(output, request, mode, usage, model=self.name, origin=origin, prefill=prompt.prefill)
        if self._known_once_loaded:
            self._known_once_loaded = False
            if window := await Discovery(self.endpoint).loaded_window(self.name):
                self.context_window, self.window_is_a_guess = min(window, LARGEST_WINDOW), False
        if self.dialect.tools_were_dropped(request, prompt, output, reply):
            raise ModeChanged(f"{self.name} does not see tools.", usage)
        self._warn_if_cut(output.tokens.prompt, prompt)
        return reply

    async def _ask(
        self, request: Request, mode: CallMode, retries: bool = True, is_up: bool = False
    ) -> tuple[Prompt, dict[str, Any], Output, str]:
        """Send the request, again without whatever the endpoint rejects. It `is_up` once a probe has been answered."""
        dialect, window, withheld = self.dialect, self.context_window, self._withheld
        fewer_pictures: Iterator[Withheld] | None = None
        take_back = dialect.way_back()
        for _ in range(_MOST_ADJUSTMENTS):
            url = self.endpoint.address.route(dialect.api, self.name)
            origin = f"{self.name} at {url}"
            shown = withheld.apply(request.messages) if self.takes_pictures else without_pictures(request.messages)
            prompt = render(replace(request, messages=dialect.rejected_history.mended(shown)), mode, self.takes_prefill)
            effort = self._effort_fields()
            body = self._body(prompt, effort | self._options_for(request), origin)
            try:
                output = await self._generate(url, body, request, prompt, retries)
                self._withheld |= withheld  # Only now is it known that those pictures were at fault.
                return prompt, body, output, origin
            except Fault as error:
                fault = error
            if fault.kind == "filtered":
                if await self._probe(request) == "filtered":
                    raise self.endpoint.explain(fault)
                return prompt, body, Output(problem="filtered", refusal=str(fault)), origin
            has_pictures = bool(pictures_in(prompt.messages))
            if has_pictures and says_it_takes_none(fault):
                if self.takes_pictures:
                    self._notify(f"{self.name} takes no pictures, so it is shown none from now on.")
                self.takes_pictures = False
                continue
            if self._effort.learn_from_rejection(fault, {name: effort[name] for name in effort.keys() & body.keys()}):
                continue
            # With pictures, a body of too many bytes says nothing of the window.
            if fault.kind == "overflow" and not (fault.status == 413 and has_pictures):
                self._shrink(window, fault.window, _estimate(body, prompt))
                message = f"The request does not fit the context window of {self.name}: {self.endpoint.quote(fault)}."
                raise ContextOverflow(message, fault.window)
            has_called = any(message.calls for message in prompt.messages)
            if has_called and dialect.doubts_tools(fault, prompt) and await self._answers(request):
                dialect.takes_tools = True
            if (has_pictures and is_about_pictures(fault)) or not dialect.learn_from_rejection(fault, prompt, body):
                fewer_pictures = fewer_pictures or withheld.alternatives(request.messages, self.endpoint.quote(fault))
                if not has_pictures or (fewer := next(fewer_pictures, None)) is None:
                    break
                withheld = fewer
            if request.functions and self.mode(request.executing) != mode:
                raise ModeChanged(f"{self.name} rejects {mode} mode.", Usage())
        take_back()
        if fault.is_a_limit or not await self._answers(request):
            raise self.endpoint.explain(fault)
        if is_up:
            raise self.endpoint.declined(fault)
        return await self._ask(request, mode, is_up=True)  # The fault may have passed just before the probe.

    async def _answers(self, request: Request, retries: bool = True) -> bool:
        return await self._probe(request, retries) == "answered"

    async def _probe(self, request: Request, retries: bool = True) -> Literal["answered", "filtered", "failed"]:
        """What the endpoint makes of the same orders, functions and fields, without the conversation."""
        if request.messages[-1:] == (_PROBE,):
            return "failed"
        orders = (message for message in request.messages if message.role == "system")
        short = replace(request, messages=(*orders, _PROBE), on_text=None, task="", task_name="")
        try:
            prompt, body, output, _ = await self._ask(short, self.mode(request.executing), retries)
        except (ProviderError, ContextOverflow) as error:
            if retries and not isinstance(error, Refused | ContextOverflow):  # It says more than the first fault did.
                raise
            return "failed"
        if request.on_lost:
            request.on_lost(self._usage(output, body, prompt))
        return "filtered" if output.problem == "filtered" else "answered"

    def _effort_fields(self) -> dict[str, Any]:
        """Those that the user has not set. An output limit may be set under any of its names."""
        fields = self._effort.fields(self.dialect.api)
        if self._options.keys() & _OUTPUT_LIMITS:
            fields.pop("max_completion_tokens", None)
        return {name: value for name, value in fields.items() if value and name not in self._options}

    def _options_for(self, request: Request) -> dict[str, Any]:
        options = self._options | {"model": self.name}
        # At our low default temperature, a retry gives the same mistake word for word. The user's own values stay.
        if request.sample and "temperature" in self._ours:
            options["temperature"] = RETRY_TEMPERATURE
        if request.max_output and "max_tokens" in self._ours:
            options["max_tokens"] = min(self._options["max_tokens"], request.max_output)
        if self._seed is not None:
            options["seed"] = (self._seed + request.sample) % 2**31
        return options

    def _body(self, prompt: Prompt, options: dict[str, Any], origin: str) -> dict[str, Any]:
        dialect = self.dialect
        body = dialect.adjust(_BUILD[dialect.api](prompt, options, origin if dialect.takes_own_fields else None))
        if prompt.tools:
            return body
        # Servers refuse these without tools.
        return {key: value for key, value in body.items() if key not in ("tool_choice", "parallel_tool_calls")}

    async def _generate(
        self, url: str, body: dict[str, Any], request: Request, prompt: Prompt, retries: bool
    ) -> Output:
        gather, parse, on_text = (
            _GATHER[self.dialect.api],
            _PARSE[self.dialect.api],
            request.on_text or (lambda _: None),
        )

        async def attempt(timeouts: Timeouts) -> Output:
            meter = StreamMeter()
            try:
                send = partial(self.endpoint.client.send, about=request.about)
                return parse(await send(url, body, timeouts, lambda events: gather(meter.watch(events), on_text)))
            except BaseException as error:
                # A filtered request ends as a reply, and is counted as one.
                if meter.tokens and request.on_lost and not (isinstance(error, Fault) and error.kind == "filtered"):
                    usage = self._usage(Output(tokens=meter.tokens), body, prompt)
                    request.on_lost(usage.model_copy(update={"estimated": True}))
                raise

        probe, longest_wait = partial(self._answers, request, retries=False), self._longest_wait if retries else -1
        return await self.endpoint.with_retries(attempt, bool(body.get("stream")), longest_wait, probe, request.on_wait)

    def _shrink(self, believed: int, named: int | None, size: int) -> None:
        """Afterwards the window is under the size that failed, so that a caller who fits it sends less."""
        if named and (named < believed or named < size):
            window = named
        else:
            window = max(min(believed, size) * 3 // 4, SMALLEST_WINDOW)
        self.context_window = min(self.context_window, window)

    def _usage(self, output: Output, body: dict[str, Any], sent: Prompt) -> Usage:
        """A missing count is estimated, since zero would switch the budget off."""
        prompt, completion = output.tokens.prompt, output.tokens.completion
        if not prompt:
            prompt = _estimate([body.get(part) for part in ("system", "messages", "input", "tools")], sent)
        if not completion and (output.content or output.calls or output.extra):
            completion = estimate_tokens(dumps([output.content, output.extra, [c.arguments for c in output.calls]]))
        tokens = output.tokens._replace(prompt=prompt, completion=completion)
        return Usage(
            calls=1,
            prompt_tokens=prompt,
            completion_tokens=completion,
            cached_tokens=tokens.cache_read,
            cost=self._pricing(tokens) if output.cost is None else output.cost,
            estimated=tokens != output.tokens,
        )

    def _warn_if_cut(self, reported: int, prompt: Prompt) -> None:
        size = sum(estimate_tokens(message.content) for message in prompt.messages)
        if size > 3_000 and 0 < reported < size * 0.45 and not self._warned_of_cut:
            self._warned_of_cut = True
            self._notify(
                f"The server read {reported:,} tokens of a prompt of about {size:,}, so it may be cutting prompts. "
                "With Ollama, raise OLLAMA_CONTEXT_LENGTH; or pass the real size as --context-window."
            )


def _estimate(body: Any, prompt: Prompt) -> int:
    """The tokens in a request's body. A picture's have nothing to do with the length of its base64."""
    excess = sum(estimate_tokens(picture.data) - PICTURE_TOKENS for picture in pictures_in(prompt.messages))
    return estimate_tokens(dumps(body)) - excess
