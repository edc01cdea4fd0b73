from hypothesis import given
from hypothesis import strategies as st

from baod_d2.budget import Box, Knowledge, Point
from baod_d2.budget.knowledge import NOTHING_KNOWN
from baod_d2.data.catalog import classes_in, is_complete, known_of, to_records
from baod_d2.formats.records import Image

CLASSES = ["cat", "dog", "fox"]
CAT, DOG = Box("cat", 0, 0, 10, 10), Box("dog", 20, 20, 30, 30)

names = st.sampled_from(CLASSES)
boxes = st.lists(st.builds(lambda name, x: Box(name, x, 0, x + 10, 10), names, st.integers(0, 40)), max_size=3)
points = st.lists(st.builds(Point, names, st.integers(0, 50), st.just(5)), max_size=2, unique=True)
answers = st.one_of(
    st.builds(Knowledge, present=st.frozensets(names), searched=st.frozensets(names)),
    st.builds(
        lambda drawn, more: Knowledge(drawn, boxed=more | {box.name for box in drawn}), boxes, st.frozensets(names)
    ),
    st.builds(Knowledge, boxes=boxes),
    st.builds(Knowledge, points=points),
    st.builds(Knowledge, rejected=boxes.map(set)),
)


def total(*answers):
    known = NOTHING_KNOWN
    for answer in answers:
        known = known.plus(answer)
    return known


def test_tags_stay_useful_beside_boxes_of_some_classes():
    known = total(Knowledge(present={"cat", "dog"}, searched=CLASSES), Knowledge([CAT], boxed={"cat"}))
    assert (known.present, known.absent, known.complete) == ({"cat", "dog"}, {"fox"}, {"cat", "fox"})
    [record] = to_records([Image("a", "", 50, 50)], {"a": known}, CLASSES)
    assert (record["unknown_classes"], classes_in(record), len(record["annotations"])) == ([1], {0, 1}, 1)


def test_one_box_does_not_make_the_rest_of_its_image_background():
    [record] = to_records([Image("a", "", 50, 50)], {"a": Knowledge([CAT])}, CLASSES)
    assert record["unknown_classes"] == [0, 1, 2] and "tags" not in record


def test_a_box_takes_the_place_of_its_point_and_of_its_earlier_box():
    better, other = Box("cat", 0, 0, 10, 11), Point("cat", 40, 5)
    known = total(Knowledge(points=[Point("cat", 5, 5), other]), Knowledge([CAT, DOG]), Knowledge([better]))
    assert (known.boxes, known.points) == ((DOG, better), (other,))


def test_of_a_box_and_its_rejection_the_later_stands():
    drawn, rejected = Knowledge([CAT]), Knowledge(rejected=[CAT])
    assert (total(drawn, rejected).boxes, total(drawn, rejected).rejected) == ((), (CAT,))
    assert (total(rejected, drawn).boxes, total(rejected, drawn).rejected) == ((CAT,), ())


def test_tags_correct_tags_but_never_boxes():
    known = total(
        Knowledge([CAT], boxed={"cat", "fox"}), Knowledge(present={"dog"}), Knowledge(present={"fox"}, searched=CLASSES)
    )
    assert (known.boxes, known.present, known.absent) == ((CAT,), {"cat"}, {"dog", "fox"})


@given(st.lists(answers, max_size=5), answers)
def test_an_answer_changes_only_its_own_classes_and_forgets_no_search(earlier, answer):
    before = total(*earlier)
    after, others = before.plus(answer), set(CLASSES) - answer.searched - {box.name for box in answer.rejected}
    assert after.about(others) == before.about(others)
    assert after.searched == before.searched | answer.searched and set(answer.boxes) <= set(after.boxes)


@given(st.lists(answers, min_size=1, max_size=5))
def test_a_dataset_dict_says_what_is_known(earlier):
    known = total(*earlier)
    [record] = to_records([Image("a", "", 50, 50)], {"a": known}, CLASSES)
    again = known_of(record, CLASSES)
    fields = ("boxes", "points", "rejected", "present", "absent", "complete")
    assert [getattr(again, name) for name in fields] == [getattr(known, name) for name in fields]
    assert is_complete(record) == (known.complete == set(CLASSES))
