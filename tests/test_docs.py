import re

from baod_d2 import STRATEGY_REGISTRY
from baod_d2.budget import ACTION_REGISTRY
from baod_d2.selection.orders import choose_questions
from baod_d2.settings.files import RATIO_KEY, flattened
from helpers import ROOT, detections

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_examples_of_extending_run(make_cfg, monkeypatch):
    monkeypatch.setattr(STRATEGY_REGISTRY, "_obj_map", dict(STRATEGY_REGISTRY._obj_map))
    monkeypatch.setattr(ACTION_REGISTRY, "_actions", dict(ACTION_REGISTRY._actions))
    for example in re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL):
        exec(example, {})
    found = [detections(*[(0, 0, 5, 5, 0.9, 0)] * count) for count in (1, 3, 2)]
    cfg = make_cfg({"BAOD.STRATEGY.NAME": "MostObjects"}, "paper/opt_us.yaml")
    [item] = choose_questions(cfg, [{"image_key": key, "file_name": ""} for key in "abc"], 35, lambda records: found)
    assert (item.image, item.action) == ("b", "box")


def test_the_docs_name_only_keys_and_files_that_exist(make_cfg):
    keys = [key for key, _ in flattened(make_cfg())] + [RATIO_KEY]
    for page in PAGES:
        text = page.read_text()
        for name in re.findall(r"\b(?:BAOD|MODEL|SOLVER|DATASETS)(?:\.[A-Z_]+)+", text):
            assert any(f"{key}.".startswith(f"{name}.") for key in keys), (page, name)
        for target in re.findall(r"\]\((?!http)([^)#]+)", text):
            assert (page.parent / target).exists(), (page, target)


def test_links_lead_to_headings_that_exist():
    def anchors(page):
        prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        headings = re.findall(r"^#+ (.+)", prose, re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", page.read_text()):
            assert anchor in anchors(page.parent / target if target else page), (page, target, anchor)
