"""`web_search`: through the user's SearXNG instance, or else the ddgs library."""

import asyncio
from typing import Any

from branchwork.data_structure.text import one_line, without_escapes
from branchwork.errors import ToolError, missing_extra
from branchwork.threads import in_background
from branchwork.tools.base import ToolResult
from branchwork.tools.web.addresses import parse_url
from branchwork.tools.web.download import SECONDS, Downloader, StatusError

MOST_RESULTS = 8

# A title, a URL and a snippet, as a search engine gave them.
_Hit = tuple[Any, Any, Any]


async def search(downloader: Downloader, searxng_url: str | None, query: str) -> ToolResult:
    """The result has no sources: a snippet is not a page that was read."""
    hits = await (_searxng(downloader, searxng_url, query) if searxng_url else _ddgs(query))
    entries: dict[str, str] = {}
    for title, url, snippet in hits:
        if isinstance(url, str) and url.startswith(("http://", "https://")) and len(url) <= 500:
            lines = (one_line(str(title or ""), 150), one_line(url, 500), one_line(str(snippet or ""), 300))
            entries.setdefault(url, "\n".join(filter(None, lines)))
    shown = [f"{rank}. {entry}" for rank, entry in enumerate(list(entries.values())[:MOST_RESULTS], 1)]
    return ToolResult(without_escapes("\n\n".join(shown)) or f"No results for {query!r}. Try other words.")


async def _searxng(downloader: Downloader, base: str, query: str) -> list[_Hit]:
    url = parse_url(base)
    url = url.copy_with(path=url.path.rstrip("/").removesuffix("/search") + "/search")
    try:
        download = await downloader.get(url.copy_merge_params({"q": query, "format": "json"}), configured=True)
    except StatusError as error:
        if error.status == 403:
            raise ToolError(f"{error}: the user must add json to search.formats in SearXNG's settings.yml") from error
        raise
    reply = download.json_object() or {}
    results = reply.get("results")
    if not isinstance(results, list):
        raise ToolError(f"{url.host} did not answer as SearXNG does; the user should check searxng_url")
    if not results and (failed := reply.get("unresponsive_engines")):
        raise ToolError(f"SearXNG's engines did not answer: {one_line(str(failed), 300)}; try again later")
    return [(hit.get("title"), hit.get("url"), hit.get("content")) for hit in results if isinstance(hit, dict)]


async def _ddgs(query: str) -> list[_Hit]:
    def ask() -> list[_Hit]:
        try:
            from ddgs import DDGS
            from ddgs.exceptions import DDGSException
        except ImportError as error:
            raise ToolError(str(missing_extra("research", "Searching without searxng_url"))) from error
        try:
            results = DDGS().text(query, max_results=MOST_RESULTS)
        except DDGSException as error:
            # The library says "No results found." for engines that refused, too, so that cannot be passed on as fact.
            reason = without_escapes(one_line(str(error), 200))
            raise ToolError(
                f"the search engines gave nothing ({reason}); they may be limiting requests. Try other words, or later"
            ) from error
        return [(hit.get("title"), hit.get("href"), hit.get("body")) for hit in results]

    try:
        async with asyncio.timeout(SECONDS):
            return await in_background(ask)
    except TimeoutError:
        raise ToolError(f"the search engines did not answer in {SECONDS:g} s; try again later") from None
