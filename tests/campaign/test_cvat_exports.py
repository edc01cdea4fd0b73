import pytest

from baod_d2.formats.records import Box

BOX = '<box label="circle" source="manual" xtl="10" ytl="5" xbr="30" ybr="40"/>'
TAG, PREFILLED = (f'<tag label="circle" source="{source}"/>' for source in ("manual", "file"))


@pytest.mark.parametrize(
    ("upgrade", "boxes"),
    [(BOX, (Box("circle", 10, 5, 30, 40),)), ('<tag label="no_objects" source="manual"/>', ())],
    ids=["boxed", "empty"],
)
def test_a_project_export_with_an_image_that_was_tagged_and_then_upgraded(started, tmp_path, upgrade, boxes):
    [copy] = (started.next("35s") / "box/images").iterdir()
    images = "".join(
        f'<image id="0" task_id="{task}" subset="default" name="{name}.jpg" width="128" height="96">{content}</image>'
        for task, name, content in ((1, copy.stem, TAG), (2, f"{copy.stem}_1", PREFILLED + upgrade))
    )
    (tmp_path / "project.xml").write_text(f"<annotations>{images}</annotations>")
    for _ in range(2):
        started.run("ingest", tmp_path / "project.xml")
        assert started.labels()[copy.name.partition("-")[0] + ".jpg"].boxes == boxes
        assert [started.status()[key] for key in ("ordered_seconds", "spent_seconds")] == [0, 34.5]
