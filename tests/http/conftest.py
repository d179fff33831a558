from contextlib import ExitStack, closing

import msgspec
import pytest

from overlay.contract import Context
from overlay_adapters.http import HttpSource

from .support import fault_server


@pytest.fixture
def api():
    with fault_server() as server:
        yield server


@pytest.fixture
def make_source(tmp_path):
    """Sources made in one test share their cache, as processes of one config do."""
    with ExitStack() as stack:

        def make(settings):
            config = msgspec.convert(settings, HttpSource.Config, dec_hook=lambda kind, value: kind.parse(value))
            context = Context("api", tmp_path, tmp_path / "cache", tmp_path / "data")
            return stack.enter_context(closing(HttpSource(config, context)))

        yield make
