from tests.branches.conftest import command, endpoint, process, repo  # noqa: F401
