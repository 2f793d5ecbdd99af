"""`wikipedia`: the summary of the article that best matches a query, through MediaWiki's Action API."""

import re
from typing import Any

from pydantic import BaseModel, ValidationError

from branchwork.config.settings import Settings
from branchwork.data_structure.text import clip, one_line, printable
from branchwork.errors import ToolError
from branchwork.tools.base import ToolResult
from branchwork.tools.web.addresses import parse_url
from branchwork.tools.web.download import Downloader, StatusError

_SUMMARY_CHARACTERS = 4_000
# A code is one DNS label with no dot, so it can only pick an edition. A region or script (pt-BR) is not part of it.
_LANGUAGE = re.compile(r"([a-z]{2,3})-(?:[a-z]{2}|hans|hant)|(simple|[a-z]{2,3}(?:-[a-z]{1,10}){0,2})")
_QUERY = {
    "action": "query",
    "format": "json",
    "formatversion": "2",
    "generator": "search",
    "gsrlimit": "5",
    "prop": "extracts|info|pageprops",
    "exintro": "1",
    "explaintext": "1",
    "inprop": "url",
    "ppprop": "disambiguation",
}


class _Article(BaseModel):
    title: str
    fullurl: str
    index: int = 0
    extract: str = ""
    pageprops: dict[str, Any] = {}


class _Found(BaseModel):
    pages: list[_Article] = []


def edition(language: str) -> str:
    """The name of the edition for a language code."""
    match = _LANGUAGE.fullmatch(language.strip().lower().replace("_", "-") or "en")
    if not match:
        raise ToolError(f"{one_line(language, 40)!r} is not a language code; use one such as en, de or zh")
    return match[1] or match[2]


async def look_up(downloader: Downloader, settings: Settings, query: str, language: str) -> ToolResult:
    code = edition(language)
    articles = await _search(downloader, settings, query, code)
    if not articles:
        return ToolResult(f"The {code} Wikipedia has no article for {query!r}. Try fewer words or another language.")
    # A generator lists pages by id, and gives their rank as `index`.
    best, *others = sorted(
        articles, key=lambda a: ("disambiguation" in a.pageprops, a.title.casefold() != query.casefold(), a.index)
    )
    url = str(parse_url(best.fullurl))
    lines = [one_line(best.title, 200), url, "", clip(best.extract.strip(), _SUMMARY_CHARACTERS) or "(no summary)"]
    if others:
        lines += ["", "Other articles: " + "; ".join(one_line(article.title, 200) for article in others[:4])]
    return ToolResult(printable("\n".join(lines)), sources=(url,))


async def _search(downloader: Downloader, settings: Settings, query: str, code: str) -> list[_Article]:
    base = settings.wikipedia_url.replace("{language}", code).rstrip("/")
    url = parse_url(base if base.endswith("/api.php") else f"{base}/w/api.php")
    try:
        download = await downloader.get(url.copy_merge_params(_QUERY | {"gsrsearch": query}), configured=True)
    except StatusError as error:
        if error.status in (403, 429) and not settings.contact:
            raise ToolError(f"{error}. Wikimedia asks clients for a contact: the user can set `contact`") from error
        raise
    reply = download.json_object() or {}
    if fault := reply.get("error"):
        reason = fault.get("info", fault) if isinstance(fault, dict) else fault
        raise ToolError(f"Wikipedia could not search: {printable(one_line(str(reason), 300))}")
    try:
        if "query" in reply or "batchcomplete" in reply:
            return _Found.model_validate(reply.get("query", {})).pages
    except ValidationError:
        pass
    raise ToolError(f"{url.host} did not answer as Wikipedia's API does; the user should check wikipedia_url")
