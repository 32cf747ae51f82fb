"""What a model file says of itself, and the outputs and checksum that it must have."""

from demur._card import (
    METADATA_KEY,
    MISSING_MARKERS,
    Card,
    Familiar,
    Fingerprints,
    Kind,
    NumberStyle,
    Outcome,
    Period,
    Profile,
    Training,
    Validation,
    choose_reject_label,
    demur_version,
    kind_of,
    parse_card,
)
from demur._checksum import CHECKSUM_KEY, with_checksum
from demur._losses import LINKS, SWITCHABLE_LOSSES, TIED_LINKS, Link
from demur._outputs import OUTPUT_TYPES, outputs_of

__all__ = [
    "CHECKSUM_KEY",
    "LINKS",
    "METADATA_KEY",
    "MISSING_MARKERS",
    "OUTPUT_TYPES",
    "SWITCHABLE_LOSSES",
    "TIED_LINKS",
    "Card",
    "Familiar",
    "Fingerprints",
    "Kind",
    "Link",
    "NumberStyle",
    "Outcome",
    "Period",
    "Profile",
    "Training",
    "Validation",
    "choose_reject_label",
    "demur_version",
    "kind_of",
    "outputs_of",
    "parse_card",
    "with_checksum",
]
