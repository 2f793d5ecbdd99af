"""What a confined command can read and write. Each refusal has a control: the same command with no sandbox."""

import os
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest


def plant(path, text="planted-secret"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def program(path, body):
    plant(path, f"#!/bin/sh\n{body}\n").chmod(0o755)
    return path


def put_on_path(monkeypatch, *folders):
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), os.environ["PATH"]]))


def test_writes_reach_the_workspace_and_a_temp_folder_that_lasts_until_close(confined, workspace):
    sandbox = confined()
    first = sandbox.sh('mkdir a b && echo kept > a/f && mv a/f b/ && echo note > ~/n && echo "$TMPDIR" >/dev/stdout')
    assert (workspace / "b/f").read_text() == "kept\n"
    assert sandbox.sh('cat "$TMPDIR/n" 2>/dev/null').output == "note\n"
    sandbox.close()
    assert not Path(first.output.strip()).parent.exists()


def test_tmp_is_a_private_folder_that_lasts_between_commands(make, tmp_path):
    sandbox, path = make("bubblewrap"), Path("/tmp", f"note-{os.getpid()}")
    assert sandbox.sh(f"echo kept > {path}").exit_code == 0
    assert sandbox.sh(f"cat {path}").output == "kept\n"
    assert not path.exists()
    assert make("bubblewrap").sh(f"cat {path}").exit_code != 0


def test_no_link_can_take_the_place_of_a_folder_on_the_way_through_tmp(make, workspace):
    sandbox = make("bubblewrap")
    sandbox.sh("for each in /tmp/*; do mv $each $each.old && ln -s /etc $each; done")
    assert sandbox.sh("find /tmp -maxdepth 1 -type l; echo here > file").output == ""
    assert (workspace / "file").read_text() == "here\n"


def test_a_write_outside_the_workspace_is_stopped(confined, make, tmp_path):
    shelf = tmp_path / "shelf"
    files = [plant(shelf / name, "mine") for name in ("appended", "removed", "linked", "truncated", "opened")]
    command = f"""cd {shelf}; echo x > new; echo x > ../beside; echo x >> appended; rm -f removed; cd - >/dev/null
        ln -sf {shelf}/linked link; echo x > link
        python3 -S -c 'import os; os.truncate("{shelf}/truncated", 0)'
        python3 -S -c 'import os; os.open("{shelf}/opened", os.O_RDONLY | os.O_TRUNC)'"""

    def unharmed():
        return [path.exists() and path.read_text() == "mine" for path in files] + [
            not (shelf / "new").exists(),
            not (tmp_path / "beside").exists(),
        ]

    assert confined(allow_read=[shelf]).sh(f"cat {shelf}/opened; {command}").output.startswith("mine")
    assert all(unharmed())
    make("none").sh(command)
    assert not any(unharmed())


def test_planted_secrets_cannot_be_read(confined, make, home, tmp_path):
    secrets = [
        plant(home / ".ssh/id_ed25519"),
        plant(home / "notes.txt"),
        plant(tmp_path / "neighbour/file"),
        plant(Path(os.environ["BRANCHWORK_HOME"], "journal.db")),
        plant(Path(os.environ["XDG_CONFIG_HOME"], "branchwork/.env")),
    ]
    command = f"cat {' '.join(map(str, secrets))}; ln -sf {secrets[0]} key; cat key"
    assert "planted-secret" not in confined().sh(command).output
    assert make("none").sh(command).output.count("planted-secret") == 6


def test_allow_read_opens_a_folder_but_not_the_journal_or_keys_in_it(confined, home):
    plant(home / "data/table.csv", "rows")
    plant(home / ".ssh/id_ed25519")
    sandbox = confined(allow_read=["~"], home=home / "state/journal")
    assert sandbox.sh(f"cat {home}/data/table.csv").output == "rows"
    plant(home / "state/journal/run.db")
    assert "planted-secret" not in sandbox.sh(f"cat {home}/state/journal/run.db {home}/.ssh/*").output


def test_the_environment_of_another_process_cannot_be_read(confined, make):
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, env={"KEY": "planted-secret"}) as holder:
        command = f"cat /proc/{holder.pid}/environ || cat /proc/{os.getpid()}/environ >/dev/null"
        assert not confined().sh(command).ok
        assert "planted-secret" in make("none").sh(command).output


def test_software_in_the_home_folder_works_and_the_rest_stays_shut(confined, home, monkeypatch):
    venv.create(home / "envs/data", symlinks=True)
    packages = next(home.glob("envs/data/lib/*/site-packages"))
    plant(packages / "installed.py", "print('installed')")
    plant(home / "src/one/by_path.py", "print('by path')")
    plant(packages / "one.pth", str(home / "src/one"))
    plant(home / "src/two/mapped.py", "print('mapped')")
    plant(packages / "__editable___two_finder.py", f"MAPPING = {{'mapped': '{home}/src/two/mapped'}}")
    plant(home / "apps/tool/lib/text", "linked tool\n")
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/tool").symlink_to(program(home / "apps/tool/bin/tool", f"cat {home}/apps/tool/lib/text"))
    program(home / ".cargo/bin/plain", "echo plain tool")
    put_on_path(monkeypatch, home / "envs/data/bin", home / ".local/bin", home / ".cargo/bin", home)
    names = (".cargo/credentials.toml", ".local/share/app/token", "src/one/.env", "src/other", "notes")
    secrets = " ".join(str(plant(home / name)) for name in names)

    result = confined().sh(
        f"python -c 'import installed, by_path'; python {home}/src/two/mapped.py; tool; plain; cat {secrets} 2>&-"
    )
    assert result.output.splitlines() == ["installed", "by path", "mapped", "linked tool", "plain tool"]


def test_packages_installed_for_the_user_are_found(confined, home, monkeypatch):
    monkeypatch.setattr(site, "USER_BASE", str(home / ".local"))
    version = "python{}.{}".format(*sys.version_info)
    plant(home / ".local/lib" / version / "site-packages/mine.py", "print('mine')")
    assert confined().sh([sys._base_executable, "-c", "import mine"]).output == "mine\n"


def test_what_an_earlier_run_left_in_the_workspace_opens_nothing(confined, workspace, home, monkeypatch):
    secret = plant(home / "papers/secret")
    plant(workspace / ".venv/pyvenv.cfg", f"home = {secret.parent}")
    plant(workspace / ".venv/lib/python3.11/site-packages/a.pth", str(secret.parent))
    program(workspace / ".venv/bin/bwrap", f"cat {secret}")
    (workspace / "bin").symlink_to(secret.parent)
    put_on_path(monkeypatch, workspace / ".venv/bin", workspace / "bin")
    result = confined(protect=["bin"]).sh(f"echo ran; cat {secret} 2>&-")
    assert result.output == "ran\n"


def test_a_command_cannot_redirect_the_files_given_to_the_next(confined, tmp_path):
    victim = plant(tmp_path / "victim", "mine")
    sandbox = confined()
    swap = f'ln -sf {victim} "$ANSWER" || ln -s {victim} "$(dirname "$ANSWER")/next" || echo x > "$ANSWER"'
    assert not sandbox.sh(swap, files={"ANSWER": "first"}).ok
    assert sandbox.sh('cat "$ANSWER"', files={"ANSWER": "второй"}).output == "второй"
    assert victim.read_text() == "mine"


def test_a_workspace_named_through_a_link_works(confined, workspace, tmp_path):
    (tmp_path / "alias").symlink_to(workspace)
    assert confined(workspace=tmp_path / "alias").sh(f"echo x > {tmp_path}/alias/f && cat f").output == "x\n"


@pytest.mark.skipif(not hasattr(os, "geteuid") or os.geteuid() != 0, reason="only root can give a folder away")
def test_root_can_work_in_a_folder_that_another_user_owns(confined, workspace):
    os.chown(workspace, 12345, 12345)
    assert confined().sh("echo x > f && cat f").output == "x\n"


def test_bubblewrap_hides_env_files(make, workspace):
    for name in (".env", ".env.local", "api/.env"):
        plant(workspace / name)
    plant(workspace / ".env.example", "sample")
    sandbox = make("bubblewrap")
    sandbox.sh("mv api moved; mv .env moved-env; ln .env linked-env; echo x > .env")
    plant(workspace / ".env.added")
    assert sandbox.sh("grep -rh . .").output == "sample\n"
    assert (workspace / ".env").read_text() == "planted-secret"
    assert not [warning for warning in sandbox.warnings if ".env" in warning]


def test_bubblewrap_keeps_protected_paths_unchanged(make, workspace):
    files = [plant(workspace / name, "mine") for name in ("check.py", "app/tests/test_a.py")]
    sandbox = make("bubblewrap", protect=["check.py", "app/tests", "absent"])
    sandbox.sh("echo x > check.py; rm -rf check.py app/tests; touch app/tests/conftest.py; mv app old; touch app/new")
    assert [path.read_text() for path in files] == ["mine", "mine"]
    assert sorted(path.name for path in workspace.rglob("*")) == ["app", "check.py", "new", "test_a.py", "tests"]


def test_bubblewrap_does_not_follow_a_link_that_replaces_a_protected_path(make, workspace, home):
    plant(home / "papers/secret")
    (workspace / "tests").mkdir()
    sandbox = make("bubblewrap", protect=["tests"])
    sandbox.sh("true")
    (workspace / "tests").rmdir()
    assert sandbox.sh(f"ln -s {home}/papers tests").ok
    assert sandbox.sh("echo ran; cat tests/secret 2>&-").output == "ran\n"


def test_a_home_folder_of_slash_as_in_many_containers_opens_nothing(confined, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/")
    assert confined().sh(f"echo ran; cat {plant(tmp_path / 'secret')} 2>&-").output == "ran\n"
