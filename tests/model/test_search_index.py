"""Faults that the model found in keeping a search index in step."""


def test_a_file_and_a_folder_take_each_others_place(tmp_path, make_tree):
    (tmp_path / "files").mkdir()
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/inner").write_text("word")
    (tmp_path / "text").write_text("word")
    (tmp_path / "binary").write_text("word\0")
    tree = make_tree(files={"type": "files", "path": "files"})
    for name in ["text", "folder", "text", "folder", "binary", "folder"]:
        (tmp_path / name).rename(tmp_path / "files/a")
        tree.cat("untrusted/files/.refresh")
        assert tree.cat(".search/word").startswith("0 files" if name == "binary" else "1 file"), name
        (tmp_path / "files/a").rename(tmp_path / name)
