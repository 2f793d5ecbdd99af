"""Which bytes a tool may show to a model as a picture."""

import base64
import re

from branchwork.data_structure.messages import Picture
from branchwork.data_structure.pictures import LARGEST_PICTURE
from branchwork.errors import ToolError
from branchwork.workspace.files.reading import size_in_words

# The formats that every provider takes. A wrongly declared type gets a request refused, so the bytes decide.
_SIGNATURE = re.compile(
    rb"(?P<png>\x89PNG\r\n\x1a\n)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8[79]a)|(?P<webp>RIFF....WEBP)", re.DOTALL
)


def as_picture(data: bytes) -> Picture | None:
    """None for anything but PNG, JPEG, GIF and WebP."""
    if not (match := _SIGNATURE.match(data)):
        return None
    if len(data) > LARGEST_PICTURE:
        raise ToolError(f"a picture over {size_in_words(LARGEST_PICTURE)} cannot be shown: make a smaller one")
    return Picture(media_type=f"image/{match.lastgroup}", data=base64.b64encode(data).decode())
