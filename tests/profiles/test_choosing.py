"""Which models are steered as small ones."""

import pytest

import branchwork
from branchwork.testing import Raw, ScriptedServer
from tests.scripts import script, split, subtask


def is_steered(workspace, window, tools, **settings):
    props = {"default_generation_settings": {"n_ctx": window}, "chat_template_caps": {"supports_tools": tools}}
    routes = {"/props": Raw(body=props), "/v1/models": Raw(body={"data": [{"id": "m", "owned_by": "llamacpp"}]})}
    replies = script(plan=split(subtask("A")), execute="Hello.")
    with ScriptedServer(replies, routes=routes) as server:
        result = branchwork.run("Greet me", base_url=server.url, workspace=workspace, **settings)
    assert result.status in ("done", "unverified")
    return "small model" in result.message


@pytest.mark.parametrize("window", [4_096, 131_072])
@pytest.mark.parametrize("tools", [True, False])
def test_a_model_with_no_native_tools_is_steered_whatever_its_window(workspace, window, tools):
    assert is_steered(workspace, window, tools) is not tools


@pytest.mark.parametrize(("profile", "tools"), [("small", True), ("standard", False)])
def test_the_profile_can_be_set_by_hand(workspace, profile, tools):
    assert is_steered(workspace, 8_192, tools, profile=profile) is (profile == "small")


def test_asking_for_text_mode_does_not_make_a_large_model_small(workspace):
    assert not is_steered(workspace, 131_072, True, call_mode="text")
