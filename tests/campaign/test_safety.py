import errno
import os
import shutil

from annotators import truth_for
from baod_d2.annotators.files import handout
from baod_d2.budget.ledger import Ledger
from baod_d2.engine.trainer import HybridTrainer
from baod_d2.guards import sole_writer
from helpers import read_csv, run_python, words


def test_a_full_disk_loses_nothing(started, monkeypatch):
    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(handout, "copy_upright", no_space)
        message = started.run("next", "--spend", "10m", "--to", "cvat", expect=1)
    assert "No space left" in message and "orders/001" in message
    order = started.next("10m")
    assert order.name == "001" and len(list((order / "box/images").iterdir())) == 17

    opened = Ledger.__init__

    def opened_on_a_full_disk(ledger, path):
        opened(ledger, path)
        ledger._db.execute("PRAGMA max_page_count = 1")

    work = started.work(order / "box", truth_for(order))
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "__init__", opened_on_a_full_disk)
        assert "ledger.sqlite: database or disk is full" in started.run("ingest", work, expect=1)
    assert started.status()["spent_seconds"] == 0
    started.run("ingest", work)
    assert started.status()["boxed_images"] == 17


def test_training_blocks_neither_ingest_nor_status_and_its_order_respects_what_came_in(started, tmp_path, monkeypatch):
    started.finish(started.next("5m"))
    free = [f"train_{number:04d}.jpg" for number in range(40) if f"train_{number:04d}.jpg" not in started.labels()]
    (tmp_path / "tags.csv").write_text("\n".join(["image,tags", *(f"{name},no_objects" for name in free[4:])]))
    run = HybridTrainer.run

    def run_with_company(trainer):
        started.run("ingest", tmp_path / "tags.csv")
        assert started.status()["tagged_images"] == 28
        assert "another BAOD command is training" in started.run("train", expect=1)
        run(trainer)

    monkeypatch.setattr(HybridTrainer, "run", run_with_company)
    assert {os.path.basename(row["image"]) for row in read_csv(started.next("14m") / "order.csv")} <= set(free[:4])
    assert read_csv(started.folder / "rounds.csv")[0]["tagged_images"] == "0"


def test_a_second_writer_gets_a_message(started):
    with sole_writer(started.folder, "writing"):
        assert "another BAOD command is writing" in started.run("cancel", expect=1)


def test_the_folder_moves_and_lost_images_are_found_by_content(player, shapes, tmp_path):
    player.folder = tmp_path / "project/campaign"
    shutil.copytree(shapes / "Annotations", tmp_path / "project/Annotations")
    player.init(shutil.copytree(shapes / "JPEGImages", tmp_path / "project/images"))
    order = player.next("5m")
    player.finish(order)
    changed, missing = (os.path.basename(row["image"]) for row in read_csv(order / "order.csv")[:2])
    project = (tmp_path / "project").rename(tmp_path / "moved")
    player.folder = project / "campaign"
    assert player.status()["missing_images"] == []

    (project / "images" / changed).write_bytes(b"edited")
    (project / "images" / missing).unlink()
    assert "2 images are missing or changed" in player.run("train")
    status = player.status()
    assert (len(status["missing_images"]), status["boxed_images"]) == (2, 8)
    (tmp_path / "backup").mkdir()
    for name in (changed, missing):
        shutil.copy(shapes / "JPEGImages" / name, tmp_path / "backup" / f"renamed {name}")
    player.run("add", "--images", tmp_path / "backup")
    player.run("train")
    assert player.status()["missing_images"] == []
    assert [row["boxed_images"] for row in read_csv(player.folder / "rounds.csv")] == ["4", "6"]


def test_a_newer_format_is_refused(started):
    with Ledger(started.folder / "ledger.sqlite") as ledger:
        ledger.set("campaign", 99)
    assert "Upgrade BAOD" in started.run("status", expect=1)


def test_names_stay_text(player, shapes, tmp_path):
    (tmp_path / "images").mkdir()
    shutil.copy(shapes / "JPEGImages/train_0000.jpg", tmp_path / 'images/"><script>é.jpg')
    player.init(tmp_path / "images", classes="<b>&co,@sum")
    order = player.next("1m")
    [copy] = (order / "box/images").iterdir()
    player.run("ingest", player.work(order / "box", {copy.name: [("<b>&co", 5, 5, 50, 50)]}))
    player.run("train")
    page = (player.folder / "report.html").read_text()
    assert "<script>" not in page and "<b>&co" not in page and "&lt;b&gt;&amp;co" in page


def test_the_quick_commands_do_not_import_torch(player, shapes):
    start = [
        "--images",
        shapes / "JPEGImages",
        "--classes",
        "circle",
        "--budget",
        "1h",
        "--config-file",
        "paper/rs.yaml",
    ]
    commands = [["init", *start, *words(player.settings)], ["next", "--to", "voc"], ["next"], ["ingest"], ["status"]]
    commands += [["set", "BAOD.COST.BOX", "20"], ["cancel"]]
    listed = [[name, str(player.folder), *map(str, rest)] for name, *rest in commands]
    # Children too would fail to import it.
    (shapes.parent / "no torch").mkdir()
    (shapes.parent / "no torch/torch.py").write_text("raise SystemExit('torch was imported')")
    prelude = "import sys; sys.path.insert(0, sys.argv[1]); from baod_d2.cli import main"
    script = f"{prelude}; sys.exit(any(map(main, {listed})))"
    result = run_python("-c", script, shapes.parent / "no torch")
    assert result.returncode == 0, result.stderr
