"""The tools that `--web` adds."""

from branchwork.config.settings import Settings
from branchwork.data_structure.text import encodable
from branchwork.errors import ToolError, UsageError
from branchwork.tools.base import Tool, ToolResult
from branchwork.tools.typed import tool
from branchwork.tools.web.addresses import Host, parse_url
from branchwork.tools.web.download import Downloader
from branchwork.tools.web.pages import PageReader
from branchwork.tools.web.search import search
from branchwork.tools.web.wikipedia import look_up

# The limit of Wikipedia's search, and ample for any other.
LONGEST_QUERY = 300


def web_tools(settings: Settings) -> list[Tool]:
    """`wikipedia`, `web_search` and `fetch_url`. A wrong setting raises UsageError here, before any work starts."""
    _check_url("wikipedia_url", settings.wikipedia_url.replace("{language}", "en"))
    if settings.searxng_url:
        _check_url("searxng_url", settings.searxng_url)
    downloader = Downloader([Host.allowed(entry) for entry in settings.allow_hosts], settings.contact)
    reader = PageReader(downloader)

    async def wikipedia(query: str, language: str = "en") -> ToolResult:
        """Get the summary of the best matching Wikipedia article."""
        return await look_up(downloader, settings, _query(query), language)

    async def web_search(query: str) -> ToolResult:
        """Search the web for titles, URLs and snippets."""
        return await search(downloader, settings.searxng_url, _query(query))

    async def fetch_url(url: str, page: int = 1) -> ToolResult:
        """Read the main text of a web page."""
        return await reader.read(encodable(url), page)

    return [tool(function, side_effects=False) for function in (wikipedia, web_search, fetch_url)]


def _check_url(setting: str, url: str) -> None:
    try:
        parse_url(url)
    except ToolError:
        # The value is left out, since it may hold a password.
        raise UsageError(f"{setting} is not a valid URL: write it as https://HOST or http://HOST:PORT") from None


def _query(text: str) -> str:
    query = " ".join(encodable(text).split())
    if not 0 < len(query) <= LONGEST_QUERY:
        raise ToolError(f"query must be 1 to {LONGEST_QUERY} characters: give a few key words")
    return query
