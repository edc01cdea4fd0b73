import contextlib
import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe

from baod_d2 import Campaign
from baod_d2.budget import Question
from baod_d2.budget.ledger import POOL
from baod_d2.campaign.plan import write_plan
from baod_d2.campaign.store import Store
from baod_d2.files import write_json
from baod_d2.report.quality import withheld
from baod_d2.report.results import RESULT_FILE, round_folder
from baod_d2.server.schemas import Progress
from browser import WINDOW, Person, chromium
from serving import Clock, scored, served

CLASSES = ["circle", "square", "triangle"]


class Project:
    """A campaign's folder: questions go in as a model's plan would, and answers are read from the ledger."""

    def __init__(self, folder):
        self.folder, self.clock = folder, Clock()
        with Store.open(folder) as store:
            self.keys, self.classes = [image.key for image in store.ledger.images(POOL)], store.classes

    def ask(self, action, suggested=(), classes=None, count=1, threshold=0.0):
        """About the first images. `suggested` may map boxes to scores."""
        scores = suggested if isinstance(suggested, dict) else {}
        fields = {"classes": frozenset(classes or self.classes), "suggested": tuple(suggested)}
        questions = (Question(key, action, 2.0, 1.0, **fields) for key in self.keys[:count])
        write_plan(self.folder, [scored(question, scores, threshold) for question in questions])

    def ask_in_turn(self, actions, suggested, start=0):
        """One question of each action, each about another image."""
        planned = []
        for key, action in zip(self.keys[start:], actions, strict=False):
            classes = [suggested.name] if action in ("pick", "verify", "tag_class") else self.classes
            boxes = (suggested,) if action in ("correct", "pick", "verify") else ()
            planned.append(scored(Question(key, action, 2.0, 1.0, frozenset(classes), boxes), {suggested: 0.8}))
        write_plan(self.folder, planned)

    def label(self, count):
        """Boxes one circle on each of the first images."""
        campaign = Campaign.open(self.folder)
        questions = [Question(key, "box", 1.0, 1.0, frozenset(self.classes)) for key in self.keys[:count]]
        for question in campaign.place(questions).questions:
            campaign.submit(question, [("circle", 10, 10, 40, 40)], took=1)

    def doubt(self, round_number, *doubts):
        """As if that round's model had doubted these (image's position, reason, box)."""
        rows = [{"key": self.keys[image], "reason": reason, "box": box} for image, reason, box in doubts]
        write_json(round_folder(self.folder, round_number) / RESULT_FILE, {"doubts": rows})

    def known(self, question):
        with Store.open(self.folder) as store:
            return store.ledger.known(question["image"]["key"])

    def boxes(self, question):
        return sorted((box.name, *map(round, box.corners)) for box in self.known(question).boxes)

    def answers(self, question):
        with Store.open(self.folder) as store:
            return store.ledger.history(question["image"]["key"]).answers


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def new_campaign(shapes, tmp_path_factory):
    """48 images of 128 x 96 pixels. It is copied, never changed."""
    folder = tmp_path_factory.mktemp("new") / "shapes"
    Campaign.create(folder, shapes / "JPEGImages", CLASSES, "20m")
    return folder


@pytest.fixture
def project(new_campaign, tmp_path):
    return Project(shutil.copytree(new_campaign, tmp_path / "shapes"))


@pytest.fixture
def make_project(tmp_path):
    def make(images, classes, budget="20m", **settings):
        Campaign.create(tmp_path / "own", images, classes, budget, settings=settings)
        return Project(tmp_path / "own")

    return make


@pytest.fixture
def visit(browser):
    """Opens the page of a project or an address in a new browser profile. Any fault of the page fails the test."""
    with contextlib.ExitStack() as stack:
        people, addresses = [], {}

        def visit(place, **options):
            if isinstance(place, Project) and place not in addresses:
                addresses[place] = stack.enter_context(served(place.folder, clock=place.clock)).base_url
            context = stack.enter_context(browser.new_context(**{"viewport": WINDOW} | options))
            people.append(Person(context, addresses.get(place, place)))
            return people[-1]

        yield visit
        assert not [fault for person in people for fault in person.faults]


@pytest.fixture(scope="session")
def full_progress():
    """A reply of /api/progress with every figure, for which a real campaign needs many rounds and images."""
    rounds = [(0.1, 30, 0), (0.2, 50, 1), (0.4, 60, 1)]
    progress = Progress(
        curve=[{"hours": hours, "map": at, "low": at - 5, "high": at + 4, "series": n} for hours, at, n in rounds],
        **{"map": 60, "map_interval": [55, 64], "map_withheld": None, "gain_of_an_hour": 7.31, "gain_withheld": None},
        evaluation_images=40,
        classes=[
            {"name": "circle", "boxes": 70, "images": 50, "map": 71.5, "interval": [62, 80], "withheld": None},
            {"name": "square", "boxes": 4, "images": 3, "map": None, "interval": None, "withheld": "too few examples"},
        ],
        annotators=[{"name": "Ada", "answers": 80, "seconds": 1440}],
        actions=[{"name": "verify", "answers": 80, "seconds": 144}],
        agreement=[{"action": "verify", "pairs": 12, "agreement": 0.75}],
        **{"precision": 91.2, "precision_interval": [82, 96], "recall": 68, "recall_interval": [51.4, 79]},
        **{"goal": "labels", "errors_left": 1234, "errors_left_interval": [900, 1600]},
        quality=withheld()["quality"]
        | {"summary": ["It does worst on circle."]}
        | {"classes": {"circle": {"objects": 9, "recall": 44.4, "recall_interval": [20, 70]}}},
    )
    return progress.model_dump()


@pytest.fixture(scope="session")
def assert_accessible():
    axe = Axe()

    def check(person):
        found = axe.run(person.page).response["violations"]
        serious = [one for one in found if one["impact"] in ("serious", "critical")]
        assert not [(one["id"], node["html"], node["failureSummary"]) for one in serious for node in one["nodes"]]

    return check
