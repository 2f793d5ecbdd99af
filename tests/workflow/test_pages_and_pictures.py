import asyncio
import base64
import json
import re

import pytest

from branchwork.config.sources import load_settings
from branchwork.testing import Raw, ScriptedModel, ScriptedServer, call
from branchwork.workflow import runner
from branchwork.workflow.options import Options
from tests.scripts import script, split, stage, steps, submit, subtask, turn

PNG = b"\x89PNG\r\n\x1a\n" + bytes(300_000)
URL = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
LOOK = call("read_file", path="chart.png")
NO_PICTURES = "takes no pictures"


@pytest.fixture
def run(workspace, put):
    put("chart.png", PNG)

    def run(model=None, **flags):
        loaded = load_settings({"workspace": workspace, **flags})
        result = asyncio.run(runner.start(runner.plan_for("A goal"), loaded, Options(model=model)))
        assert result.status == "done"
        return result

    return run


def working(*replies):
    return script(plan=split(subtask("work")), execute=steps(*replies, submit()))


def executed(source):
    return [seen for seen in source.requests if stage(seen) == "execute"]


@pytest.mark.parametrize(
    ("window", "line", "last"),
    [(200_000, "short\n", 2_000), (200_000, "é" * 49 + "a\n", 512), (8_192, "x" * 99 + "\n", 60)],
)
def test_a_page_suits_the_window_and_is_not_cut_again(run, put, window, line, last):
    put("a.txt", line * 3_000)
    model = ScriptedModel(working(call("read_file", path="a.txt")), context_window=window)
    run(model)
    assert executed(model)[1].last == f"{line * last}[lines 1-{last} of 3000; go on with offset={last + 1}]"


@pytest.mark.parametrize("mode", ["tools", "text"])
def test_only_a_model_with_native_tools_is_told_of_the_finer_ones(run, mode):
    with ScriptedServer(working()) as server:
        run(base_url=server.url, call_mode=mode)
    sent = json.dumps([seen.body for seen in server.requests])
    assert "search_files" in sent
    assert [word in sent for word in ("ipynb", "glob", "every one", "picture")] == [mode == "tools"] * 4


def test_chat_completions_gets_pictures_after_all_of_a_replys_results(run):
    with ScriptedServer(working([LOOK, call("list_files")])) as server:
        run(base_url=server.url)
    *_, first, second, pictures = executed(server)[1].body["messages"]
    assert (first["content"], second["role"]) == ("[chart.png: image/png, 293.0 KB]", "tool")
    assert pictures["role"] == "user" and pictures["content"][1:] == [{"type": "image_url", "image_url": {"url": URL}}]
    assert sum(URL[-99:] in json.dumps(seen.body) for seen in server.requests) == 1


def test_the_responses_api_gets_a_picture_in_the_result(run):
    with ScriptedServer(working(LOOK)) as server:
        run(base_url=server.url, api="responses")
    output = executed(server)[1].body["input"][-1]["output"]
    assert output[1:] == [{"type": "input_image", "image_url": URL, "detail": "auto"}]


@pytest.mark.parametrize(
    ("status", "message"), [(400, "unknown variant `image_url`"), (500, "image input is not supported")]
)
def test_after_one_refusal_the_model_is_told_that_it_sees_no_picture(run, status, message):
    play, refusal = working(LOOK, LOOK), Raw(status, {"error": {"message": message}})
    with ScriptedServer(lambda seen: refusal if URL in json.dumps(seen.body) else play(seen)) as server:
        run(base_url=server.url)
    assert [seen.text.count(NO_PICTURES) for seen in executed(server)] == [0, 0, 1, 2]


def test_text_mode_and_a_model_that_does_not_claim_pictures_get_a_note(run):
    with ScriptedServer(working(LOOK)) as server:
        run(base_url=server.url, call_mode="text")
    run(model := ScriptedModel(working(LOOK)))
    for seen in (executed(server)[1], executed(model)[1]):
        assert NO_PICTURES in seen.last and "base64" not in json.dumps([seen.messages, seen.body])


def test_large_pictures_go_in_a_batch_and_recall_shows_an_old_one(run, put):
    looks = [call("read_file", path=put(f"{n}.png", PNG[:8] + bytes(2_500_000) + bytes([n])).name) for n in range(6)]

    def execute(seen):
        if turn(seen) == 6:
            return call("recall", id=re.search(r"recall id (r\d+) shows it", seen.text)[1])
        return steps(*looks, submit())(seen)

    with ScriptedServer(script(plan=split(subtask("work")), execute=execute)) as server:
        run(base_url=server.url, max_tokens=10**9)  # The server counts each picture's base64 as text.
    shown = [re.findall(r"base64,([^\"]+)", json.dumps(seen.body)) for seen in executed(server)[-2:]]
    assert [[base64.b64decode(data)[-1] for data in each] for each in shown] == [[4, 5], [4, 5, 0]]
