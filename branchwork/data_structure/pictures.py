"""The bounds on pictures in a conversation, and the words that stand in for one."""

from collections.abc import Iterable, Sequence

from branchwork.data_structure.messages import Message, Picture

# In base64 this is 5 MB, the most that Anthropic takes.
LARGEST_PICTURE = 3_750_000
MOST_PICTURES = 5
"""In one result, or attached to a goal."""
# What a conversation keeps, in base64. Gemini takes 20 MB in a request, and Anthropic 100 pictures.
KEPT_PICTURE_BYTES = 18_000_000
KEPT_PICTURES = 90
# Providers scale a large picture down, to about this many.
PICTURE_TOKENS = 1_600


def pictures_in(messages: Iterable[Message]) -> tuple[Picture, ...]:
    return tuple(picture for message in messages for picture in message.pictures)


def share_of_room(pictures: Sequence[Picture]) -> float:
    """Over 1 if they are more than a conversation keeps."""
    return max(len(pictures) / KEPT_PICTURES, sum(len(picture.data) for picture in pictures) / KEPT_PICTURE_BYTES)


def without_pictures(messages: Iterable[Message]) -> tuple[Message, ...]:
    """For a model that takes none. It must know that it has not seen them."""
    note = "[This model takes no pictures, so none is shown.]"
    return tuple(
        each.model_copy(update={"content": f"{each.content}\n{note}", "pictures": ()}) if each.pictures else each
        for each in messages
    )
