"""Train the starter weights that ship in baod_d2/modeling/starters. It resumes.

    python tools/train_starter.py VOC2007/ImageSets/Main/train.txt FOLDER --encoder small --images 1000 --steps 2500
    python tools/train_starter.py VOC2007/ImageSets/Main/train.txt FOLDER --encoder base --images 100 --steps 200
    python tools/train_starter.py VOC2007/ImageSets/Main/train.txt FOLDER --pixel-stage --images 1000 --steps 2500

Any encoder but the small one inherits the small one's heads, and so needs far fewer images and steps.
"""

from __future__ import annotations

import argparse
import random
import sys
from pathlib import Path
from typing import Any

import torch
from detectron2.config import CfgNode

from baod_d2 import load_config
from baod_d2.budget.knowledge import Knowledge
from baod_d2.budget.snapshot import Snapshot
from baod_d2.data.catalog import to_records
from baod_d2.engine.inference import build_detector
from baod_d2.engine.pixel_stage_hook import fit_pixel_stage
from baod_d2.engine.round import train_round
from baod_d2.formats.dataset import read_dataset
from baod_d2.modeling.starter import load_starter, save_pixel_starter, save_starter
from baod_d2.modeling.weights import save_weights
from baod_d2.settings.encoders import SMALL, encoder_named

_RIDGE = 1e-3


def boxed_images(location: str, count: int) -> Snapshot:
    """Read `count` random images with their boxes. A smaller count gives the first of a larger one's images."""
    dataset = read_dataset(location)
    keys = sorted(dataset.labels)
    random.Random(0).shuffle(keys)
    known = {key: Knowledge.from_label(dataset.labels[key], frozenset(dataset.classes)) for key in keys[:count]}
    return Snapshot(dataset.classes, [dataset.images[key] for key in known], known)


@torch.no_grad()
def inherit_from_small(cfg: CfgNode, snapshot: Snapshot, path: Path) -> None:
    """Save the small encoder's starter under a first layer that makes this encoder's patches look like the small's."""
    small_cfg = cfg.clone()
    small_cfg.BAOD.FEATURES.MODEL = SMALL
    small: Any = build_detector(small_cfg, "")
    own: Any = build_detector(cfg, "")
    if not load_starter(small):
        raise SystemExit("Train the small encoder's starter weights first.")
    for detector in (small, own):
        detector.backbone.features.prepare(snapshot.pool)
    inputs, wanted = (
        torch.cat([cells.flatten(0, 1) for cells in detector.backbone.features.get(snapshot.pool)]).float()
        for detector in (own, small)
    )
    wanted = small.backbone.project[0](wanted)
    centred = inputs - inputs.mean(dim=0)
    covariance = centred.T @ centred
    ridge = _RIDGE * covariance.diagonal().mean() * torch.eye(len(covariance), device=covariance.device)
    weight = torch.linalg.solve(covariance + ridge, centred.T @ wanted).T
    first_layer = {"weight": weight, "bias": wanted.mean(dim=0) - weight @ inputs.mean(dim=0)}
    shapes = {name: tensor.shape for name, tensor in own.state_dict().items()}
    own.load_state_dict({name: one for name, one in small.state_dict().items() if one.shape == shapes[name]}, False)
    own.backbone.project[0].load_state_dict(first_layer)
    save_weights(path, own, snapshot.classes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pool", help="boxed everyday photos, in any format")
    parser.add_argument("folder", type=Path, help="for checkpoints")
    parser.add_argument("--encoder", default="small")
    parser.add_argument("--pixel-stage", action="store_true", help="fit that alone, which serves every encoder")
    parser.add_argument("--images", type=int, required=True)
    parser.add_argument("--steps", type=int, required=True)
    options = parser.parse_args()
    snapshot, encoder = boxed_images(options.pool, options.images), encoder_named(options.encoder)
    cfg = load_config("edge_dinov2.yaml", ["OUTPUT_DIR", str(options.folder / options.encoder), "SEED", "0"])
    cfg.MODEL.ROI_HEADS.NUM_CLASSES, cfg.SOLVER.MAX_ITER = len(snapshot.classes), options.steps
    if options.pixel_stage:
        untrained: Any = build_detector(cfg, "")
        records = to_records(snapshot.pool, snapshot.known, snapshot.classes)
        fit_pixel_stage(untrained, records, options.steps, seed=0, most_objects=sys.maxsize)
        print(save_pixel_starter(untrained.pixel_stage))
        return
    cfg.BAOD.FEATURES.update(MODEL=encoder, WINDOWS=1, PRESENCE=False, KERNEL_PATCHES=0, PIXEL_STAGE=False)
    cfg.BAOD.TRAIN.STARTER = False
    if encoder != SMALL:
        inherited = options.folder / f"{options.encoder}-inherited.pth"
        inherit_from_small(cfg, snapshot, inherited)
        cfg.MODEL.WEIGHTS, cfg.SOLVER.BASE_LR = str(inherited), cfg.SOLVER.BASE_LR / 4
    detector, _ = train_round(cfg, snapshot, "Training")
    print(save_starter(detector))


if __name__ == "__main__":
    main()
