"""The classifiers that can be chosen, and what each reads. This needs no torch."""

import re
from dataclasses import dataclass, replace

from napari_holotomo.core.errors import HolotomoError

SORTER_PIXEL_UM = 0.68


@dataclass(frozen=True)
class Design:
    """`side_px` and `pixel_size_um` are fitted to the cells where they are None.

    `steps` is the most that it trains for, on a thousand labels.
    """

    title: str
    side_px: int | None
    pixel_size_um: float | None = None
    learning_rate: float = 1e-3
    steps: int = 6000
    masked: bool = False


DESIGNS = {
    "default": Design("Small CNN (recommended)", None, None, 5e-3, 2500),
    "mlp-24-16-24": Design("MLP 24-16-24, for sorting", 18, SORTER_PIXEL_UM, 2e-3, 12_000),
    "mlp-240": Design("MLP 240, for sorting", 18, SORTER_PIXEL_UM, 2e-3, 12_000),
    "mlp-96-80": Design("MLP 96-80, for sorting", 18, SORTER_PIXEL_UM, 2e-3, 12_000),
    "mlp-24-88-144": Design("MLP 24-88-144, for sorting", 18, SORTER_PIXEL_UM, 2e-3, 12_000),
    "lenet": Design("LeNet-5", 32),
    "doublet": Design("Doublet CNN", 36, SORTER_PIXEL_UM, 3e-3, 3000),
    "four-block": Design("Four-block CNN (slow)", 120, None, 4e-4, 600),
    "autoencoder": Design("Autoencoder with a 32-32 head", 64, masked=True),
}


def design_of(architecture: str) -> Design:
    if architecture in DESIGNS:
        return DESIGNS[architecture]
    if hidden_layers(architecture):
        return replace(DESIGNS["mlp-96-80"], title=f"MLP {architecture[4:]}")
    raise HolotomoError(
        f"There is no architecture {architecture!r}. Choose one of {', '.join(DESIGNS)}, or an MLP "
        "of up to six other layers of at most 999 nodes, such as mlp-64-32."
    )


def hidden_layers(architecture: str) -> list[int]:
    """An MLP's widths, from its name. Empty for any other network."""
    is_mlp = re.fullmatch("mlp(-[1-9][0-9]{0,2}){1,6}", architecture)
    return [int(width) for width in architecture.split("-")[1:]] if is_mlp else []
