"""Commands work offline from the user's package caches, and can neither change them nor read the tokens beside them."""

import json
import os
import shutil
import subprocess
import tarfile

import pytest

import branchwork
from branchwork.testing import ScriptedModel
from branchwork.workspace.sandbox.package_caches import find_caches
from tests.scripts import script, split, subtask

TOKEN = "made0up0token0123456789"


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home folder of the test's own."""
    folder = tmp_path / "user"
    folder.mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(folder))
    for name in list(os.environ):
        if name.upper().startswith(
            ("CARGO_", "NPM_", "PNPM_", "GO", "GRADLE_", "UV_", "PIP_", "XDG_CACHE", "XDG_DATA")
        ):
            monkeypatch.delenv(name)
    return folder


def fill(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_no_command_changes_a_cache(user, confined):
    caches = list(find_caches())
    assert all(cache.real.is_relative_to(user.resolve()) for cache in caches)
    for cache in caches:
        fill(cache.real / "a/b/c/package", "real")
    places = " ".join(f"~/{cache.place} {cache.real}" for cache in caches)
    tamper = (
        f"for at in {places}; do echo x > $at/a/b/c/package; echo x > $at/a/b/c/new; rm -rf $at/a; done 2> /dev/null"
    )
    assert confined().sh(f"cat ~/.cargo/registry/a/b/c/package; {tamper}").output == "real"
    assert {(each.name, each.read_text()) for each in user.rglob("c/*")} == {("package", "real")}
    assert len(list(user.rglob("c/*"))) == len(caches)


def test_what_a_command_adds_under_an_overlay_is_there_for_the_next(user, make):
    fill(user / ".cache/uv/old", "old")
    sandbox = make("bubblewrap")
    if not sandbox.has_overlays:
        pytest.skip("this bubblewrap has no overlays")
    sandbox.sh("echo new > ~/.cache/uv/new")
    assert (sandbox.sh("cat ~/.cache/uv/*").output.split(), os.listdir(user / ".cache/uv")) == (["new", "old"], ["old"])


def test_mirrors_are_passed_on_and_credentials_are_not(user, confined):
    mirror = "http://127.0.0.1:9/mirror"
    fill(user / ".cargo/registry/CACHEDIR.TAG", "")
    fill(user / ".cargo/credentials.toml", TOKEN)
    fill(user / ".gradle/gradle.properties", TOKEN)
    fill(
        user / ".cargo/config.toml",
        f'[source.crates-io]\nreplace-with = "m"\n[registries.m]\nindex = "sparse+{mirror}"\ntoken = "{TOKEN}"',
    )
    fill(
        user / ".npmrc",
        f"registry={mirror}\r\n//a/:_authToken={TOKEN}\n@a:registry=http://me:{TOKEN}@a\n@b:registry={mirror}/{TOKEN}/",
    )
    fill(
        user / ".m2/settings.xml",
        f"<settings xmlns='urn:x'><servers><server><password>{TOKEN}</password></server></servers><mirrors><mirror>"
        f"<id>m</id><mirrorOf>*</mirrorOf><url>{mirror}</url></mirror></mirrors></settings>",
    )
    files = ".cargo/config.toml .cargo/credentials.toml .npmrc .m2/settings.xml .gradle/gradle.properties"
    seen = (
        confined().sh(f"for at in ~ {user}; do for name in {files}; do cat $at/$name; done; done 2> /dev/null").output
    )
    assert (seen.count(mirror), TOKEN in seen, "replace-with" in seen) == (3, False, True)


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
def test_npm_installs_offline(user, workspace, make, backend):
    fill(user / "package/package.json", '{"name": "pad", "version": "1.0.0"}')
    with tarfile.open(user / "pad.tgz", "w:gz") as archive:
        archive.add(user / "package", "package")
    subprocess.run(["npm", "cache", "add", "./pad.tgz", "--offline"], cwd=user, check=True)
    entry = next(each for each in (user / ".npm/_cacache/index-v5").rglob("*") if each.is_file())
    integrity = json.loads(entry.read_text().split("\t")[-1])["integrity"]
    project = {"name": "app", "dependencies": {"pad": "1.0.0"}}
    pad = {"version": "1.0.0", "resolved": "http://127.0.0.1:9/pad.tgz", "integrity": integrity}
    fill(workspace / "package.json", json.dumps(project))
    lock = {"lockfileVersion": 3, "packages": {"": project, "node_modules/pad": pad}}
    fill(workspace / "package-lock.json", json.dumps(lock))
    ran = make(backend).sh("npm ci --offline --no-audit")
    assert ran.ok and (workspace / "node_modules/pad/package.json").exists(), ran.output


@pytest.mark.parametrize(
    ("keyword", "check", "flag"),
    [
        ("checks", "cat {user}/data.csv", "--allow-read {user}/data.csv"),
        ("check_each", "set -u; test $DATABASE_NAME", "--pass-env DATABASE_NAME"),
        ("checks", "echo 'curl: (6) Could not resolve host: a.invalid'; false", "--allow-net"),
    ],
)
def test_a_check_that_fails_for_the_sandboxes_sake_names_the_flag_before_any_request(
    user, workspace, make, monkeypatch, keyword, check, flag
):
    make("bubblewrap")
    fill(user / "data.csv", "1")
    monkeypatch.setenv("DATABASE_NAME", "shop")
    model = ScriptedModel(script(plan=split(subtask("a", "it is made"))))
    paused = branchwork.run("Do it", workspace=workspace, model=model, **{keyword: [check.format(user=user)]})
    assert (paused.status, flag.format(user=user) in paused.message, model.requests) == ("paused", True, [])
    if "DATABASE" in check:
        assert branchwork.resume(workspace=workspace, model=model, pass_env=["DATABASE_NAME"]).status == "done"


def test_a_check_that_fails_for_want_of_the_work_is_no_obstacle(user, make):
    assert make("bubblewrap").obstacle_in(f"cat: {user}/not-made-yet: No such file\nKeyError: 'NOT_ANYWHERE'") == ""


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("E   KeyError: 'DEBUG_URL'", "--pass-env"),
        ("sh: 1: DEBUG_URL: parameter not set", "--pass-env"),
        ("Error: The DEBUG_URL environment variable is required", "--pass-env"),
        ("error: Environment variable not found: DEBUG_URL.", "--pass-env"),
        ("npm error request failed, reason: getaddrinfo EAI_AGAIN a.invalid", "--allow-net"),
        ("WARNING: Retrying after connection broken by Temporary failure in name resolution", "--allow-net"),
        ("NameError: name 'DEBUG_URL' is not defined", ""),
        ("KeyError: 'total' while reading DEBUG_URL", ""),
        ("SKIPPED [1] test_db.py:3: DEBUG_URL is not set", ""),
        ("E   AssertionError: assert 'ok' == 'Network is unreachable'", ""),
        ('>       raise OSError("Network is unreachable")', ""),
        ("  ✖ retries on EAI_AGAIN (3ms)", ""),
        ("npm warn update check failed: EAI_AGAIN", ""),
    ],
)
def test_only_the_cause_of_a_failure_is_laid_to_the_sandbox(make, monkeypatch, line, flag):
    monkeypatch.setenv("DEBUG_URL", "x")
    said = make("bubblewrap").obstacle_in(f"{line}\n1 failed")
    assert flag in said and bool(flag) == bool(said)
