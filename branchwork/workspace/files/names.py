"""File names that look the same and are not, such as a macOS screenshot's, which has a narrow space before "PM"."""

import unicodedata

_PLAIN = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2012\u2013\u2212", "''\"\"-----")


def look(name: str) -> str:
    """Equal for names that differ only in the kind of space, quote or dash, in unseen marks, or in composed accents."""
    if name.isascii():
        return name
    kinds = ((each, unicodedata.category(each)) for each in unicodedata.normalize("NFC", name))
    return "".join(" " if kind == "Zs" else each for each, kind in kinds if kind != "Cf").translate(_PLAIN)


def spelled_out(name: str) -> str:
    """With escapes for the characters that cannot be told by sight."""
    return name if look(name) == name else ascii(name)
