"""`fetch_url`: the main text of a page, a part at a time."""

import asyncio
import io
import logging
import re
import warnings
from dataclasses import dataclass

from branchwork.config.decoding import Encoding, detect
from branchwork.data_structure.text import one_line, without_escapes
from branchwork.errors import ToolError, missing_extra
from branchwork.threads import in_background
from branchwork.tools.base import ToolResult
from branchwork.tools.web.addresses import parse_url
from branchwork.tools.web.download import Download, Downloader

PAGE_CHARACTERS = 6_000
EXTRACTION_SECONDS = 20.0

_KEPT = 16  # Documents, so that a later page needs no new request.
_TEXT_TYPE = re.compile(r"text/.*|.*[/+-](json|ndjson|xml|yaml|toml|javascript|csv)|application/octet-stream|")
_HTML_START = re.compile(r"\s*<(!doctype html|html|head|body)", re.IGNORECASE)
_BARE_HOST = re.compile(r"[\w-]+(\.[\w-]+)+(:\d+)?([/?#]|$)")
# Pages name the narrow standard and use its Windows superset, so browsers read them that way.
_SUPERSETS = {"ascii": "cp1252", "iso8859-1": "cp1252", "shift_jis_2004": "cp932", "euc_kr": "cp949"}
_LABEL = re.compile(rb"""(?:charset|encoding)\s*=\s*["']?([\w-]{1,40})""", re.IGNORECASE)


@dataclass(frozen=True)
class _Document:
    url: str
    title: str
    pages: list[str]
    cut: bool


class PageReader:
    """Keeps the last few documents, so that their later pages cost no request and fit the first."""

    def __init__(self, downloader: Downloader) -> None:
        self._downloader = downloader
        self._kept: dict[str, _Document] = {}

    async def read(self, url: str, page: int) -> ToolResult:
        if page < 1:
            raise ToolError("page counts from 1")
        url = url.strip()
        document = self._kept.get(url) if page > 1 else None
        if document is None:
            document = await self._load(f"https://{url}" if _BARE_HOST.match(url) else url)
            self._kept.pop(url, None)
            self._kept[url] = document
            if len(self._kept) > _KEPT:
                del self._kept[next(iter(self._kept))]
        total = len(document.pages)
        if page > total:
            raise ToolError(f"there is no page {page}: the last is {total}")
        lines = [document.title, document.url, "", document.pages[page - 1]]
        if page < total:
            lines.append(f"[page {page} of {total}; pass page={page + 1} for more]")
        elif document.cut:
            lines.append("[the rest is missing: the document is larger than the download limit]")
        return ToolResult("\n".join(lines).strip(), sources=(document.url,))

    async def _load(self, url: str) -> _Document:
        download = await self._downloader.get(parse_url(url))
        try:
            async with asyncio.timeout(EXTRACTION_SECONDS):
                return await in_background(lambda: _document(download))
        except (TimeoutError, RecursionError):
            raise ToolError(f"{download.url} is too complex to read; try another source") from None


def decode(body: bytes, charset: str | None) -> str:
    """The text of a body. `charset` is what its Content-Type header said."""
    from chardet.registry import lookup_encoding

    codec, mark = detect(io.BytesIO(body)) or Encoding("utf-8")
    labels = (*map(bytes.decode, _LABEL.findall(body[:8_192])), charset or "")
    label = next(filter(None, map(lookup_encoding, labels)), None)
    text = body.removeprefix(mark).decode(codec, "replace")
    # A label beats a guess, but not sound Unicode: a server's default label is often wrong. ISO-2022 looks like ASCII.
    sound = mark or (codec.startswith("utf") and b"\x1b$" not in body and text.encode(codec) == body)
    return text if sound or not label else body.decode(_SUPERSETS.get(label, label), "replace")


def _document(download: Download) -> _Document:
    kind = download.media_type
    text = decode(download.body, download.charset) if _TEXT_TYPE.fullmatch(kind) else None
    if text is None or "\0" in text[:1000] or text.startswith("%PDF-"):
        raise ToolError(f"{download.url} is not text ({one_line(kind, 80) or 'no type'}); look for an HTML version")
    title = ""
    if "html" in kind or (not kind and _HTML_START.match(text)):
        title, text = _main_text(text, download.url)
    if not text.strip():
        raise ToolError(f"{download.url} has no readable text (it may need JavaScript); try another source")
    return _Document(
        download.url, without_escapes(one_line(title, 200)), _paginate(without_escapes(text)), download.cut
    )


def _main_text(html: str, url: str) -> tuple[str, str]:
    # Importing trafilatura warns about its own downloader, which is not used.
    warnings.filterwarnings("ignore", message="SOCKS support in urllib3")
    try:
        import trafilatura
    except ImportError as error:
        raise ToolError(str(missing_extra("research", "Reading an HTML page"))) from error
    # Its warnings quote the page, and with no handler Python would print them.
    if not (logger := logging.getLogger("trafilatura")).handlers:
        logger.addHandler(logging.NullHandler())
    # The parser takes a fragment for "not HTML", though browsers show it.
    tree = trafilatura.load_html(html if "<html" in html[:10_000].lower() else f"<html>{html}</html>")
    if tree is None:
        return "", ""
    title = tree.findtext(".//title") or ""
    text = trafilatura.extract(tree, url=url, output_format="markdown", include_links=True, favor_recall=True)
    return title, text or ""


def _paginate(text: str) -> list[str]:
    """Split at a line's end, or else at a space, where there is one in the second half of a page."""
    pages, start = [], 0
    while len(text) - start > PAGE_CHARACTERS:
        middle, end = start + PAGE_CHARACTERS // 2, start + PAGE_CHARACTERS
        end = text.rfind("\n", middle, end) + 1 or text.rfind(" ", middle, end) + 1 or end
        pages.append(text[start:end])
        start = end
    return [*pages, text[start:]]
