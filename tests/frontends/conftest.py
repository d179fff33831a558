import pytest

from tests.sessions.support import lines, says, user
from tests.support.trees import write_config
from tests.work.conftest import shop_config


def three_sources(folder, **more):
    """A past session names a guide, which names an order."""
    shop_config(folder)
    (folder / "docs/refunds.txt").write_text("The disputed order is number 1.\n")
    (folder / "transcripts").mkdir()
    session = lines(user("which order was disputed?"), says("the zebra case is written up in refunds.txt"))
    (folder / "transcripts/one.jsonl").write_bytes(session)
    sources = {
        "shop": {"type": "database", "url": "shop.db"},
        "docs": {"type": "files", "path": "docs", "trust": "trusted"},
        "history": {"type": "sessions", "paths": ["transcripts"]},
    }
    return write_config(folder, sources | more, work="work")


@pytest.fixture
def config(tmp_path):
    return three_sources(tmp_path)
