"""One agent's exchange with a model about one subtask."""

import json
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from branchwork.data_structure.messages import Call, CallMode, Message, Picture
from branchwork.data_structure.pictures import PICTURE_TOKENS, share_of_room
from branchwork.data_structure.plan import Milestone
from branchwork.data_structure.text import clip, estimate_tokens

Stage = Literal["plan", "execute", "judge", "choose", "answer", "reflect", "refine"]

UNKNOWN_OUTCOME = (
    "The run was interrupted during this call, so its outcome is unknown: it may have taken effect fully, in part or "
    "not at all. It was not run again. Look at the workspace before you repeat it."
)
_TRACE_SIZE = 8_000
_LONGEST_CYCLE = 3


@dataclass(frozen=True, slots=True)
class CallResult:
    """What a call returned, cut to what the model is shown. `seq` is the event that holds all of it."""

    seq: int
    text: str
    ok: bool
    fingerprint: int
    pictures: tuple[Picture, ...] = ()


@dataclass(slots=True)
class Turn:
    """A reply, the results of its calls so far, and what Branchwork said to it."""

    message: Message
    mode: CallMode
    problem: str | None = None
    results: list[CallResult] = field(default_factory=list)
    feedback: str = ""
    failed: tuple[Milestone, ...] = ()
    """The milestones that the feedback is about, where the checks run after each reply."""
    tokens: int = 0

    def __post_init__(self) -> None:
        arguments = "".join(call_text(call) for call in self.message.calls if self.mode != "text")
        extra = json.dumps(self.message.extra) if self.message.extra else ""
        self.tokens = estimate_tokens(self.message.content + arguments + extra) + 20

    @property
    def declined(self) -> bool:
        """Whether there is no use in asking again."""
        return self.problem in ("filtered", "refused")

    def signature(self) -> object:
        calls = [(call.name, call.arguments) for call in self.message.calls]
        return calls or self.message.content, [result.fingerprint for result in self.results]


@dataclass(frozen=True, slots=True)
class Summary:
    """A model's account of a conversation's first `turns`, which are no longer sent."""

    turns: int = 0
    text: str = ""


@dataclass(slots=True)
class Conversation:
    """`briefing` fills the agent's templates. It is fixed at the start, so a server can cache the prompt.

    `id` tells it from the others that its subtask has open, and `seq` from any other in the run.
    """

    id: str
    stage: Stage
    task: str
    ability: str
    briefing: dict[str, Any]
    seq: int
    turns: list[Turn] = field(default_factory=list)
    call_started: bool = False
    tuned_prompt: str | None = None
    told_less: bool = False
    """It was declined, and goes on without the parts of its briefing that quote others."""
    found_tools: tuple[str, ...] = ()
    reports: str = ""
    """The end of what an agent's `work` has reported. Such a conversation has no turns."""
    follow_up: str = ""
    """The findings with which it was last taken up again, after a submission."""
    follow_ups: int = 0
    earlier_turns: int = 0
    """Those from before that."""
    summary: Summary = field(default_factory=Summary)

    @property
    def steps(self) -> int:
        """The replies that count towards the limit of an attempt."""
        return len(self.turns) - self.earlier_turns

    def take_up(self, seq: int, text: str) -> None:
        """Answer its submission with `text`, which is never cut."""
        if self.call:
            self.add_result(CallResult(seq, text, False, hash(text)))
        elif self.turns:
            self.add_feedback(text)
        self.follow_up, self.earlier_turns, self.call_started = text, len(self.turns), False
        self.follow_ups += 1

    @property
    def call(self) -> Call | None:
        """The next call that has no result yet."""
        if not self.turns:
            return None
        turn = self.turns[-1]
        return turn.message.calls[len(turn.results)] if len(turn.results) < len(turn.message.calls) else None

    @property
    def unanswered(self) -> Turn | None:
        """The last turn, if it holds no call and nothing has been said to it yet."""
        turn = self.turns[-1] if self.turns else None
        return turn if turn and not turn.message.calls and not turn.feedback else None

    def add_result(self, result: CallResult) -> None:
        self.turns[-1].results.append(result)
        self.turns[-1].tokens += estimate_tokens(result.text) + PICTURE_TOKENS * len(result.pictures) + 20
        self.call_started = False
        if result.pictures:
            self._drop_old_pictures()

    def _drop_old_pictures(self) -> None:
        """They would fill both the request and the memory. The journal keeps them.

        Any change to a history voids the provider's cache of it, so half of the room is freed at once. A turn keeps
        its count of tokens, so that the history's own cut stays where it is.
        """
        shown = [(turn, place) for turn in self.turns for place, result in enumerate(turn.results) if result.pictures]
        pictures = [picture for turn, place in shown for picture in turn.results[place].pictures]
        if share_of_room(pictures) <= 1:
            return
        for turn, place in shown[:-1]:
            if share_of_room(pictures) <= 0.5:
                break
            result = turn.results[place]
            note = f"[Left out to make room for newer pictures; recall id r{result.seq} shows it.]"
            turn.results[place] = replace(result, text=f"{result.text}\n{note}", pictures=())
            del pictures[: len(result.pictures)]

    def add_feedback(self, text: str, failed: tuple[Milestone, ...] = ()) -> None:
        self.turns[-1].feedback, self.turns[-1].failed = text, failed
        self.turns[-1].tokens += estimate_tokens(text)

    def add_report(self, text: str, detail: str) -> None:
        entry = clip(text, 1_200) + (f"\n=> {clip(detail, 2_000)}" if detail else "")
        self.reports = f"{self.reports}\n{entry}".lstrip()[-_TRACE_SIZE:]

    def repeats(self, at_most: int) -> int:
        """How many times in a row the last turn, or a short cycle of turns, has come with the same results."""
        recent = [turn.signature() for turn in reversed(self.turns[-at_most * _LONGEST_CYCLE :])]
        best = 0
        for length in range(1, min(_LONGEST_CYCLE, len(recent)) + 1):
            count = 1
            while recent[count * length : (count + 1) * length] == recent[:length]:
                count += 1
            best = max(best, count)
        return best

    def trace(self) -> str:
        """The newest calls with what they returned: the evidence for a judge, and the memory of a later attempt."""
        entries = [self.reports] if self.reports else []
        if self.call_started and self.call:
            entries.append(f"{clip(call_text(self.call), 1_200)}\n=> {UNKNOWN_OUTCOME}")
        size = 0
        for turn in reversed(self.turns):
            for call, result in reversed(list(zip(turn.message.calls, turn.results, strict=False))):
                if call.name == "SUBTASK_SUBMIT":
                    continue
                entry = (
                    f"{clip(call_text(call), 1_200)}\n=> {'' if result.ok else 'failed: '}{clip(result.text, 2_000)}"
                )
                size += len(entry)
                if size > _TRACE_SIZE:
                    return "\n".join(["(earlier calls left out)", *reversed(entries)])
                entries.append(entry)
        return "\n".join(reversed(entries))


def call_text(call: Call) -> str:
    """A call as a person or a model would read it, with no JSON escapes in the way."""
    values = (
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in call.arguments.values()
    )
    if len(call.arguments) == 1:
        return f"{call.name}: {next(values)}"
    return f"{call.name}: " + ", ".join(f"{key}={value}" for key, value in zip(call.arguments, values, strict=True))
