"""Who may use the server, and what it hands out of a workspace."""

import os
import re

import pytest

from branchwork.data_structure.limits import Limits
from branchwork.data_structure.run import events as ev
from branchwork.journal.records import Records
from branchwork.web import files
from tests.web.support import serving


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "workspace"
    folder.mkdir()
    (folder.parent / "outside.txt").write_text("private")
    (folder / "link.txt").symlink_to(folder.parent / "outside.txt")
    (folder / ".env.local").write_text("KEY=private")
    os.mkfifo(folder / "pipe")
    return folder


@pytest.fixture(scope="module")
def client(folder):
    home = folder.parent / "home"
    with Records(home) as records:
        started = ev.RunStarted(goal="A goal", workspace=str(folder), limits=Limits())
        records.journal.append(records.journal.lease("abc"), [started])
    # This fixture outlives the one that keeps the developer's settings from each test.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CONFIG_HOME", str(folder.parent / "config"))
        with serving(folder, home=home, base_url="http://127.0.0.1:1/v1") as client:
            yield client


@pytest.fixture(scope="module")
def routes(client):
    paths = client.get("/openapi.json")["paths"]
    described = [(method, re.sub(r"{\w+}", "abc", path)) for path in paths for method in paths[path]]
    return [*described, ("get", "/"), ("get", "/static/main.js"), ("get", "/api/openapi.json")]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer é".encode()}, 401),
        ({"Host": "127.0.0.1.example.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_every_route_checks_the_token_the_host_and_the_origin(client, routes, headers, status):
    assert len(routes) > 15
    for method, path in routes:
        response = client.http.request(method, path, headers=headers)
        assert (path, response.status_code) == (path, status)
        assert "default-src 'none'" in response.headers["content-security-policy"]


def test_the_printed_address_gives_a_cookie_that_opens_the_page_and_no_data(client):
    anonymous = {"Authorization": ""}
    assert client.http.get("/?token=wrong", headers=anonymous).status_code == 401
    entered = client.http.get(client.url, headers=anonymous)
    try:
        assert "<title>Branchwork</title>" in entered.text
        assert client.token not in entered.headers["set-cookie"]
        assert client.http.get("/static/main.js", headers=anonymous).headers["content-type"].startswith("text/javas")
        assert client.http.get("/api/runs", headers=anonymous).status_code == 401
        assert client.http.get(f"/api/runs?token={client.token}", headers=anonymous).status_code == 401
    finally:
        client.http.cookies.clear()


def test_the_json_routes_are_described_and_there_is_no_docs_page(client):
    description = client.get("/openapi.json")
    view = description["paths"]["/api/runs/{run}"]["get"]["responses"]["200"]["content"]["application/json"]
    assert view["schema"] == {"$ref": "#/components/schemas/RunView"}
    assert client.http.get("/docs").status_code == 404


@pytest.mark.parametrize("route", ["/api/runs", "/api/runs/abc/resume", "/api/runs/abc/retry"])
@pytest.mark.parametrize("setting", ["sandbox", "plugins", "base_url", "workspace"])
def test_the_page_cannot_choose_other_settings(client, route, setting):
    response = client.http.post(route, json={setting: "none"})
    assert response.status_code == 422
    assert f"{setting}: it cannot be set from here" in response.json()["error"]


@pytest.mark.parametrize(
    ("path", "body", "status", "reason"),
    [
        ("/runs", '{"goal": " "}', 400, "the goal is empty"),
        ("/runs", '{"goal": "x", "parallel": 0}', 422, "parallel: "),
        ("/runs", '{"goal": "\\ud800"}', 422, "surrogate"),
        ("/runs", '{"goal": "x", "plan": "tasks.md"}', 400, "not both"),
        ("/runs", '{"plan": "../tasks.md"}', 400, "outside the workspace"),
        ("/runs", '{"plan": "missing.md"}', 400, "missing.md"),
        ("/runs", '{"plan": "a\\u0000b"}', 400, "outside the workspace"),
        ("/reviews", '{"base": "main"}', 400, "git"),
        ("/runs/abc/skip", '{"task": "9"}', 400, "has no subtask"),
        ("/runs", "{", 422, "JSON"),
        ("/runs/ab/pause", "", 404, "there is no run 'ab'"),
        ("/runs/abc/pause", "", 400, "nothing to pause"),
        ("/runs/abc/retry", '{"task": "0"}', 400, "has not ended"),
        ("/runs/abc/undo", "{}", 400, "has no snapshot"),
        ("/runs/abc/respond", '{"question": "gone", "action": "accept"}', 400, "not waiting"),
    ],
)
def test_a_bad_request_is_explained_and_changes_nothing(client, path, body, status, reason):
    response = client.http.post(f"/api{path}", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == status
    assert reason in response.json()["error"]
    assert client.get("/runs")["launches"] == []


def test_a_huge_body_is_refused(client):
    assert client.http.post("/api/runs", json={"goal": "x" * 2_200_000}).status_code == 413


def test_a_file_comes_as_text_or_as_an_attachment(client, folder):
    (folder / "pagé.html").write_text("<script>alert(1)</script>")
    assert client.get("/runs/abc/file", path="pagé.html")["text"] == "<script>alert(1)</script>"
    download = client.http.get("/api/runs/abc/download", params={"path": "pagé.html"})
    assert download.content == b"<script>alert(1)</script>"
    assert download.headers["content-type"] == "application/octet-stream"
    assert download.headers["content-disposition"] == "attachment; filename*=UTF-8''pag%C3%A9.html"
    assert download.headers["x-content-type-options"] == "nosniff"


@pytest.mark.parametrize("route", ["file", "download"])
def test_only_plain_files_inside_the_workspace_are_served(client, folder, route):
    for path in ("../outside.txt", str(folder.parent / "outside.txt"), "link.txt", ".env.local", "pipe", ".", "a\0b"):
        response = client.http.get(f"/api/runs/abc/{route}", params={"path": path})
        assert (path, response.status_code) == (path, 400)
        assert "private" not in response.text.replace(path, "")
    assert client.http.get(f"/api/runs/abc/{route}", params={"path": "missing"}).status_code == 404


def test_files_are_bounded(client, folder):
    (folder / "long.txt").write_text("word " * files.MOST_CHARACTERS)
    with (folder / "huge.bin").open("wb") as huge:
        huge.truncate(files.MOST_BYTES + 1)
    long = client.get("/runs/abc/file", path="long.txt")
    assert (len(long["text"]), long["note"]) == (200_000, "Only the first 200,000 characters are shown.")
    assert client.get("/runs/abc/file", path="huge.bin")["note"] == "It cannot be shown as text."
    assert "is over 50.0 MB" in client.http.get("/api/runs/abc/download?path=huge.bin").json()["error"]
