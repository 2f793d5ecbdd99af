"""The guard as pure functions: nothing here opens a connection or asks a real resolver."""

import asyncio
import socket
from ipaddress import ip_address

import pytest

from branchwork.errors import ToolError, UsageError
from branchwork.tools.web.addresses import Host, checked_addresses, is_public, literal_address, parse_url
from branchwork.tools.web.wikipedia import edition

REFUSED = """0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 169.254.1.1 172.16.0.1 192.0.0.100 192.168.1.1 198.18.0.1 224.0.0.1
255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1
2002:7f00:1:: 2001::1 2001:db8::1 fc00::1 fe80::1 fec0::1 ff0e::1"""


def test_only_addresses_on_the_open_internet_are_public():
    assert [text for text in REFUSED.split() if is_public(ip_address(text))] == []
    for text in ("11.0.0.1", "2600::1", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1"):
        assert is_public(ip_address(text)), text


@pytest.mark.parametrize("host", ["127.1", "2130706433", "0x7f000001", "0177.0.0.1", "0x7f.0.1", "127.0.0.1."])
def test_odd_spellings_are_read_as_the_address_they_mean(host):
    assert literal_address(host) == ip_address("127.0.0.1")


def test_a_name_is_refused_if_any_of_its_addresses_is_private(monkeypatch):
    answers = ["11.0.0.1"]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: [(0, 0, 0, "", (text, 0)) for text in answers])
    assert asyncio.run(checked_addresses(Host("a.test", 80), [])) == [ip_address("11.0.0.1")]
    answers.append("127.0.0.1")
    with pytest.raises(ToolError, match="not a public address"):
        asyncio.run(checked_addresses(Host("a.test", 80), []))


@pytest.mark.parametrize("url", ["file:///a", "ftp://a.test", "http://", "http://a.test:99999", "http://[", "a b", ""])
def test_only_http_urls_are_accepted(url):
    with pytest.raises(ToolError, match="not a valid http"):
        parse_url(url)


def test_allowed_hosts_may_name_a_port():
    entries = ["Wiki.LAN.", "wiki.lan:80", "https://wiki.lan/x", "::1", "[::1]:81"]
    expected = [("wiki.lan", None), ("wiki.lan", 80), ("wiki.lan", 443), ("::1", None), ("::1", 81)]
    assert [Host.allowed(entry) for entry in entries] == [Host(*pair) for pair in expected]
    for entry in ("*.lan", "10.0.0.0/8", ""):
        with pytest.raises(UsageError, match="allow_hosts"):
            Host.allowed(entry)


def test_a_language_can_only_pick_an_edition():
    codes = {"DE": "de", "pt_BR": "pt", "zh-Hans": "zh", "zh-min-nan": "zh-min-nan", "simple": "simple", "": "en"}
    assert {code: edition(code) for code in codes} == codes
    for code in ("a.test/", "en.a", "en@a", "en#", "en:80", "en\nx", "ｅｎ", "English"):
        with pytest.raises(ToolError, match="not a language code"):
            edition(code)
