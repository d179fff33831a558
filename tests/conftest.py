import os
from contextlib import ExitStack

import pytest
from hypothesis import settings

from tests.support.effort import IS_LONG, TIMES
from tests.support.trees import Mount, open_tree, write_config

pytest_plugins = ["tests.support.postgres"]

settings.register_profile("ours", derandomize=not IS_LONG, deadline=None, database=None, max_examples=100 * TIMES)
settings.load_profile("ours")


def pytest_collection_modifyitems(config, items):
    for item in items if IS_LONG else ():
        item.add_marker(pytest.mark.timeout(float(config.getini("timeout")) * TIMES))


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """No test sees the real home directory."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        for kind in ("CACHE", "CONFIG", "DATA", "STATE"):
            patch.setenv(f"XDG_{kind}_HOME", str(home / kind.lower()))
        yield home


@pytest.fixture
def make_tree(tmp_path):
    """`make_tree(name={...source config...})` gives a Reader on a tree with no kernel."""
    with ExitStack() as stack:
        yield lambda **sources: stack.enter_context(open_tree(write_config(tmp_path, sources)))


@pytest.fixture
def make_mount(tmp_path):
    """`make_mount(name={...source config...})` gives a real Mount."""
    with ExitStack() as stack:
        yield lambda **sources: stack.enter_context(Mount(write_config(tmp_path, sources)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CTXFS_TEST_ALL"):
        report.outcome = "failed"
    return report
