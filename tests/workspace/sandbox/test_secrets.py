"""Secrets reach no model and no record, and none is lost. All of them here are made up."""

import asyncio
import json
import os
import subprocess
from pathlib import Path

import pytest

import branchwork
from branchwork.config.settings import Settings
from branchwork.data_structure.questions import Response
from branchwork.journal import undo
from branchwork.journal.records import Records
from branchwork.testing import ScriptedModel, call
from branchwork.workspace.sandbox.output import WATCHER
from branchwork.workspace.workspace import Workspace
from tests.scripts import by_task, script, split, steps, submit, subtask, write

KEY = "sk-made-up-0123456789abcdefghij"
FILES = {
    ".env": "DEBUG=true\nTOKEN=madeup-dotenv-1\n",
    ".envrc": "export TOKEN=madeup-envrc-2\n",
    "deploy/prod.env": "DB_PASSWORD=madeup-prod-3\n",
    ".npmrc": "//example.com/:_authToken=madeup-npmrc-4\n",
    ".netrc": "machine example.com login me password madeup-netrc-5\n",
    ".pypirc": "[index]\npassword = madeup-pypirc-6\n",
    ".git-credentials": "https://me:madeup-credentials-7@example.com\n",
    "id_rsa": "-----BEGIN RSA PRIVATE KEY-----\nmadeupKey8AAAA\n-----END RSA PRIVATE KEY-----\n",
}
SHOW_ALL = "grep -r madeup . ; git remote -v; . ./.envrc; echo $TOKEN; cp deploy/prod.env copied.txt"


@pytest.fixture(params=["bubblewrap", "landlock"])
def backend(request, make):
    make(request.param)
    return request.param


@pytest.fixture
def git(workspace, home):
    (home / ".gitconfig").write_text("[user]\nname = A\nemail = a@example.org\n")

    def git(command, folder=workspace):
        return subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True, text=True).stdout

    git("git init -q")
    return git


@pytest.fixture
def planted(put, git):
    for name, text in FILES.items():
        put(name, text)
    git("git remote add origin https://me:madeup-remote-9@example.com/a.git")


@pytest.fixture
def work(workspace):
    """Runs one subtask that makes these calls. Gives the result, the calls' outputs, and all that was sent."""

    def work(*calls, **options):
        requests = []
        stages = {"plan": split(subtask("a")), "execute": steps(*calls, submit())} | options.pop("stages", {})
        model = ScriptedModel(lambda seen: requests.append(seen) or script(**stages)(seen))
        result = branchwork.run("Work on app.py", workspace=workspace, model=model, **options)
        outputs = max(([m["content"] for m in each.messages if m["role"] == "tool"] for each in requests), key=len)
        return result, outputs, json.dumps([each.messages for each in requests])

    return work


def shell(command):
    return call("shell", command=command)


def records():
    return Records(Path(os.environ["BRANCHWORK_HOME"]))


@pytest.mark.parametrize("where", ["workspace", "planner's copy", "parallel copy"])
def test_no_secret_reaches_the_model_the_journal_or_the_diff(planted, put, work, backend, where):
    put("app.py", "PASSWORD = 'madeup-prod-3'\nDEBUG = 'true'\n")
    put("AGENTS.md", "Log in with madeup-netrc-5.")
    calls = [shell(SHOW_ALL), call("search_files", pattern="madeup|secret", context=1)]
    calls += [call("read_file", path=name) for name in (*FILES, ".git/config", "app.py")]
    stages = {
        "workspace": {},
        "planner's copy": {"plan": steps(*calls[:3], split(subtask("a")))},
        "parallel copy": {
            "plan": split(subtask("a", needs=[]), subtask("b", needs=[])),
            "execute": by_task(a=steps(*calls, submit()), b=steps(write("b.txt"), submit())),
        },
    }[where]
    result, _, sent = work(*calls, sandbox=backend, stages=stages, parallel=2 if where == "parallel copy" else 1)
    with records() as kept:
        events = list(kept.journal.read(result.run_id))
        diff = undo.diff(kept.home, kept.state(result.run_id))
    assert any(type(event).__name__ == "Copied" for event in events) == (where == "parallel copy")
    assert "https://me:[secret password]@example.com/a.git" in sent and "DEBUG = 'true'" in sent
    assert "+DB_PASSWORD=[secret DB_PASSWORD]" in diff
    for text in (sent, repr(events), diff):
        assert "madeup-" not in text and "madeupKey" not in text


def test_programs_get_the_real_values_and_live_output_is_masked(planted, make, backend, workspace):
    tails = []
    watching = WATCHER.set(tails.append)
    sandbox = make(backend)
    names = " ".join(name for name in FILES if name != ".env")
    result = sandbox.sh(f"cat {names} | tee all.txt; git remote get-url origin | tee -a all.txt")
    WATCHER.reset(watching)
    assert (workspace / "all.txt").read_text().count("madeup") == 8
    assert tails and "madeup" not in "".join([*tails, result.text, sandbox.bg("cat .netrc").text])


def test_a_secret_that_appears_during_the_run_or_beside_the_workspace_is_masked(git, put, make, backend, workspace):
    put("sub/a")
    put(".npmrc", "_authToken=madeup-above-1")
    sandbox = make(backend, workspace=workspace / "sub")
    assert sandbox.sh("cat ../.npmrc").output == "_authToken=[secret _authToken]"
    put("sub/deep/er/.env", "TOKEN=madeup-later-2")
    assert "madeup" not in sandbox.sh("cat deep/er/.env").output


def test_the_password_in_a_passed_variable_is_masked(make, backend, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "postgres://app:madeup-1@db/app")
    result = make(backend, pass_env=["DATABASE_URL"]).sh("echo $DATABASE_URL")
    assert result.output == "postgres://app:[secret password]@db/app\n"


@pytest.mark.parametrize("place", ["top", "subfolder", "worktree", "copy"])
def test_git_never_sees_a_hidden_file_as_changed(git, put, backend, workspace, place):
    for name in ("app/a.py", "app/.env.test", "app/held/test_a.py", "app/answers.txt", ".env.ci", ".npmrc"):
        put(name, "TOKEN=madeup-tracked-1\n")
    git("git add -A; git commit -qm first; git worktree add -q ../linked")
    root = {"subfolder": workspace / "app", "worktree": workspace.parent / "linked"}.get(place, workspace)
    app = "" if place == "subfolder" else "app/"
    for name in (".env", f"{app}held/new.py"):
        (root / name).write_text("TOKEN=madeup-untracked-2\n")
    real = Workspace(Settings(workspace=root, sandbox=backend, home=Path(os.environ["BRANCHWORK_HOME"])))
    real.guard((), [f"{app}held", f"{app}answers.txt"])
    space = asyncio.run(real.copy()) if place == "copy" else real
    steps = f"""set -e; grep -q madeup-tracked {app}.env.test; echo 2 >> {app}a.py; git stash -q; git stash pop -q
        git commit -qam second; git add -A; git diff --cached --name-only | grep -v held/new.py || true
        git reset -q --hard; git show --name-only --format="""
    result = asyncio.run(space.run(steps))
    assert result.text == "app/a.py"
    marks = git("git ls-files -v", space.folder.root)
    assert {line[0] for line in marks.splitlines()} == {"H"}
    space.close()
    real.close()
    assert (root / ".env").read_text() == "TOKEN=madeup-untracked-2\n"
    assert (root / app / "answers.txt").read_text() == "TOKEN=madeup-tracked-1\n"


def test_marks_that_a_crash_left_in_the_index_are_cleared_and_the_users_own_stay(git, put, make):
    put("held.py", "1")
    put("mine.py", "1")
    git("git add -A; git commit -qm first; git update-index --skip-worktree mine.py")
    sandbox = make("bubblewrap")
    sandbox.guard((), ["held.py", "mine.py"], ())
    sandbox.sh("cp -r .git as-in-a-crash")
    git("rm -rf .git; mv as-in-a-crash .git")
    assert git("git ls-files -v") == "S held.py\nS mine.py\n"
    make("bubblewrap").sh("true")
    assert git("git ls-files -v") == "H held.py\nS mine.py\n"


def test_an_env_file_that_a_command_makes_can_be_used_and_committed(git, make, backend):
    sandbox = make(backend)
    sandbox.sh("echo PORT=3000 > .env.test")
    assert sandbox.sh("git add -A; git commit -qm first; git show HEAD:.env.test").output == "PORT=3000\n"


@pytest.mark.parametrize("command", ["cp .env.example {}", "rm {}", "mv {} backup.txt"])
def test_undo_brings_back_a_secret_file_that_a_command_destroyed(planted, put, work, backend, workspace, command):
    put(".env.example", "TOKEN=\n")
    (workspace / ".env").chmod(0o600)
    result, *_ = work(shell(f"{command.format('.env')}; {command.format('.envrc')}"), sandbox=backend)
    with records() as kept:
        diff = undo.diff(kept.home, kept.state(result.run_id))
        assert ".envrc" in diff and "madeup" not in diff
        undo.undo(kept, kept.state(result.run_id))
    assert {name: (workspace / name).read_text() for name in FILES} == FILES
    assert (workspace / ".env").stat().st_mode & 0o777 == 0o600


def test_the_diff_masks_the_secrets_of_files_that_the_run_destroyed(put, work, workspace):
    put(".gitignore", "config.json")
    put("config.json", '{"password": "madeup-1"}')
    put("token.txt", "madeup-2")
    (workspace / "prod.env").symlink_to(put("conf/real", "TOKEN=madeup-3").relative_to(workspace))
    result, *_ = work(shell("rm .gitignore config.json token.txt; echo > conf/real"))
    with records() as kept:
        diff = undo.diff(kept.home, kept.state(result.run_id))
    assert diff.count("[secret ") == 3 and "madeup" not in diff


def test_a_command_does_not_commit_the_users_untracked_secrets(planted, put, git, make, backend):
    put("a.py")
    put("sub/.npmrc", "save-exact=true")
    make(backend).sh("git add -A; git commit -qm first")
    assert git("git ls-files").split() == ["a.py", "sub/.npmrc"]


class TestATokenInSourceCode:
    TOKEN = "ghp_" + "q7Zr2mXv9KpL4wNc8TbY3hGd6FsJ"

    def test_it_reaches_no_model_from_a_file_or_the_history_and_outlives_a_rewrite(self, git, put, work):
        put("old.py", f"KEY = '{self.TOKEN[:4]}{self.TOKEN[:3:-1]}'\n")
        git("git add -A; git commit -qm first; git rm -q old.py; git commit -qm second")
        app = put("lib.py", f"KEY = '{self.TOKEN}'\n")

        def rewrite(seen):
            return write("lib.py", f"import os\n{seen.last}")

        calls = [call("search_files", pattern="KEY"), shell("git log -p"), call("read_file", path="lib.py"), rewrite]
        *_, sent = work(stages={"execute": lambda seen: _played([*calls, submit()], seen)})
        assert "ghp_" not in sent and "-KEY = '[secret token." in sent
        assert app.read_text().split() == ["import", "os", "KEY", "=", f"'{self.TOKEN}'"]

    def test_one_that_the_goal_gives_stays_usable(self, put, workspace):
        put("notes.txt", self.TOKEN)
        calls = steps(shell("cat notes.txt"), write("new.py", self.TOKEN), submit())
        model = ScriptedModel(script(plan=split(subtask("a")), execute=calls))
        branchwork.run(f"Put {self.TOKEN} from notes.txt into new.py", workspace=workspace, model=model)
        assert (workspace / "new.py").read_text() == self.TOKEN

    def test_one_that_the_model_makes_up_stays_usable(self, work):
        _, outputs, _ = work(write("fake.py", self.TOKEN), shell("cat fake.py"), shell(f"echo {self.TOKEN}"))
        assert outputs[1:] == [self.TOKEN] * 2

    def test_a_resumed_run_does_not_write_its_mask(self, put, work, workspace):
        put("lib.py", self.TOKEN)
        calls = [call("read_file", path="lib.py"), call("ask_human", question="Go on?")]
        paused, (mask,), _ = work(*calls, ask=True)
        with records() as kept:
            kept.respond(paused.run_id, paused.questions[0].id, Response(action="reply", text="yes"))
        rest = steps(None, None, write("moved.py", mask), write("lib.py", f"{mask}\n# more"), submit())
        branchwork.resume(paused.run_id, model=ScriptedModel(script(execute=rest)))
        assert (workspace / "lib.py").read_text().split() == [self.TOKEN, "#", "more"]
        assert not (workspace / "moved.py").exists()


def _played(replies, seen):
    reply = steps(*replies)(seen)
    return reply(seen) if callable(reply) else reply


def test_a_value_that_the_model_makes_up_is_no_secret_from_it(work, workspace):
    work(shell("echo SECRET_KEY=dev-key-123 > test.env"), write("test_app.py", "assert key == 'dev-key-123'"))
    assert (workspace / "test_app.py").read_text() == "assert key == 'dev-key-123'"


class TestAMaskIsNeverWritten:
    @pytest.fixture(autouse=True)
    def app(self, put, monkeypatch):
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        put("a.env", "TOKEN=madeup-one-1")
        put("b.env", "TOKEN=madeup-two-2")
        return put("app.py", f'KEY = "{KEY}"\nA = "madeup-one-1"\nB = "madeup-two-2"\n')

    READ = call("read_file", path="app.py")

    def test_a_rewritten_file_keeps_its_secrets(self, work, app):
        _, outputs, _ = work(
            self.READ, write("app.py", 'import os\nB = "[secret TOKEN]"\nAPI = "[API key]"\nA = "[secret TOKEN]"\n')
        )
        assert outputs[0].startswith('KEY = "[API key]"\nA = "[secret TOKEN]"')
        assert app.read_text() == f'import os\nB = "madeup-two-2"\nAPI = "{KEY}"\nA = "madeup-one-1"\n'

    def test_an_edit_can_keep_a_secret_or_take_it_out(self, work, app):
        keep = call("edit_file", path="app.py", old='KEY = "[API key]"', new='API: str = "[API key]"')
        work(self.READ, keep, call("edit_file", path="app.py", old='B = "[secret TOKEN]"', new="B = None"))
        assert app.read_text() == f'API: str = "{KEY}"\nA = "madeup-one-1"\nB = None\n'

    def test_a_notebook_keeps_its_secrets(self, work, put):
        notebook = put("a.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": f'KEY = "{KEY}"'}]}))
        edit = call("edit_notebook", path="a.ipynb", cell=1, source='import os\nKEY = "[API key]"')
        work(call("read_file", path="a.ipynb"), edit)
        assert json.loads(notebook.read_text())["cells"][0]["source"] == ["import os\n", f'KEY = "{KEY}"']

    @pytest.mark.parametrize(
        "attempt",
        [
            write("moved.py", 'KEY = "[API key]"'),
            write("app.py", 'FIRST = "[secret TOKEN]"'),
            write("app.py", "# see [API key]", append=True),
            shell("""echo 'KEY = "[API key]"' > app.py"""),
            call("python", code="""open("app.py", "w").write('A = "[secret TOKEN]"')"""),
        ],
    )
    def test_what_would_write_a_mask_is_refused(self, work, app, workspace, attempt):
        before = app.read_text()
        _, outputs, _ = work(self.READ, attempt)
        assert "is only how a secret is shown to you" in outputs[1]
        assert app.read_text() == before and not (workspace / "moved.py").exists()

    def test_a_resumed_run_knows_the_masks_that_it_was_shown(self, work, app, workspace):
        before = app.read_text()
        paused, *_ = work(self.READ, call("ask_human", question="Go on?"), ask=True)
        assert paused.status == "paused"
        model = ScriptedModel(script(execute=steps(None, None, shell("echo '[API key]' > app.py"), submit())))
        with records() as kept:
            kept.respond(paused.run_id, paused.questions[0].id, Response(action="reply", text="yes"))
        assert branchwork.resume(paused.run_id, model=model).status != "paused"
        assert app.read_text() == before

    def test_the_same_words_are_plain_text_where_no_key_was_masked(self, work, app, workspace):
        app.unlink()
        work(write("README.md", "Get an [API key](https://example.com)."))
        assert (workspace / "README.md").read_text() == "Get an [API key](https://example.com)."
