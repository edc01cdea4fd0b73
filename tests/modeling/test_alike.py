import torch

from baod_d2.modeling.alike import _on_distinct_objects

EXAMPLE = torch.tensor([[0.0, 0, 10, 30]])


def rows(*scored):
    table = torch.tensor(scored, dtype=torch.float32).reshape(-1, 5)
    return _on_distinct_objects(table[:, :4], table[:, 4], EXAMPLE).tolist()


def test_parts_of_an_object_and_groups_with_it_are_not_suggested_beside_it():
    top_of_the_example, whole, top, group = (0, 0, 10, 9), (20, 0, 30, 30), (20, 0, 30, 9), (20, 0, 45, 30)
    overlapping_neighbour = 26, 0, 36, 30
    found = rows((*top_of_the_example, 0.9), (*top, 0.6), (*whole, 0.8), (*group, 0.7), (*overlapping_neighbour, 0.5))
    assert found == [2, 4]


def test_faint_boxes_leave_nothing():
    assert rows((20, 0, 30, 30, 0.05)) == rows() == []
