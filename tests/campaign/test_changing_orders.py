"""Work that comes late or in pieces, while orders are cancelled or dealt again and the classes change."""

import itertools
import threading

import pytest

from annotators import TOOLS
from baod_d2 import Campaign, InputError
from baod_d2.annotators.page.campaign import LiveCampaign
from baod_d2.budget import Box, Question
from baod_d2.budget.ledger import POOL
from baod_d2.campaign import campaign as campaign_module
from baod_d2.campaign.store import Store
from helpers import read_csv, voc_object, write_xml
from serving import box

CAT, DOG, FOX = ("cat", 10, 10, 40, 40), ("dog", 50, 50, 90, 90), ("fox", 60, 5, 100, 40)
BOX, TAG, UPGRADE = 34.5, 1.6, 32.9


class OneImage:
    """A campaign for cats and dogs on a single image, without a model."""

    def __init__(self, folder, image):
        settings = {"BAOD.CAMPAIGN.EVALUATION_SHARE": 0}
        self.campaign = Campaign.create(
            folder / "campaign", image, "cat,dog", "1h", config_file="paper/rs.yaml", settings=settings
        )
        self.image, self._outputs = image, (folder / f"work{number}" for number in itertools.count())
        self.key = self.campaign.propose().questions[0].image

    def order(self, action, tool="cvat", suggested=()):
        price = {"box": BOX, "tag": TAG, "upgrade": UPGRADE}[action]
        return self.campaign.place([Question(self.key, action, price, suggested=suggested)], tool)

    def work(self, order, *boxes):
        copy = order.folder / read_csv(order.folder / "order.csv")[0]["file"]
        return TOOLS[order.tool](copy.parent.parent, {copy.name: list(boxes)}, next(self._outputs))

    def says_no(self, name):
        table = next(self._outputs).with_suffix(".csv")
        table.write_text(f"image,{name}\n{self.image.name},0")
        self.campaign.ingest(table)

    def voc(self, *boxes):
        objects = "".join(voc_object(name, corners) for name, *corners in boxes)
        return write_xml(next(self._outputs) / f"{self.image.stem}.xml", objects).parent

    def known(self):
        with Store.open(self.campaign.folder) as store:
            return store.ledger.knowledge(POOL)[self.key]

    def accounts(self):
        status = self.campaign.status()
        return sum(status.open_orders.values()), pytest.approx(status.spent_seconds)


@pytest.fixture
def one(shapes, tmp_path, monkeypatch):
    # The report takes longer than all the rest.
    monkeypatch.setattr(campaign_module, "write_report", lambda store: None)
    monkeypatch.delenv("CVAT_URL", raising=False)
    monkeypatch.delenv("LABEL_STUDIO_URL", raising=False)
    return OneImage(tmp_path, shapes / "JPEGImages/train_0000.jpg")


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize(("action", "price"), [("box", BOX), ("tag", TAG)])
def test_an_empty_image_closes_an_order_after_a_no_to_one_class(one, tool, action, price):
    order = one.order(action, tool)
    one.says_no("cat")
    for _ in range(2):
        one.campaign.ingest(one.work(order))
        assert one.accounts() == (0, price)


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize(("action", "price"), [("box", BOX), ("tag", TAG)])
def test_late_work_says_nothing_of_a_class_that_only_a_later_order_asks(one, tool, action, price):
    late = one.work(one.order(action, tool), CAT)
    one.campaign.cancel()
    one.campaign.set(add_classes="fox")
    second = one.order(action, tool)
    one.campaign.ingest(late)
    assert one.accounts() == (1, price) and one.known().searched == {"cat", "dog"}
    one.campaign.ingest(one.work(second, CAT))
    one.campaign.ingest(late)
    assert one.accounts() == (0, price) and one.known().absent == {"dog", "fox"}


def test_a_late_no_objects_among_tags_costs_a_tag(one):
    late = one.work(one.order("tag"))
    one.campaign.cancel()
    one.order("box")
    one.campaign.ingest(late)
    assert one.accounts() == (0, TAG)


@pytest.mark.parametrize("boxes", [[CAT], [CAT, FOX]])
def test_late_work_on_an_added_class_is_kept_and_charged(one, boxes):
    one.campaign.ingest(one.work(one.order("box"), CAT))
    one.campaign.set(add_classes="fox")
    late = one.work(one.order("upgrade"), *boxes)
    one.campaign.cancel()
    for _ in range(2):
        one.campaign.ingest(late)
        assert one.accounts() == (0, BOX + UPGRADE) and one.known().boxed == {"cat", "dog", "fox"}


def test_an_added_class_can_be_boxed_in_the_earlier_task(one):
    first = one.order("box")
    one.campaign.ingest(one.work(first, CAT))
    one.campaign.set(add_classes="fox")
    one.order("upgrade")
    one.campaign.ingest(one.work(first, CAT, FOX))
    assert one.accounts() == (0, BOX + UPGRADE)


def test_an_earlier_task_cannot_undo_a_correction_on_the_page_after_a_later_task_has_come(one):
    first, corrected = one.order("box"), ("cat", 20, 20, 45, 45)
    one.campaign.ingest(one.work(first, CAT))
    with LiveCampaign.open(one.campaign.folder, learn=False) as live:
        version = live.labels.label(one.key)["version"]
        live.labels.correct(one.key, {"annotator": "Bo", "version": version, "boxes": [box(*corrected)]})
    one.campaign.set(add_classes="fox")
    one.campaign.ingest(one.work(one.order("upgrade"), corrected, FOX))
    assert "kept aside" in str(one.campaign.ingest(one.work(first, CAT, DOG)))
    assert set(one.known().boxes) == {Box(*corrected), Box(*FOX)} and one.accounts() == (0, BOX + UPGRADE)


def test_correcting_imported_boxes_does_not_answer_for_an_added_class(one):
    one.campaign.add(labels=one.voc(CAT), covers="all")
    one.campaign.set(add_classes="fox")
    one.order("upgrade")
    one.campaign.ingest(one.voc(CAT, DOG))
    assert one.accounts() == (1, 0) and one.known().searched == one.known().present == {"cat", "dog"}


@pytest.mark.parametrize("tool", TOOLS)
def test_suggestions_stay_suggestions_when_a_class_is_removed_and_the_order_dealt_again(one, tool):
    one.order("box", tool, (Box(*CAT), Box(*DOG)))
    one.campaign.set(remove_classes="dog")
    one.campaign.next(split=2)
    one.campaign.ingest()
    assert one.accounts() == (1, 0)


def test_removing_a_class_frees_the_questions_that_asked_only_that(one):
    one.campaign.ingest(one.work(one.order("box"), CAT))
    one.campaign.set(add_classes="fox,wolf")
    one.order("upgrade")
    for name, still_open in (("fox", 1), ("wolf", 0)):
        one.campaign.set(remove_classes=name)
        assert one.accounts() == (still_open, BOX)


@pytest.mark.parametrize("late", [False, True])
def test_a_reply_after_a_piece_costs_the_rest(one, late):
    [question] = one.order("box", None).questions
    one.says_no("dog")
    if late:
        one.campaign.cancel()
    for reply in ([CAT], [CAT, DOG]):
        one.campaign.submit(question, reply)
        assert one.accounts() == (0, BOX)


def test_a_reply_says_nothing_of_a_class_that_was_removed_before_it_was_asked(one):
    one.order("box", None)
    one.campaign.set(remove_classes="dog")
    one.campaign.submit(one.campaign.next().questions[0], [CAT])
    one.campaign.set(add_classes="dog")
    assert one.accounts() == (0, BOX) and one.known().searched == {"cat"}


def test_shown_boxes_that_come_back_in_a_reply_change_nothing(one):
    small = Box("cat", 10.4, 10.4, 12.6, 12.6, difficult=True)
    one.campaign.submit(one.order("box", None).questions[0], [small])
    one.campaign.set(add_classes="fox")
    [question] = one.order("upgrade", None).questions
    one.campaign.submit(question, [*question.suggested, FOX])
    assert one.known().boxes == (small, Box(*FOX))


def test_ingesting_the_orders_folders_where_there_are_none(one):
    one.order("box", None)
    assert one.campaign.ingest().still_open == 1


@pytest.fixture
def campaign(shapes, tmp_path):
    images = shapes / "ImageSets/Main/test.txt"
    return Campaign.create(tmp_path / "campaign", images, "cat,dog", "1h", config_file="paper/rs.yaml")


def test_an_order_is_not_given_to_a_second_caller_while_the_first_writes_its_report(campaign, monkeypatch):
    numbers = []

    def order():
        try:
            numbers.append(campaign.next(35, "voc", new=True).number)
        except InputError as error:
            assert "another BAOD command is ordering" in str(error)

    def overtaken(store):
        monkeypatch.setattr(campaign_module, "write_report", lambda store: None)
        (rival := threading.Thread(target=order)).start()
        rival.join()

    monkeypatch.setattr(campaign_module, "write_report", overtaken)
    order()
    assert numbers == [1]


def test_a_refused_order_does_not_hold_up_a_later_one(campaign):
    with pytest.raises(InputError, match="Nothing can be ordered"):
        campaign.next(1, "voc")
    campaign.place(campaign.propose(35), "voc")
    assert campaign.next(35, new=True).number == 2
