"""Which addresses the web tools may connect to."""

import re
import socket
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Self

from httpx2 import URL, InvalidURL

from branchwork.data_structure.text import one_line
from branchwork.errors import ToolError, UsageError
from branchwork.threads import in_background

Address = IPv4Address | IPv6Address

LONGEST_URL = 4_000

_HOST = re.compile(rb"[\w.:-]+")
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Some Python releases call these global. The last is Azure's host agent, which only a machine's own programs reach.
_SPECIAL = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "3fff::/20", "168.63.129.16/32")))


def is_public(address: Address) -> bool:
    """Whether an address is on the open internet. One that wraps an IPv4 address is judged by what it wraps."""
    if isinstance(address, IPv6Address):
        inner = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
        if inner is not None:
            return is_public(inner)
        if address not in _GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in block for block in _SPECIAL)


def literal_address(host: str) -> Address | None:
    """The address that a host spells out, also in the short, decimal, octal and hex forms. None for a name."""
    try:
        return IPv4Address(socket.inet_aton(host.removesuffix(".")))
    except (OSError, ValueError):
        pass
    try:
        return ip_address(host)
    except ValueError:
        return None


def parse_url(text: str) -> URL:
    """An http or https URL with a host, without its fragment."""
    if len(text) > LONGEST_URL:
        raise ToolError(f"the URL is longer than {LONGEST_URL} characters")
    try:
        url = URL(text.strip())
        has_host = _HOST.fullmatch(url.raw_host) and (url.port is None or 0 < url.port < 65536)
        if url.scheme in ("http", "https") and has_host:
            return url.copy_with(fragment=None)
    except (InvalidURL, ValueError):
        pass
    raise ToolError(f"{one_line(text, 200)!r} is not a valid http:// or https:// URL")


@dataclass(frozen=True)
class Host:
    """A host on one port, or on every port when `port` is None."""

    name: str
    port: int | None

    @classmethod
    def of(cls, url: URL) -> Self:
        return cls(url.raw_host.decode().lower().removesuffix("."), url.port or (443 if url.scheme == "https" else 80))

    @classmethod
    def allowed(cls, entry: str) -> Self:
        """Read an entry of `allow_hosts`: a name or address, with or without a port, or a URL."""
        try:
            if "://" in entry:
                return cls.of(parse_url(entry))
            text = f"[{entry}]" if isinstance(literal_address(entry), IPv6Address) else entry
            if any(mark in text for mark in "*/@?#, "):
                raise ToolError(text)
            host = cls.of(parse_url(f"http://{text}"))
        except ToolError:
            raise UsageError(f"allow_hosts: {entry!r} is not a host; write it as wiki.lan or 10.0.0.5:8080") from None
        return host if ":" in text.rpartition("]")[2] else cls(host.name, None)


async def checked_addresses(host: Host, allowed: Collection[Host]) -> list[Address]:
    """Resolve a host once. The caller connects to these addresses, so a second answer cannot lead elsewhere."""
    literal = literal_address(host.name)
    addresses = [literal] if literal is not None else await _resolve(host.name)
    if host in allowed or Host(host.name, None) in allowed or all(map(is_public, addresses)):
        return addresses
    raise ToolError(f"{host.name} is not a public address, so it is refused; only the user can allow it (allow_hosts)")


async def _resolve(name: str) -> list[Address]:
    try:
        found = await in_background(lambda: socket.getaddrinfo(name, None, type=socket.SOCK_STREAM))
    except (OSError, ValueError) as error:
        raise ToolError(f"the host {name} was not found: the name is wrong or the network is down") from error
    return list(dict.fromkeys(ip_address(entry[4][0]) for entry in found))
