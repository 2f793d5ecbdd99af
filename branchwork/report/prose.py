"""A model's Markdown as a tree of harmless elements, for the page and the report. None of them loads anything."""

import re
from functools import cache
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.token import Token

from branchwork.data_structure.base import Record
from branchwork.data_structure.text import printable
from branchwork.report.markdown import fenced

_DEEPEST = 30
_DEEPEST_PARSED = 15  # The parser passes over what lies much deeper.
_LINK = re.compile("https?://|mailto:", re.IGNORECASE)
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_BARE_LINK = re.compile(r"(https?://(?:[^\s<>\"()]|\([^\s<>()]*\))+(?<![.,;:!?'\]]))", re.IGNORECASE)
_BOXES = {"[ ] ": "☐", "[x] ": "☑", "[X] ": "☑"}
# A text's headings rank below those of the page around it.
_HEADINGS = {"h1": "h4", "h2": "h5", "h3": "h6", "h4": "h6", "h5": "h6"}


class Element(Record):
    """An HTML tag from a fixed set. Its only attributes are a link's `href`, a numbered list's `start`, and marks.

    A span's `data-file` or `data-picture` is a path that may be in the workspace, and `data-box` marks a task's box.
    """

    tag: str
    attributes: dict[str, str] = {}
    children: list["Element | str"] = []


def parse(text: str) -> list[Element | str]:
    """Raw HTML stays text, and a picture becomes a link."""
    top = Element(tag="div")
    open_now = [top]
    for block in _parser().parse(printable(text)):
        for token in block.children or [block]:
            if token.nesting == -1:
                open_now.pop()
            elif token.type == "text":
                open_now[-1].children.extend(_words(token.content, open_now))
            elif token.nesting == 0:
                open_now[-1].children.append(_leaf(token))
            elif token.hidden or len(open_now) > _DEEPEST:
                open_now.append(open_now[-1])
            else:
                open_now[-1].children.append(element := _opened(token))
                open_now.append(element)
    return top.children


def contained(text: str) -> str:
    """For another program to render: as it is, or in a fence if it could load something or hide what follows it."""
    text, parser = printable(text), MarkdownIt("commonmark")
    parser.validateLink = lambda _: True  # type: ignore[method-assign,assignment]
    blocks = parser.parse(f"{text}\n\nEnd")
    tokens = [token for block in blocks for token in (block, *(block.children or ()))]
    closed = blocks[-1].type == "paragraph_close"
    return text if closed and all(map(_is_inert, tokens)) else fenced(text)


def _is_inert(token: Token) -> bool:
    address = str(token.attrs.get("src") or token.attrs.get("href") or "")
    unread = token.level > _DEEPEST_PARSED or (token.type == "text" and "![" in token.content)
    if unread or token.type.startswith("html_"):
        return False
    is_path = not _SCHEME.match(unquote(address).replace("\\", "/").strip())
    return is_path or (token.type == "link_open" and bool(_LINK.match(address)))


@cache
def _parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def _opened(token: Token) -> Element:
    if token.type == "link_open":
        return _link(token.attrs["href"])
    start = {"start": str(token.attrs["start"])} if "start" in token.attrs else {}
    return Element(tag=_HEADINGS.get(token.tag, token.tag), attributes=start)


def _leaf(token: Token) -> Element | str:
    match token.type:
        case "fence" | "code_block":
            return Element(tag="pre", children=[token.content.removesuffix("\n")])
        case "code_inline":
            return Element(tag="code", children=[token.content])
        case "softbreak" | "hardbreak" | "hr":
            return Element(tag=token.tag)
        case "image":
            return _link(token.attrs["src"], token.content or "a picture", mark="data-picture")
    return token.content


def _words(text: str, within: list[Element]) -> list[Element | str]:
    """Plain text, in which GitHub would also find a task's box and bare addresses."""
    if any(each.tag == "a" or "data-file" in each.attributes for each in within):
        return [text]
    parts: list[Element | str] = []
    if text[:4] in _BOXES and _starts_an_item(within):
        box = {"data-box": "open" if text[1] == " " else "done"}
        parts, text = [Element(tag="span", attributes=box, children=[_BOXES[text[:4]]])], text[3:]
    pieces = enumerate(_BARE_LINK.split(text))
    return [*parts, *(_link(piece, piece) if place % 2 else piece for place, piece in pieces if piece)]


def _starts_an_item(within: list[Element]) -> bool:
    inner, outer = within[-1], within[-2:][0]
    return not inner.children and (inner.tag == "li" or (inner.tag, outer.tag, len(outer.children)) == ("p", "li", 1))


def _link(address: object, *children: str, mark: str = "data-file") -> Element:
    if _LINK.match(str(address)):
        return Element(tag="a", attributes={"href": str(address)}, children=list(children))
    path = unquote(str(address).partition("#")[0]) if not _SCHEME.match(str(address)) else ""
    return Element(tag="span", attributes={mark: path} if path else {}, children=list(children))
