import pytest

import branchwork
from branchwork.testing import ScriptedModel
from tests.scripts import script, split, stage, steps, submit, subtask, write

ORIGINAL = 'Use {{ tools }}.{% if mode == "text" %} Be brief.{% endif %}'


@pytest.fixture
def tune(workspace, tmp_path):
    """The planner's prompt as it is stored, when the tuner answers with this rewrite."""

    def tune(rewrite):
        (tmp_path / "plan_generation.system.j2").write_text(ORIGINAL)
        (tmp_path / "plan_generation.user.j2").write_text("Please {{ task }}.")
        model, events = ScriptedModel(script(tune=rewrite, plan=split(subtask("Hang")))), []
        settings = {"prompts": tmp_path, "tune_prompts": True}
        branchwork.run("hang a picture", model=model, workspace=workspace, on_event=events.append, **settings)
        asked = model.requests[0].text
        assert all(part in asked for part in (ORIGINAL, "Please {{ task }}.", "Please hang a picture."))
        return next(event.prompt for event in events if event.type == "prompt_tuned")

    return tune


@pytest.mark.parametrize("form", ["{}", "```jinja\n{}\n```\n"])
def test_a_rewrite_that_keeps_the_placeholders_is_taken(tune, form):
    assert tune(form.format(f"{ORIGINAL} Mind the wall.")) == f"{ORIGINAL} Mind the wall."


@pytest.mark.parametrize(
    "rewrite",
    [
        "",
        "Use {{ tools }}.",
        "{% if tools and mode %}Use them.{% endif %}",
        ORIGINAL + "{{ task }}",
        ORIGINAL + "{% if",
        ORIGINAL + "word " * 500,
        ORIGINAL + "{{ tools }}" * 100,
        ORIGINAL + '{% if mode == "text" and tools > 3 %}{% endif %}',
    ],
    ids=["empty", "lost", "only tested", "added", "unclosed", "long", "long when filled", "fails in another mode"],
)
def test_an_unusable_rewrite_falls_back(tune, rewrite):
    assert tune(rewrite) == ""


@pytest.mark.parametrize(
    "code",
    [
        "{{ 6 * 7 }}",
        "{{ tools.upper() }}",
        "{{ tools[0] }}",
        "{{ tools | upper }}",
        "{% for x in tools %}{% endfor %}",
        "{% include 'a' %}",
    ],
)
def test_template_code_that_a_model_wrote_is_never_compiled(tune, code, monkeypatch):
    from jinja2 import Environment

    compiled, compile_ = [], Environment.compile
    monkeypatch.setattr(
        Environment, "compile", lambda self, text, *a, **k: compiled.append(text) or compile_(self, text, *a, **k)
    )
    assert tune(ORIGINAL + code) == ""
    assert ORIGINAL + code not in compiled


@pytest.mark.parametrize("on", [True, False])
def test_a_run_tunes_once_for_each_conversation_and_only_when_asked(workspace, on):
    working = script(plan=split(subtask("Note")), execute=steps(write("a"), submit()))

    def reply(seen):
        if seen.ability != "prompt_tuning":
            requests.append(seen)
            return working(seen)
        system = seen.last.partition("prompt:\n")[2].partition("\n\nIts user prompt")[0]
        return f"TUNED\n{system}" if seen.task == "1" else ""

    requests = []
    result = branchwork.run("A note", model=ScriptedModel(reply), workspace=workspace, tune_prompts=on)
    assert result.status == "done"
    assert [stage(seen) for seen in requests if seen.text.startswith("TUNED")] == ["execute"] * 2 * on
    assert result.usage.calls - len(requests) == 2 * on
