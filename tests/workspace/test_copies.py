import subprocess
import sys
import venv
from asyncio import run
from contextlib import suppress

import pytest

from branchwork.config.settings import Settings
from branchwork.errors import CopyError, ToolError, UsageError
from branchwork.workspace.files.search import search
from branchwork.workspace.history.copies import cloning
from branchwork.workspace.workspace import Workspace

GIT = "git -c user.name=t -c user.email=t@example.org"


@pytest.fixture
def project(tmp_path):
    root = tmp_path / "project"
    files = {
        "app.py": "one\n",
        "tests/test_app.py": "original\n",
        ".env": "KEY=secret\n",
        ".gitignore": "node_modules/\n.env\nout/\n",
        "node_modules/left/index.js": "pad\n",
        "out/app.db": "rows\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    subprocess.run(f"git init -q && git add . && {GIT} commit -qm first", shell=True, cwd=root, check=True)
    return root


def opened(project, sandbox="none", **more):
    try:
        return Workspace(Settings(workspace=project, home=project.parent / "journal", sandbox=sandbox, **more))
    except UsageError as error:
        pytest.skip(str(error))


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def copies_left(project):
    return list((project.parent / "journal" / "copies").iterdir())


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock", "none"])
def test_work_and_commits_in_a_copy_leave_the_real_workspace_alone(project, sandbox):
    before = contents(project)
    workspace = opened(project, sandbox)
    copy = run(workspace.copy())
    result = run(
        copy.run(
            "cat node_modules/left/index.js out/app.db; echo two > app.py; git status --short"
            f"; {GIT} commit -qam second && git gc -q --prune=now && git log --format=%s"
        )
    )
    copy.close()
    assert result.text.split() == ["pad", "rows", "M", "app.py", "second", "first"]
    assert contents(project) == before
    workspace.close()
    assert not copies_left(project)


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_a_confined_command_in_a_copy_cannot_write_to_the_real_workspace(project, sandbox):
    before = contents(project)
    copy = run(opened(project, sandbox).copy())
    run(copy.run(f"echo x > {project}/app.py; echo x > node_modules/left/index.js; rm -rf .git/*/*"))
    copy.close()
    assert contents(project) == before


def test_under_bubblewrap_the_copy_is_at_the_workspaces_path_with_the_same_guards(project):
    copy = run(opened(project, "bubblewrap", protect=("tests",)).copy())
    result = run(copy.run(f"pwd; cat .env; echo two > {project}/app.py; echo x 2>/dev/null > tests/test_app.py"))
    assert result.text.splitlines()[0] == str(project)
    assert "secret" not in result.text
    assert (copy.folder.root / "app.py").read_text() == "two\n"
    assert (copy.folder.root / "tests/test_app.py").read_text() == "original\n"
    copy.close()


def test_with_overlays_what_is_installed_in_a_copy_stays_there(project, monkeypatch):
    monkeypatch.setattr(cloning, "HEAVY_FILES", 0)
    workspace = opened(project, "bubblewrap")
    copy = run(workspace.copy())
    if not workspace.sandbox.has_overlays:
        pytest.skip("this bwrap has no overlays")
    run(copy.run("echo new > node_modules/left/new.js"))
    assert run(copy.run("cat node_modules/left/*")).text.split() == ["pad", "new"]
    assert not (project / "node_modules/left/new.js").exists()
    copy.close()


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
def test_the_file_tools_take_the_real_workspaces_paths_and_read_shared_folders(project, sandbox, monkeypatch):
    monkeypatch.setattr(cloning, "HEAVY_FILES", 0)
    (project / "link").symlink_to(project / "app.py")
    copy = run(opened(project, sandbox, protect=("tests",)).copy())
    folder = copy.folder
    assert folder.writable(str(project / "app.py")) == folder.writable("link") == folder.root / "app.py"
    assert search(folder, "pad", folder.resolve("node_modules")) == "node_modules/left/index.js:1: pad"
    assert folder.listing(5, "node_modules") == "node_modules/left/index.js (4 bytes)"
    for path in (str(project / "tests/test_app.py"), ".env", "../other"):
        with pytest.raises(ToolError):
            folder.writable(path)
    with suppress(ToolError):  # It takes an overlay.
        folder.writable("node_modules/left/index.js").write_text("patched")
        assert run(copy.run("cat node_modules/left/index.js")).text == "patched"
    assert (project / "node_modules/left/index.js").read_text() == "pad\n"
    copy.close()


def test_files_are_put_back_in_the_copy_as_a_snapshot_of_the_real_workspace_had_them(project):
    workspace = opened(project)
    before = run(workspace.snapshot())
    run(workspace.run("echo two > app.py; echo skip > conftest.py; rm -r tests"))
    assert "-one\n+two" in run(workspace.diff_since(before))
    copy = run(workspace.copy())
    run(copy.put_back(before, ["conftest.py", "tests/test_app.py"]))
    changes = run(copy.changes_since(before))
    assert (changes.created, changes.changed, changes.deleted) == ((), ("app.py",), ())
    run(copy.put_back(before))
    assert run(copy.diff_since(before)) == ""
    assert (project / "conftest.py").exists()
    copy.close()
    workspace.close()


def test_a_copy_of_a_copy_has_its_changes_and_the_shared_folders(project):
    copy = run(opened(project, "auto").copy())
    run(copy.run(f"echo two > app.py; {GIT} commit -qam second"))
    inner = run(copy.copy())
    result = run(inner.run("cat app.py node_modules/left/index.js; git log --format=%s"))
    inner.close()
    copy.close()
    assert result.text.split() == ["two", "pad", "second", "first"]


def test_a_workspace_over_the_limit_is_refused_and_leaves_nothing(project, monkeypatch):
    monkeypatch.setattr(cloning, "MOST_FILES", 3)
    with pytest.raises(CopyError, match="more than 3 files"):
        run(opened(project).copy())
    assert not copies_left(project)


def test_the_copy_of_a_killed_process_is_removed_and_one_in_use_is_not(project):
    workspace = opened(project)
    in_use = run(workspace.copy())
    code = f"""
import asyncio, os
from branchwork.workspace.workspace import Settings, Workspace
copy = asyncio.run(Workspace(Settings(workspace={str(project)!r}, home={str(project.parent / "journal")!r})).copy())
os.kill(os.getpid(), 9)"""
    subprocess.run([sys.executable, "-c", code], check=False)
    assert sum(path.is_dir() for path in copies_left(project)) == 2
    opened(project)
    assert (in_use.folder.root / "app.py").exists()
    workspace.close()
    in_use.close()
    assert not copies_left(project)


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock", "none"])
def test_an_editable_install_imports_the_copy(project, sandbox, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    venv.create(project / ".venv", symlinks=True)
    (project / "src").mkdir()
    (project / "src/mine.py").write_text("print('real')")
    next(project.glob(".venv/lib/*/site-packages")).joinpath("mine.pth").write_text(str(project / "src"))
    copy = run(opened(project, sandbox).copy())
    result = run(copy.run("sed -i s/real/copy/ src/mine.py; python -c 'import mine'"))
    copy.close()
    assert result.text.strip() == "copy"


def test_several_copies_are_held_at_once_and_a_used_one_shows_nothing_of_its_last_use(project):
    workspace = opened(project, "auto")
    before = run(workspace.snapshot())
    run(workspace.run("echo two > app.py"))
    now, earlier = run(workspace.copy()), run(workspace.copy(as_of=before))
    assert [run(each.run("cat app.py")).text.strip() for each in (now, earlier)] == ["two", "one"]
    run(earlier.run(f"touch left node_modules/left/new; {GIT} commit -qm second --allow-empty"))
    earlier.close()
    again = run(workspace.copy())
    assert again.folder.root == earlier.folder.root
    look = "cat app.py; git status --short; git log --format=%s; ls node_modules/left"
    assert run(again.run(look)).text.split() == ["two", "M", "app.py", "first", "index.js"]
    for each in (now, again, workspace):
        each.close()
    assert not copies_left(project)
