import mmap
import os
import random
import stat
import subprocess

import pytest

from overlay.work.directory import Descriptor
from tests.support.effort import seeds
from tests.support.machine import eventually


def snapshot(top):
    found = {}
    for folder, folders, files in os.walk(top):
        for path in (os.path.join(folder, name) for name in folders + files):
            status = os.lstat(path)
            if stat.S_ISREG(status.st_mode):
                with open(path, "rb") as file:
                    content = file.read(), status.st_size, status.st_nlink
            else:
                content = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
            found[os.path.relpath(path, top)] = status.st_mode, content
    return found


def random_step(pick):
    a, b = ("/".join(pick.choices("abc", k=pick.choice([1, 1, 2, 2, 3]))) for _ in range(2))
    data, offset, slot = pick.randbytes(pick.choice([1, 100, 9000])), pick.choice([0, 3, 5000]), pick.randrange(3)
    flags = pick.choice([0, os.O_TRUNC, os.O_APPEND, os.O_EXCL]) | os.O_RDWR | os.O_CREAT
    mode = pick.choice([0o700, 0o755, 0o777])

    def reopen(top, fds):
        fd = os.open(f"{top}/{a}", flags, mode)
        if slot in fds:
            os.close(fds[slot])
        fds[slot] = fd

    return pick.choice(
        [
            *[reopen] * 3,
            *[lambda top, fds: slot in fds and os.write(fds[slot], data)] * 3,
            lambda top, fds: slot in fds and os.lseek(fds[slot], offset, os.SEEK_SET),
            lambda top, fds: slot in fds and (os.pread(fds[slot], 20000, 0), os.fstat(fds[slot]).st_size),
            lambda top, fds: slot in fds and os.ftruncate(fds[slot], offset),
            lambda top, fds: os.truncate(f"{top}/{a}", offset),
            *[lambda top, fds: os.mkdir(f"{top}/{a}", mode)] * 2,
            lambda top, fds: os.rmdir(f"{top}/{a}"),
            *[lambda top, fds: os.unlink(f"{top}/{a}")] * 2,
            *[lambda top, fds: os.rename(f"{top}/{a}", f"{top}/{b}")] * 2,
            lambda top, fds: os.link(f"{top}/{a}", f"{top}/{b}", follow_symlinks=False),
            lambda top, fds: os.symlink(b, f"{top}/{a}"),
            lambda top, fds: os.chmod(f"{top}/{a}", mode),
            lambda top, fds: sorted(os.listdir(f"{top}/{a}")),
        ]
    )


@pytest.mark.parametrize("seed", seeds(8))
def test_random_operations_agree_with_the_local_disk(shared_mount, tmp_path, seed):
    pick, sides = random.Random(seed), [(shared_mount.path / f"work/{seed}", {}), (tmp_path / "disk", {})]

    def outcome(step, top, fds):
        try:
            return step(top, fds)
        except OSError as error:
            return error.strerror

    try:
        for top, _ in sides:
            top.mkdir()
        for number in range(500):
            step = random_step(pick)
            assert outcome(step, *sides[0]) == outcome(step, *sides[1]), (number, step.__code__.co_firstlineno)
            if number % 50 == 49:
                assert snapshot(sides[0][0]) == snapshot(sides[1][0]), number
    finally:
        for fd in (fd for _, fds in sides for fd in fds.values()):
            os.close(fd)


TOOLS = {
    "git": """git init -q r; cd r; git config user.email a@example.test; git config user.name a; echo 1 > README.md
        git add .; git commit -qm one; cd ..; git clone -q r c; cd c; echo 2 >> README.md
        git -c user.name=a -c user.email=a@example.test commit -qam two; git gc -q; git fsck; git status --short
        git log --format=%s; cd ..; rm -rf r c; ls""",
    "sed": "echo a > f; sed -i s/a/b/ f; cat f",
    "sqlite": """sqlite3 d 'pragma journal_mode=wal; create table t(a)'
        for n in 1 2 3 4; do sqlite3 -cmd '.timeout 9000' d "insert into t values ($n)" & done; wait
        sqlite3 d 'select sum(a) from t; pragma integrity_check'""",
    "archives": """mkdir -p s/d; echo 1 > s/d/f; ln -s d/f s/l; ln s/d/f s/h; mkfifo s/p; touch -hd 2020-01-01 s/d/f s/l
        tar cf t s; mkdir x; tar xf t -C x; rsync -aHX s/ y; cp -a s z; stat -c '%Y %h %F' {x/s,y,z}/{l,h}""",
    "script": "printf '#!/bin/sh\\necho ran' > s; chmod +x s; ./s; echo x >log 2>log; cat log",
    "tail": "echo 1 > f; timeout 2 tail -s .1 -f f > ../tail-out & sleep .3; echo 2 >> f; wait; cat ../tail-out",
}


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_works_as_on_the_local_disk(shared_mount, tmp_path, tool):
    script = f"set -e; mkdir {tool}; cd {tool}\n{TOOLS[tool]}"
    assert shared_mount.sh(f"cd work; {script}") == subprocess.check_output(
        ["bash", "-c", script], cwd=tmp_path, text=True
    )


def test_generated_indexes_stay_out_of_the_way_and_a_written_readme_wins(mount):
    assert mount.sh("mkdir -p work/memory work/d; ls work work/memory work/d") == (
        "work:\nREADME.md\nd\nmemory\n\nwork/d:\n\nwork/memory:\nREADME.md\n"
    )
    mount.sh("cp -r work/memory work/copy && rm -r work/memory && test ! -e work/memory")
    assert mount.sh("echo mine > work/README.md; cat work/README.md; head -1 work/.index.md") == "mine\n# work/\n"
    mount.sh("rm -r work/*")
    assert eventually(lambda: mount.sh("ls -A work") == "README.md\n")


def test_no_link_leads_the_daemon_outside(mount, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "secret.csv").write_text("a\nHIDDEN\n")
    (outside / "q.sql").write_text("select 'HIDDEN'")
    mount.sh(f"ln -s {outside} work/d; ln -s {outside}/secret.csv work/s.csv; ln -s {outside}/q.sql work/q.sql")
    done = mount.run("""cat work/README.md work/.manifest .search/HIDDEN '.sql/from work.s' work/q.sql.csv
        for p in s.csv d/secret.csv; do ctxfs cat -c ../mounts.yaml work/$p; done
        echo x | ctxfs stash -c ../mounts.yaml d/new; rm work/s.csv; grep -r . work/.history
        mv work/.history work/h; ls work/.ctxfs; echo x >> work/.log""")
    assert "HIDDEN" not in done.stdout and done.stderr.count("Read-only") == 2
    assert sorted(os.listdir(outside)) == ["q.sql", "secret.csv"]


def test_changes_behind_the_mount_show_within_a_second(mount, tmp_path):
    mount.sh("echo old > work/a; echo old > work/b; cat work/a work/b")
    (tmp_path / "work/a").write_text("longer\n")
    (tmp_path / "work/b").unlink()
    assert mount.sh("sleep 1; cat work/a; ls work") == "longer\nREADME.md\na\n"


def test_a_copy_from_a_source_can_be_edited_and_removed(shared_mount):
    modes = shared_mount.sh("cp -r trusted/docs work/docs; stat -c %a work/docs work/docs/guide.txt")
    assert modes.split() == ["755", "644"]


def test_a_file_open_to_append_can_be_mapped_and_overwrites_no_other_appender(mount, tmp_path):
    with open(mount.path / "work/f", "a+b", buffering=0) as file:
        file.write(b"hello")
        with mmap.mmap(file.fileno(), 0) as pages:
            pages[:1] = b"J"
            pages.flush()
        with open(tmp_path / "work/f", "ab") as behind:
            behind.write(b" there")
        file.write(b"!")
    assert (tmp_path / "work/f").read_bytes() == b"Jello there!"


@pytest.mark.parametrize(("listed", "behind"), [("work", "work"), ("trusted/docs", "docs")])
def test_a_rewound_directory_is_listed_again(mount, tmp_path, listed, behind):
    with Descriptor(os.open(mount.path / listed, os.O_RDONLY)) as fd:
        assert "new" not in os.listdir(fd)
        (tmp_path / behind / "new").touch()
        eventually(lambda: "new" in os.listdir(fd))


def test_a_hard_link_works_after_the_kernel_forgets_the_folder_of_its_twin(mount):
    script = "mkdir work/d1 work/d2; echo x > work/d1/a; ln work/d1/a work/d2/b; exec 3< work/d1/a"
    assert mount.sh(f"{script}; mount -i -o remount $PWD; sleep 1.5; cat work/d1/a") == "x\n"
