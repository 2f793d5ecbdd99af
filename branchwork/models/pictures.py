"""Which pictures to leave out when an endpoint refuses a request that holds some."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from branchwork.data_structure.messages import Message, Picture
from branchwork.data_structure.pictures import pictures_in
from branchwork.models.faults import Fault

_ABOUT_PICTURES = re.compile(r"image|vision\b|multi.?modal")
_TAKES_NONE = re.compile(
    r"unknown variant `image|image input|support (?:images\b|vision|multi.?modal)|only supported by certain models"
    r"|not a multi.?modal|content must be a string"
)
_MOST_TRIED_ALONE = 8


def is_about_pictures(fault: Fault) -> bool:
    return fault.status == 413 or bool(_ABOUT_PICTURES.search(fault.said))


def says_it_takes_none(fault: Fault) -> bool:
    return bool(_TAKES_NONE.search(fault.said))


@dataclass(frozen=True)
class Withheld:
    """`refused` holds pictures that are never shown, and `crowded_out` results whose pictures made room for newer."""

    refused: frozenset[tuple[int, str]] = frozenset()
    """The hash of each one's data, with what the endpoint said."""
    crowded_out: frozenset[int] = frozenset()

    def __or__(self, other: "Withheld") -> "Withheld":
        return Withheld(self.refused | other.refused, self.crowded_out | other.crowded_out)

    def apply(self, messages: tuple[Message, ...]) -> tuple[Message, ...]:
        """The model must know what it has not seen."""
        return tuple(self._without(message) if message.pictures else message for message in messages)

    def _without(self, message: Message) -> Message:
        reasons = dict(self.refused)
        notes = [
            f"[A picture is not shown, since the model's endpoint refused it: {reasons[hash(picture.data)]}.]"
            for picture in message.pictures
            if hash(picture.data) in reasons
        ]
        shown = tuple(picture for picture in message.pictures if hash(picture.data) not in reasons)
        if _identity(message) in self.crowded_out:
            notes, shown = ["[Left out to make room for newer pictures.]"], ()
        return message.model_copy(update={"content": "\n".join([message.content, *notes]), "pictures": shown})

    def alternatives(self, messages: Sequence[Message], reason: str) -> Iterator["Withheld"]:
        """What more to leave out, one try after another. Servers word these refusals in too many ways to read them.

        There may be too many pictures, one bad one among those that came since the last reply, or several.
        """
        shown = self.apply(tuple(messages))
        last = max((place for place, message in enumerate(shown) if message.role == "assistant"), default=0)
        old = [messages[place] for place in range(last) if shown[place].pictures and shown[place].role == "tool"]
        new = list(dict.fromkeys(pictures_in(shown[last:])))
        if old:
            yield replace(self, crowded_out=self.crowded_out.union(map(_identity, old)))
        suspects: list[Sequence[Picture]] = [*([picture] for picture in new[:_MOST_TRIED_ALONE]), new]
        groups = (frozenset((hash(each.data), reason) for each in group) for group in (*suspects, pictures_in(shown)))
        yield from (replace(self, refused=self.refused | group) for group in dict.fromkeys(groups) if group)


def _identity(result: Message) -> int:
    return hash((result.call_id, *(picture.data for picture in result.pictures)))
