"""A real server on loopback, and a client that speaks to it."""

import json
import threading
import time
from contextlib import contextmanager

import httpx2

from branchwork.testing import ScriptedServer
from branchwork.web.server import PageServer

PATIENCE = 60


class Client:
    def __init__(self, url):
        self.url = url
        self.origin, self.token = url.split("/?token=")
        self.port = int(self.origin.rpartition(":")[2])
        headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx2.Client(base_url=self.origin, headers=headers, trust_env=False, timeout=PATIENCE)

    def get(self, path, /, **query):
        response = self.http.get(f"/api{path}", params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def post(self, path, **body):
        response = self.http.post(f"/api{path}", json=body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def start(self, goal="A goal", **choices):
        return self.post("/runs", goal=goal, **choices)["run_id"]

    def launch(self, run):
        return next(launch for launch in self.get("/runs")["launches"] if launch["run_id"] == run)

    def result_when(self, run, holds):
        def result():
            found = self.http.get(f"/api/runs/{run}").json().get("result")
            return found if found and holds(found) else None

        return eventually(result)

    def reaches(self, run, status):
        return self.result_when(run, lambda result: result["status"] == status)

    def question(self, run, other_than=None):
        asked = self.result_when(run, lambda result: [q for q in result["questions"] if q["id"] != other_than])
        return asked["questions"][0]

    @contextmanager
    def stream(self, run, headers=None):
        with self.http.stream("GET", "/api/stream", params={"run": run}, headers=headers) as response:
            yield _messages(response.iter_lines())


def _messages(lines):
    fields = {}
    for line in lines:
        if line:
            name, _, value = line.partition(": ")
            fields[name] = json.loads(value) if name == "data" else value
        else:
            yield fields
            fields = {}


def eventually(found):
    deadline = time.monotonic() + PATIENCE
    while not (value := found()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return value


@contextmanager
def serving(workspace, model=None, port=0, trust=False, **flags):
    if model:
        flags = {"base_url": model.url, "model": "scripted", **flags}
    server = PageServer({"workspace": workspace, **flags}, trust, port, print)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    client = Client(server.url)
    try:
        yield client
    finally:
        client.http.close()
        server.stop()
        thread.join(PATIENCE)
        assert not thread.is_alive()


@contextmanager
def opened(page, workspace, story, task="0", **choices):
    with ScriptedServer(story) as model, serving(workspace, model) as client:
        run = client.start(**choices)
        page.goto(f"{client.url}#/runs/{run}/{task}")
        yield client, run


def status(page):
    return page.locator(".summary .pill")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def row(page, label):
    return page.get_by_role("treeitem", name=label)
