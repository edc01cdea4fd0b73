"""Real images and real weights: a broken loss or head fails here, and nowhere else."""

from quality import scores_on_blood_cells

# Each of these would hide a broken loss, by doing some of its work.
UNAIDED = {
    "BAOD.TRAIN.STARTER": False,
    "BAOD.FEATURES.PIXEL_STAGE": False,
    "BAOD.FEATURES.KERNEL_PATCHES": 0,
    "BAOD.FEATURES.BOX_PASSES": 1,
}
AS_THE_LIMITS_WERE_MEASURED = {
    "BAOD.FEATURES.WINDOWS": 0,
    "BAOD.FEATURES.SECOND_LOOK": 0,
    "BAOD.FEATURES.PRESENCE_IMAGES": 0,
}


def test_the_losses_alone_teach_a_usable_detector_from_sixteen_boxed_images(tmp_path):
    mean_ap, coco_ap = scores_on_blood_cells(tmp_path, UNAIDED | AS_THE_LIMITS_WERE_MEASURED | {"SOLVER.MAX_ITER": 200})
    # It scores 58 mAP and 33.5 COCO AP. With any one of the four losses set to zero, the COCO AP is 7.6 to 28.5.
    assert mean_ap > 52 and coco_ap > 30


def test_the_default_detector_does_as_well_in_half_the_steps(tmp_path):
    mean_ap, coco_ap = scores_on_blood_cells(tmp_path, {"SOLVER.MAX_ITER": 100})
    assert mean_ap > 52 and coco_ap > 30
