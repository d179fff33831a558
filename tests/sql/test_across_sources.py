from tests.http.support import fault_server


def test_one_cat_joins_a_database_a_csv_and_an_api(make_mount, postgres, tmp_path):
    postgres.psql(
        postgres.create("joined"),
        "create table orders (id int primary key, zip text, total numeric(8,2));"
        "insert into orders values (1, '01234', 10.10), (2, '01234', 0.20), (3, '99999', 5)",
    )
    (tmp_path / "exports").mkdir()
    (tmp_path / "exports/towns.csv").write_text("zip,town\n01234,Ashby\n99999,Zell\n")
    with fault_server() as api:
        api.serve("items", [{"id": 1, "order_id": 1}], [{"id": 2, "order_id": 2}])
        mount = make_mount(
            shop={"type": "database", "url": postgres.url("joined")},
            exports={"type": "files", "path": "exports"},
            tracker=api.config(),
        )
        query = (
            "select {}, zip, sum(total) total from shop.orders o join exports.towns using (zip) "
            "join tracker.items i on i.order_id = o.id group by all"
        )
        assert mount.sh(f"cat '.sql/{query.format('town')}'") == "town,zip,total\nAshby,01234,10.30\n"
        wrong = mount.run(f"cat '.sql/{query.format('city')}'")
    assert wrong.returncode == 1 and "Columns of exports.towns: zip, town\n" in wrong.stdout
