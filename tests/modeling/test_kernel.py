import numpy as np
import PIL.Image
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import StandardScaler, normalize

from baod_d2.budget.knowledge import Knowledge
from baod_d2.data.catalog import image_of, to_records
from baod_d2.engine.inference import build_detector
from baod_d2.engine.kernel_hook import fit_kernel
from baod_d2.formats.records import Box, Image
from baod_d2.modeling.kernel import KernelClassifier, renamed


def test_the_responses_are_those_of_scikit_learns_kernel_ridge():
    generator = torch.Generator().manual_seed(0)
    patches, unseen = 3 * torch.randn(2, 30, 8, generator=generator) + 1
    classes, kernel = torch.arange(30) % 3, KernelClassifier(8, 2, patches=50)
    kernel.fit(patches, classes, 0.5)
    scaler = StandardScaler().fit(patches)
    # Between unit vectors, exp((cosine - 1) / b) is the Gaussian kernel with a gamma of 1 / 2b.
    oracle = KernelRidge(alpha=0.1, kernel="rbf", gamma=1 / 0.7)
    oracle.fit(normalize(scaler.transform(patches)), np.eye(3)[classes, :2])
    expected = oracle.predict(normalize(scaler.transform(unseen)))
    np.testing.assert_allclose(kernel(unseen[None, None])[0, :, 0].T, expected, atol=3e-3)


def test_its_share_decides_whether_the_heads_or_the_responses_name_a_box():
    chances, responses = torch.tensor([[0.7, 0.1, 0.2]]), torch.tensor([[0.1, 0.9]])
    torch.testing.assert_close(renamed(chances, responses, torch.zeros(2)), chances)
    assert renamed(chances, responses, torch.full((2,), 0.8))[0].tolist() == pytest.approx([0, 0.8, 0.2], abs=0.01)
    assert renamed(chances, responses / 10, torch.full((2,), 0.8))[0, -1] > 0.8


def test_a_class_that_has_no_box_yet_is_left_to_the_heads():
    kernel = KernelClassifier(8, 2, patches=50)
    kernel.fit(torch.randn(20, 8), torch.tensor([1, 2] * 10), 0.8)
    assert renamed(torch.tensor([[0.9, 0.05, 0.05]]), torch.tensor([[0.0, 0.1]]), kernel.shares)[0, 0] == 0.9


@pytest.mark.parametrize(("looked_for", "background"), [("abc", True), ("ab", False)])
def test_it_learns_objects_from_their_boxes_and_background_only_where_all_is_known(
    make_cfg, tmp_path, looked_for, background
):
    picture = PIL.Image.new("RGB", (320, 240), "grey")
    picture.paste("red", (0, 40, 120, 160))
    picture.paste("blue", (200, 120, 320, 240))
    picture.save(tmp_path / "picture.png")
    known = Knowledge((Box("a", 0, 40, 120, 160), Box("b", 200, 120, 320, 240)), boxed=frozenset(looked_for))
    records = to_records([Image("two", str(tmp_path / "picture.png"), 320, 240)], {"two": known}, "abc")
    cfg = make_cfg()
    detector = build_detector(cfg, "")
    fit_kernel(cfg, detector, records)
    kernel, [cells] = detector.backbone.kernel, detector.backbone.features.get([image_of(records[0])])
    responses = kernel(cells[None])[0]
    assert responses[:, 2, 1].tolist() == pytest.approx([1, 0, 0], abs=0.15)
    assert responses[:, 4, 6].tolist() == pytest.approx([0, 1, 0], abs=0.15)
    assert (responses[:, 0, 6].sum().abs() < 0.15) == background


def test_a_quick_fit_encodes_no_window(make_cfg, shape_records, tmp_path):
    cfg, records = make_cfg({"BAOD.CACHE.DIR": tmp_path / "cache"}), shape_records[:2]
    detector = build_detector(cfg, "")
    detector.backbone.features.prepare(list(map(image_of, records)))
    fit_kernel(cfg, detector, records, cached_windows_only=True)
    assert detector.backbone.kernel.shares.any() and len(list(tmp_path.rglob("*.npy"))) == 2
    fit_kernel(cfg, detector, records)
    assert len(list(tmp_path.rglob("*.npy"))) > 2
