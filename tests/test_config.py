import pytest

from overlay.config import BadConfig, config_for, load_config

SHOP = "sources:\n  shop:\n    type: database\n    url: shop.db\n"


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "mounts.yaml").write_text(text, encoding=encoding)
    return load_config(tmp_path / "mounts.yaml")


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        (SHOP + "    descripton: x\n", 5, "Did you mean `description`?"),
        (SHOP + "    exclude: {table: [a]}\n", 5, "Did you mean `tables`?"),
        (SHOP + "    trust: trustd\n", 5, "Did you mean `trusted`?"),
        (SHOP + "    ttl: soon\n", 5, "a duration such as"),
        (SHOP + "    description: ${NOT_SET_ANYWHERE}\n", 5, "export NOT_SET_ANYWHERE="),
        (SHOP + "    url: other.db\n", 5, "given twice"),
        (SHOP + "\tttl: 1m\n", 5, "spaces, not tabs"),
        (SHOP.replace("database", "databse"), 3, "Did you mean `database`?"),
        (SHOP.replace("    url: shop.db\n", ""), 2, "`url` is missing"),
        (SHOP.replace("shop:", "a/b:"), 2, "letters, digits"),
        (SHOP.replace("shop:", "Temp:"), 2, "this name is taken"),
        (SHOP.replace("shop.db", "notes/shop.db") + "work: notes\n", 2, "is inside work/"),
        (SHOP.replace("sources", "Sources"), 1, "Did you mean `sources`?"),
        ("sources:\n  h: {type: sessions, paths: [x], trust: trusted}\n", 2, "always untrusted"),
        ("sources: &a\n  b: *a\n", 2, "levels deep"),
        ("", 1, "starts with `sources:`"),
    ],
)
def test_an_error_names_the_line_and_the_fix(tmp_path, text, line, advice):
    with pytest.raises(BadConfig) as error:
        load(tmp_path, text)
    assert f"mounts.yaml:{line}: " in str(error.value)
    assert advice in str(error.value)


def test_a_source_option_gets_a_name_that_sql_can_use(tmp_path):
    for name in "work", "temp":
        (tmp_path / name).mkdir()
    sources = config_for([f"{tmp_path}/work", f"{tmp_path}/temp"]).sources
    assert [source.name for source in sources] == ["work_1", "temp_2"]


def test_a_syntax_error_does_not_quote_a_password(tmp_path):
    with pytest.raises(BadConfig) as error:
        load(tmp_path, SHOP.replace("shop.db", "postgresql://me:hunter2@host/db: {"))
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_keep_their_meaning(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("WHO", "a: {b")
    text = SHOP + "    description: no ${WHO} ${UNSET_HERE:-x} $${WHO}\n    ttl: 2 min\n    walk_limit: 2MB\n"
    [shop] = load(tmp_path, text.replace("\n", "\r\n"), encoding).sources
    assert (shop.settings.description, shop.settings.ttl, shop.settings.walk_limit) == ("no a: {b x ${WHO}", 120, 2e6)
    assert shop.source.origin == str(tmp_path / "shop.db")


def test_each_config_has_stores_of_its_own(tmp_path):
    (tmp_path / "other").mkdir()
    assert load(tmp_path, SHOP).cache_dir != load(tmp_path / "other", SHOP).cache_dir


def test_letter_case_and_empty_values_make_no_difference(tmp_path):
    path = tmp_path / "mounts.yaml"
    path.write_text("sources:\n  shop:\n    type: Database\n    trust: TRUSTED\n    description:\n    url: a.db\n")
    [shop] = load_config(path).sources
    assert (shop.settings.type, shop.settings.trust, shop.settings.description) == ("database", "trusted", "")
