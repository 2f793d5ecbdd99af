"""Seatbelt without a Mac: its profile as text, and its trial against stand-ins for sandbox-exec."""

import re
import sys
from pathlib import Path

import pytest

from branchwork.config.settings import Settings
from branchwork.workspace.sandbox import seatbelt
from branchwork.workspace.sandbox.runner import Sandbox
from branchwork.workspace.sandbox.view import Access, View

SKIP_OPTIONS = 'while [ "$1" != -- ]; do shift; done; shift\n'


def may(options, operation, path):
    """What the last rule that covers the path says."""
    paths = dict(option.removeprefix("-D").split("=", 1) for option in options[2:-1])
    allowed = False
    for verb, operations, kind, name in re.findall(r'\((allow|deny) ([\w* -]+) \((\w+) \(param "(\w+)"', options[1]):
        covers = Path(path).is_relative_to(paths[name]) if kind == "subpath" else Path(path) == Path(paths[name])
        if covers and any(operation.startswith(each.rstrip("*")) for each in operations.split()):
            allowed = verb == "allow"
    return allowed


def rights(options, path):
    return "r" * may(options, "file-read-data", path) + "w" * may(options, "file-write-data", path)


@pytest.fixture
def view(workspace, put, tmp_path):
    for name in (".env", "app/tests/test_a.py", ".git/HEAD", ".git/config", ".git/hooks/a"):
        put(name)
    (tmp_path / "scratch/tmp").mkdir(parents=True)
    settings = Settings(workspace=workspace, home=tmp_path / "journal")
    view = View(settings, tmp_path / "scratch", tmp_path / "scratch/tmp", may_commit=True)
    view.guard(["app/tests"], hidden=[".env"])
    return view


def test_the_profile_gives_the_rights_of_the_view(view, workspace, home):
    options = seatbelt.arguments(view.rules, allow_net=False, proxy_port=None)
    expected = {"new": "rw", "app/b": "rw", ".env": "", "app/tests/b": "r", ".git/config": "r", ".git/hooks/b": "r"}
    expected |= {"/usr/bin/env": "r", home / ".ssh/key": "", workspace.parent / "journal/db": ""}
    assert {path: rights(options, workspace / path) for path in expected} == expected
    assert [may(options, "file-write-unlink", workspace / name) for name in ("app", ".git", "new")] == [
        False,
        False,
        True,
    ]


def test_a_copy_has_the_workspaces_rules_and_the_workspace_is_read_only(view, workspace, tmp_path):
    copy = tmp_path / "journal/copy"
    view.redirect(copy)
    options = seatbelt.arguments(view.rules, allow_net=False, proxy_port=None)
    names = ("app/b", "app/tests/b", ".env")
    assert [[rights(options, root / name) for name in names] for root in (copy, workspace)] == [
        ["rw", "r", ""],
        ["r", "r", ""],
    ]


def test_it_denies_by_default_and_no_path_is_part_of_its_text():
    odd = Path('/code/a") (allow default) ("')
    flag, profile, parameter, end = seatbelt.arguments({odd: Access.WRITE}, allow_net=True, proxy_port=None)
    assert (flag, parameter, end) == ("-p", f"-DPATH_0={odd}", "--")
    assert profile.startswith("(version 1)\n(deny default)\n") and "allow default" not in profile
    assert all(line.count("(") == line.count(")") for line in profile.splitlines())


@pytest.mark.parametrize(
    ("allow_net", "port", "reached"), [(False, None, []), (False, 5, ["localhost:5"]), (True, None, ["*:*"])]
)
def test_the_network_is_shut_or_open_to_the_proxy_or_open(allow_net, port, reached):
    profile = seatbelt.arguments({}, allow_net, port)[1]
    assert re.findall(r'\(remote ip "(.*?)"', profile) == reached
    assert ("local ip" in profile, "mDNSResponder" in profile) == (allow_net, allow_net)


@pytest.fixture
def on_a_mac(make, tmp_path, monkeypatch, workspace):
    """Makes the sandbox that a Mac would have, if its sandbox-exec were this script."""
    bwrap = make("bubblewrap").backend.program

    def on_a_mac(script):
        program = tmp_path / "sandbox-exec"
        program.write_text(f"#!/bin/sh\n{SKIP_OPTIONS}{script.format(bwrap=f'{bwrap} --ro-bind / / --bind $PWD $PWD')}")
        program.chmod(0o755)
        with monkeypatch.context() as patch:
            patch.setattr(seatbelt, "PROGRAM", str(program))
            patch.setattr(sys, "platform", "darwin")
            return Sandbox(Settings(workspace=workspace, home=tmp_path / "journal"))

    return on_a_mac


@pytest.mark.parametrize(
    ("script", "flaw"),
    [
        ("echo unbound variable; exit 65", "a command failed (unbound variable"),
        ('exec "$@"', "a write outside the workspace was not stopped"),
        ('exec {bwrap} "$@"', "a connection was not stopped"),
        ('exec {bwrap} --unshare-net "$@"', "a .env file could be read"),
    ],
)
def test_if_the_trial_fails_there_is_no_sandbox_and_the_warning_says_why(on_a_mac, script, flaw):
    sandbox = on_a_mac(script)
    assert sandbox.kind == "unavailable" and f"Seatbelt failed its trial: {flaw}" in sandbox.warnings[0]


def test_if_the_trial_passes_it_is_used(on_a_mac):
    sandbox = on_a_mac('exec {bwrap} --unshare-net --ro-bind /dev/null $PWD/.env "$@"')
    assert (sandbox.kind, sandbox.warnings, sandbox.flaw()) == ("seatbelt", [], "")
    assert "not even a server of their own" in sandbox.describe()
