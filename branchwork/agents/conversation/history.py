"""A conversation's turns as messages that fit a budget. Old turns go whole, and a note stands in for them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from branchwork.data_structure.conversation import Summary, Turn, call_text
from branchwork.data_structure.messages import Message
from branchwork.data_structure.text import clip, estimate_tokens, one_line

_LINE_TOKENS = 45
_BARE_RECAP = 500
_UNUSABLE_SHOWN = 300
_ROOM_FOR_CUT = 50
_STILL_TO_FIX = "You had submitted, and are now working on this reply to it:"
# Dropping well below the budget keeps the start of the prompt unchanged, and so cached, for many steps.
_LOW_WATER = 0.6


@dataclass(frozen=True)
class History:
    """`recap` bounds the note on the turns that go. `findings` were sent back in one of the turns, and never go."""

    turns: Sequence[Turn]
    tokens: int
    recap: int = _BARE_RECAP
    summary: Summary = field(default_factory=Summary)
    findings: str = ""

    def messages(self) -> list[Message]:
        """The newest turns that fit, after a note on the rest. The last turn is always there, cut if need be."""
        first, sizes, room = self.first_kept, self._sizes, self._room
        summary = clip(self.summary.text, self.summary_limit + _ROOM_FOR_CUT)
        messages = [_note(self.turns[:first], self._note_tokens, summary)] if first else []
        if self._kept_whole and self._findings_turn < first:
            messages.append(Message(role="user", content=f"{_STILL_TO_FIX}\n{self.findings}"))
        for turn, size in zip(self.turns[first:], sizes[first:], strict=True):
            messages += _messages(turn, room if size > room else None, self._kept_whole)
        return messages

    @cached_property
    def first_kept(self) -> int:
        return self.summary.turns + _first_kept(self._sizes[self.summary.turns :], self._room)

    @property
    def summary_limit(self) -> int:
        """In characters: half of the note."""
        return 3 * self._note_tokens // 2

    @property
    def _note_tokens(self) -> int:
        return min(self.recap, (self.tokens - self._findings_tokens) // 4)

    @property
    def _room(self) -> int:
        return self.tokens - self._findings_tokens - self._note_tokens

    @cached_property
    def _kept_whole(self) -> str:
        """Findings that alone overflow the window can only be cut like any other text."""
        return self.findings if estimate_tokens(self.findings) < self.tokens else ""

    @cached_property
    def _findings_tokens(self) -> int:
        return estimate_tokens(self._kept_whole) if self._kept_whole else 0

    @cached_property
    def _findings_turn(self) -> int:
        told = ((turn.feedback, *(result.text for result in turn.results)) for turn in self.turns)
        return max((place for place, texts in enumerate(told) if self.findings in texts), default=-1)

    @cached_property
    def _sizes(self) -> list[int]:
        """Without the findings, which have room of their own."""
        sizes = [_size(turn) for turn in self.turns]
        if self._kept_whole and self._findings_turn >= 0:
            sizes[self._findings_turn] -= self._findings_tokens
        return sizes


def history(turns: Sequence[Turn], tokens: int) -> list[Message]:
    return History(turns, tokens).messages()


def _size(turn: Turn) -> int:
    """Little of an unusable reply is sent back, so one that ran to the output limit must not push out the rest."""
    return min(turn.tokens, _UNUSABLE_SHOWN + 100) if turn.problem and not turn.message.extra else turn.tokens


def _first_kept(sizes: Sequence[int], tokens: int) -> int:
    first = size = 0
    for place, added in enumerate(sizes):
        size += added
        if size > tokens:
            while first < place and size > tokens * _LOW_WATER:
                size -= sizes[first]
                first += 1
    return first


def _note(dropped: Sequence[Turn], tokens: int, summary: str) -> Message:
    """A line for each call. Where there is room, the model's own words stay too: they hold what it had found out."""
    summed_up = ["A summary of them all:", summary] if summary else []
    tokens -= sum(map(estimate_tokens, summed_up))
    findings = _findings(dropped, (tokens - _BARE_RECAP) // 2)
    most = max(1, (tokens - sum(map(estimate_tokens, findings))) // _LINE_TOKENS)
    calls = [pair for turn in dropped[-most:] for pair in zip(turn.message.calls, turn.results, strict=False)][-most:]
    width = min(4, most // max(1, len(calls))) if tokens > _BARE_RECAP else 1
    lines = [
        f"r{result.seq} {one_line(call_text(call), 60 * width)} => {one_line(result.text, 50 * width)}"
        for call, result in calls
    ]
    head = f"Your first {len(dropped)} steps are left out to save room. recall reads a result by its id. The last were:"
    said = ["In those steps you said:", *findings] if findings else []
    return Message(role="user", content="\n".join([head, *lines, *said, *summed_up]))


def _findings(turns: Sequence[Turn], tokens: int) -> list[str]:
    said = [turn.message.content.strip() for turn in turns if not turn.problem and turn.message.content.strip()]
    kept: list[str] = []
    for words in reversed(said):
        line = f"- {clip(words, max(200, 3 * tokens // (len(said) - len(kept))))}"
        if (tokens := tokens - estimate_tokens(line)) < 0:
            break
        kept.append(line)
    return kept[::-1]


def _messages(turn: Turn, tokens: int | None, whole: str) -> list[Message]:
    message, feedback = turn.message, turn.feedback
    results = [result.text for result in turn.results]
    if turn.problem or not (message.content or message.calls):
        # The reasoning stays, since some providers refuse a history without it.
        shown = clip(message.content, _UNUSABLE_SHOWN).strip() or "(no reply)"
        message = message.model_copy(update={"content": shown, "calls": ()})
    elif tokens is not None:
        # One character can be a whole token, so this share holds in any script.
        share = max(80, tokens // (2 * len(message.calls) + 1 + bool(feedback)))
        feedback = feedback if feedback == whole else clip(feedback, share)
        calls = tuple(call.model_copy(update={"arguments": _cut(call.arguments, share)}) for call in message.calls)
        message = message.model_copy(update={"content": clip(message.content, share), "calls": calls})
        results = [
            whole if each.text == whole else clip(each.text, share, f"; recall id r{each.seq} reads them")
            for each in turn.results
        ]
    answers = [
        Message(role="tool", content=text, call_id=call.id, pictures=result.pictures)
        for call, result, text in zip(message.calls, turn.results, results, strict=False)
    ]
    return [message, *answers, *([Message(role="user", content=feedback)] if feedback else [])]


def _cut(arguments: dict[str, Any], limit: int) -> dict[str, Any]:
    return {key: value if len(str(value)) <= limit else clip(str(value), limit) for key, value in arguments.items()}
