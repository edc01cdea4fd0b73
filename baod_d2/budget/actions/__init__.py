"""The kinds of question that can be bought. Each has a file with its reply, its price and its simulation."""

from .action import ACTION_REGISTRY, Action
from .box import BOX
from .click import CLICK
from .correct import CORRECT
from .pick import PICK
from .sale import can_ask, clash, is_answered, subject_of, task_of
from .tag import TAG
from .tag_class import TAG_CLASS
from .upgrade import UPGRADE
from .verify import VERIFY

BUILT_IN_ACTIONS = tuple(
    ACTION_REGISTRY.register(action).name for action in (BOX, TAG, UPGRADE, VERIFY, PICK, CLICK, CORRECT, TAG_CLASS)
)
# Those of the paper's Eq. 1, which are on every offer.
PAPER_ACTIONS = (BOX.name, TAG.name, UPGRADE.name)
# Those that cannot be asked without a model's boxes.
WITH_SUGGESTIONS = (VERIFY.name, PICK.name, CORRECT.name)

__all__ = [
    "ACTION_REGISTRY",
    "BOX",
    "BUILT_IN_ACTIONS",
    "CLICK",
    "CORRECT",
    "PAPER_ACTIONS",
    "PICK",
    "TAG",
    "TAG_CLASS",
    "UPGRADE",
    "VERIFY",
    "WITH_SUGGESTIONS",
    "Action",
    "can_ask",
    "clash",
    "is_answered",
    "subject_of",
    "task_of",
]
