"""Every config key that BAOD adds.

A released default never changes, and a new key's default keeps what BAOD did without it, because stored campaigns
and runs lack the keys that came after them. The shipped configs turn on what is new.
"""

from __future__ import annotations

from yacs.config import CfgNode


def baod_defaults() -> CfgNode:
    baod = CfgNode()
    baod.BUDGETS = (10.0, 20.0, 30.0)  # spend after each round, in percent of the cost of boxing the whole pool
    baod.ALLOCATOR = "ExactAllocator"  # or "RoundingAllocator", the paper's relaxation with rounding
    baod.MAPPER = "PseudoLabelMapper"  # a name in MAPPER_REGISTRY
    baod.HOOKS = ("PresenceHook", "PseudoLabelHook", "HybridLossHook", "BudgetAllocationHook")  # in HOOK_REGISTRY
    baod.PRECISION = "auto"  # "float32", "bfloat16", "float16", or the fastest that the device has
    baod.COMPILE = False  # run a fine-tuned backbone through torch.compile
    baod.INFERENCE_BATCH = 8  # images in a batch when scoring and evaluating

    cost = baod.COST = CfgNode()
    cost.LIST = ""  # prices by name: "paper", "by_object", "dear_tags" or "fast_boxes"
    cost.BOX = 34.5  # seconds to box an image
    cost.TAG = 1.6  # seconds to tag an image
    cost.EACH_BOX = 0.0  # if above 0, boxing is charged as BASE and this for each box, and BOX is only its average
    cost.BASE = 3.0  # seconds for a boxed image with nothing in it, under EACH_BOX
    cost.VERDICT = 1.8  # seconds for a verdict on one suggested box
    cost.CLICK = 2.4  # seconds to click one object, and name its class
    cost.PICK = 2.5  # seconds to pick one of up to four boxes
    cost.CLASS_TAG = 1.0  # seconds to say whether an image holds one class

    strategy = baod.STRATEGY = CfgNode()
    strategy.NAME = "UncertaintySampling"  # a name in STRATEGY_REGISTRY
    strategy.ACTIONS = ()  # the actions that MixedSampling, or instead of boxing RandomSampling, may buy
    strategy.TAG_SHARE = None  # the part of each order that buys tags (0 for boxes only); None lets Eq. 1 decide
    strategy.FIRST_TAG_SHARE = 0.0  # the same for the first order, of which 20 boxed images come first
    strategy.COVER_FIRST = False  # box first the images that best stand for the pool, by their frozen features
    strategy.FIT_WORTH = False  # MixedSampling values each action by the kinds of mistake that the model makes
    strategy.SCORE_THRESH = 0.3  # detections above this score count towards an image's uncertainty
    strategy.SPREAD_OVER_SCENES = False  # keep near-duplicates, such as video frames, from crowding an order
    strategy.MAX_CANDIDATES = 0  # consider only this many random images each round; 0 for the whole pool

    annotator = baod.ANNOTATOR = CfgNode()
    annotator.ACCEPTED_IOU = 0.7  # a simulated annotator accepts a suggestion that overlaps its object by this much
    annotator.ERROR_RATE = 0.05  # the part of its verdicts that are wrong, and of its picks that are random
    annotator.SCATTER = 0.1  # the standard deviation of its clicks about an object's centre, in sides of the box

    learn = baod.LEARN = CfgNode()
    learn.FROM = ""  # a lessons.json that LAL or RL left in a round's folder, on these or other data
    learn.TRIALS = 12  # rounds simulated inside the paid labels before each order; 0 uses FROM as it is
    learn.ITERATIONS = 300  # for the detector that they start from; each of them takes a fifth of that

    mining = baod.MINING = CfgNode()
    mining.NAME = "NoiseCleaning"  # a name in MINER_REGISTRY
    mining.ALPHA = 0.3  # mined boxes overlap by at most this IoU
    mining.BETA = 3  # the most boxes mined from one image
    mining.ACROSS_CLASSES = False  # suppress overlaps between classes too, as Eq. 7 does and Algorithm 1 does not
    mining.SCORE_THRESH = 0.5  # the teacher's detections above this score are its positive predictions
    mining.UNKNOWN_THRESH = 1.0  # classes that nobody looked for are mined above this score; 1 for never

    loss = baod.LOSS = CfgNode()
    loss.STRONG_WEIGHT = 1.0  # of a boxed image
    loss.WEAK_WEIGHT = 1.0  # of a tagged image
    loss.WEAK_RAMP = 0.0  # the part of training over which the weak weight rises from 0

    train = baod.TRAIN = CfgNode()
    train.ITERATIONS = 800  # for a budget that would box 250 images; SOLVER.MAX_ITER, if above 0, overrides it
    train.GROWTH = 0.5  # iterations grow with the budget to this power
    train.MIN_ITERATIONS = 400  # however small the budget
    train.BOXED_SHARE = 0.5  # the least part of each batch that is boxed images
    train.UNANSWERED = 0  # at most so many images without any answer are trained on too; see MINING.UNKNOWN_THRESH
    train.BURN_IN = 0.0  # the part of training on boxed images alone, after which the model is its own teacher
    train.STARTER = False  # without MODEL.WEIGHTS, start from the shipped class-free heads, if any fit the encoder
    train.WARM_START = False  # start each round from the last one's weights
    train.OPTIMIZER = "AdamW"  # or "Muon", or "SGD"
    train.ENCODER_LR = 2e-5  # the learning rate of the encoder's tuned weights
    train.MAX_SECONDS = 0.0  # above 0, steps are left out so that a training ends in time; `--minutes` sets it

    final = baod.FINAL = CfgNode()
    final.LENGTH = 4.0  # the final fit takes so many times the steps of a round
    final.TUNED = None  # the part of the encoder that it then tunes; None is half on a GPU, and none on a CPU

    features = baod.FEATURES = CfgNode()
    features.MODEL = (
        "facebook/dinov2-small"  # the frozen backbone: a DINOv2 or timm model on Hugging Face, or its folder
    )
    features.LAYERS = (9, 12)  # the layers whose outputs are concatenated, from 1; not of a convolutional net
    features.PATCHES = 540  # the resolution: about this many patches an image
    features.TILES = 1  # an image is encoded in so many tiles along each side, each of PATCHES patches
    features.MAX_TILES = 1  # each round raises TILES as far as this, if the paid boxes are small
    features.WINDOWS = 0  # boxed images also train in up to so many rescaled windows a tile; fewer, the more images
    features.SECOND_LOOK = 0  # the most magnified windows in which an image's small objects are looked at again
    features.TUNED = 0.0  # the part of the encoder's weights, from its end, that is trained; the final fit sets it
    features.CHANNELS = 128  # the width of the trained neck
    features.DROPOUT = 0.1  # the part of the frozen channels dropped in training
    features.SCALES = (0.75, 1.3)  # feature maps are rescaled in training by a factor from this range
    features.BOX_PASSES = 1  # with 2, the default detector's box head runs again on its own boxes
    features.PIXEL_STAGE = False  # the default detector tightens its boxes on the image's pixels; see PixelStageHook
    features.KERNEL_PATCHES = 0  # above 0, a kernel regression on so many paid patches names boxes too; see KernelHook
    features.PRESENCE = False  # rescore detections by an image classifier, which PresenceHook fits to the tags
    features.PRESENCE_IMAGES = 0  # it is fitted only once so many images have answers
    features.PRESENCE_RECALL = 0.0  # it goes unused unless it sees the objects in this part of the paid boxes

    segmenter = baod.SEGMENTER = CfgNode()
    segmenter.MODEL = "facebook/sam2.1-hiera-tiny"  # turns clicks into boxes: a name on Hugging Face, a folder, or ""
    segmenter.SIDE = 512  # the pixels along each side of the images that it looks at; a multiple of 32

    cache = baod.CACHE = CfgNode()
    cache.ENABLED = False  # train on the frozen backbone's stored features instead of pixels
    cache.DIR = ""  # by default $XDG_CACHE_HOME/baod, or ~/.cache/baod
    cache.MAX_GB = 20.0  # features that do not fit are computed again each time

    campaign = baod.CAMPAIGN = CfgNode()
    campaign.EVALUATION_SHARE = 0.15  # without --val, the part of the budget that boxes a random evaluation set
    campaign.RANDOM_SHARE = 0.0  # the part of each order that boxes random images, for precision and recall
    campaign.GOAL = "detector"  # or "labels": the fewest errors in the model's labels of the whole pool; `--goal`
    campaign.SUGGESTION_THRESH = 0.5  # detections above this score are suggested, and counted where none is tuned
    campaign.QUICK_LEARNER = False  # at the page, suggestions learn from each answer and each drawn box within seconds

    # BAOD's own commands choose the teacher of each round. Set it in a trainer of your own.
    teacher = baod.TEACHER = CfgNode()
    teacher.WEIGHTS = ""  # the detector that predicts on tagged images; by default the model as training starts
    teacher.PREDICTIONS = ""  # its predictions.sqlite, if it has scored the pool already
    teacher.REFRESH_PERIOD = 0  # every so many iterations the student becomes the teacher; 0 for never
    teacher.MOMENTUM = 0.0  # above 0, a moving average of the student does, which keeps this much at each step

    # For BudgetAllocationHook, in a trainer of your own.
    order = baod.ORDER = CfgNode()
    order.POOL = ()  # registered data sets of images that are not boxed yet
    order.SECONDS = 0.0  # what to spend on them after training
    order.PREDICTIONS = ""  # the trained model's predictions.sqlite, if it has scored them already
    return baod
