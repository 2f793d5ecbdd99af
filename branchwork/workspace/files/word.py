"""The text that Word shows of a docx file.

python-docx's own `text` passes over content controls, fields, tracked insertions, text boxes and equations, so this
reads every element but those known not to show.
"""

from collections.abc import Iterator
from typing import Any, BinaryIO

from branchwork.workspace.files.word_lists import Lists, W

_PARTS = ("header", "footer", "footnotes", "endnotes", "comments")
# A `Fallback` repeats a drawing for old versions of Word.
_NOT_SHOWN = {"pPr", "del", "moveFrom", "Fallback"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTE_MARKS = ("footnoteReference", "endnoteReference")


def lines(file: BinaryIO) -> Iterator[str]:
    import docx
    from docx.oxml import parse_xml

    document = docx.Document(file)

    def parts(kind: str) -> list[Any]:
        links = (link for link in document.part.rels.values() if link.reltype.endswith(f"/{kind}"))
        return [parse_xml(link.target_part.blob) for link in links]

    rules = [*parts("styles"), *parts("numbering")]
    yield from _blocks(document.element, Lists(rules))
    for kind in _PARTS:
        texts = ("\n".join(_blocks(part, Lists(rules))).strip() for part in parts(kind))
        yield from (f"[{kind}]\n{text}" for text in dict.fromkeys(texts) if text)


def _blocks(parent: Any, lists: Lists) -> Iterator[str]:
    for name, element in _shown(parent):
        if name == "p":
            yield lists.label(element) + _inline(element, lists)
        elif name == "tr":
            yield "\t".join(_cells(element, lists)).rstrip("\t")
        elif name not in ("footnote", "endnote"):
            yield from _blocks(element, lists)
        elif text := " ".join(_blocks(element, lists)).strip():
            yield f"[{element.get(f'{W}id')}] {text}"


def _cells(parent: Any, lists: Lists) -> Iterator[str]:
    for name, element in _shown(parent):
        if name == "tc":
            # A merged cell takes the place of several, and those after it must stay under their headings.
            span = element.find(f"{W}tcPr/{W}gridSpan")
            width = 1 if span is None else min(int(span.get(f"{W}val")), 63)
            yield " ".join(" ".join(_blocks(element, lists)).split()) + "\t" * (width - 1)
        else:
            yield from _cells(element, lists)


def _inline(parent: Any, lists: Lists) -> str:
    parts = []
    for name, element in _shown(parent):
        if name == "t":
            parts.append(element.text or "")
        elif name in _NOTE_MARKS:
            parts.append(f"[{element.get(f'{W}id')}]")
        elif name == "txbxContent":
            parts.append("\n".join(["", *_blocks(element, lists), ""]))
        else:
            parts.append(_CHARACTERS.get(name) or _inline(element, lists))
    return "".join(parts)


def _shown(parent: Any) -> Iterator[tuple[str, Any]]:
    for element in parent.iterchildren("{*}*"):
        name, hidden = element.tag.rpartition("}")[2], element.find(f"{W}rPr/{W}vanish")
        if name not in _NOT_SHOWN and (hidden is None or hidden.get(f"{W}val") in ("0", "false", "off")):
            yield name, element
