import itertools
import json
from pathlib import Path

import pytest

from annotators import TOOLS, truth_for
from baod_d2.budget.ledger import EVALUATION, POOL
from baod_d2.campaign.store import Store
from baod_d2.cli import main
from helpers import words


class Player:
    """Drives one campaign through the command line."""

    def __init__(self, folder, settings, capsys):
        self.folder, self.settings, self.capsys, self.tool = folder, settings, capsys, "cvat"
        self._outputs = (folder.parent / f"{folder.name}-export{number}" for number in itertools.count())

    def run(self, command, *arguments, expect=0):
        self.capsys.readouterr()
        code = main([command, str(self.folder), *map(str, arguments)])
        printed = "".join(self.capsys.readouterr())
        assert code == expect, printed
        return printed

    def init(self, images, *arguments, classes="circle,square,triangle", budget="20m", expect=0):
        options = ("--images", images, "--classes", classes, "--budget", budget)
        return self.run(
            "init", "--config-file", "baod_tags.yaml", *options, *words(self.settings), *arguments, expect=expect
        )

    def next(self, spend, *arguments):
        self.run("next", "--spend", spend, "--to", self.tool, *arguments)
        return max((self.folder / "orders").glob("[0-9]*"))

    def work(self, task_list, answers):
        return TOOLS[self.tool](task_list, answers, next(self._outputs))

    def finish(self, order):
        for task_list in filter(Path.is_dir, sorted(order.iterdir())):
            self.run("ingest", self.work(task_list, truth_for(order)))

    def status(self):
        return json.loads(self.run("status", "--json"))

    def knowledge(self):
        with Store.open(self.folder) as store:
            known = store.ledger.knowledge(POOL) | store.ledger.knowledge(EVALUATION)
            return {Path(store.ledger.image(key).path).name: facts for key, facts in known.items()}

    def labels(self):
        return {name: known.as_label() for name, known in self.knowledge().items()}


@pytest.fixture
def player(small_settings, tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("CVAT_URL", raising=False)
    monkeypatch.delenv("LABEL_STUDIO_URL", raising=False)
    settings = {key: value for key, value in small_settings.items() if not key.startswith("DATASETS")}
    return Player(tmp_path / "campaign", settings | {"BAOD.CAMPAIGN.SUGGESTION_THRESH": 0.05}, capsys)


@pytest.fixture
def started(player, shapes):
    """Forty unlabelled images, and eight for evaluation."""
    player.init(shapes / "ImageSets/Main/train.txt", "--val", shapes / "ImageSets/Main/test.txt")
    return player
