"""Where the arithmetic runs: in NumPy, or in torch on a graphics card."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np

from napari_holotomo.core.errors import NOTES, HolotomoError, MachineError

Result = TypeVar("Result")
_CUDA_OUT_OF_MEMORY = 2  # cudaErrorMemoryAllocation
TRAINING_ADVICE = "Close other programs that use it, and train again."
_one_network = threading.Lock()  # torch uses all cores for one call, and its flags are global


@dataclass(frozen=True)
class Device:
    """A device that is known to work. "cpu" and "auto" never load torch.

    "auto" is the processor, except for networks, which use a card if one works. A card that is
    there but cannot be used becomes "cpu".
    "cuda:1" is a second card, and "torch:cpu" runs the card's code without one.
    """

    name: str = "cpu"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"auto|cpu|torch:cpu|cuda(:(0|[1-9][0-9]*))?", str(self.name)):
            raise HolotomoError(f"There is no device {self.name!r}. Choose 'cpu' or 'cuda'.")
        if self.name.startswith("cuda"):
            _require_card(int(self.name.partition(":")[2] or 0))
            if not _card_works(self.name):
                object.__setattr__(self, "name", "cpu")

    @property
    def is_numpy(self) -> bool:
        return self.name in ("auto", "cpu")

    @property
    def for_arrays(self) -> str:
        """The name of the device that does all work but the networks'."""
        return "cpu" if self.is_numpy else self.name

    def put(self, values: np.ndarray) -> Any:
        """Real numbers on the device, where they are float32. NumPy takes them as they are."""
        if self.is_numpy:
            return values
        import torch

        # Camera counts travel in their own few bytes. Few of torch's kernels know uint16.
        counts = values.dtype in (np.uint8, np.uint16)
        sent = np.require(values, None if counts else np.float32, ["C", "W"])
        sent = sent.view(np.int16) if sent.dtype == np.uint16 else sent
        tensor = torch.asarray(sent, device=self.name.removeprefix("torch:"))
        if tensor.dtype == torch.int16:
            tensor = tensor.to(torch.int32) & 0xFFFF
        return tensor.to(torch.float32)

    def get(self, array: Any) -> np.ndarray:
        """An array of this device, in the computer's main memory."""
        return array if self.is_numpy else array.numpy(force=True)

    @contextmanager
    def working(
        self, advice: str = "Close other programs that use it, or choose the device 'cpu'."
    ) -> Iterator[None]:
        """Turn a card's lack of memory into a message."""
        try:
            yield
        except RuntimeError as error:
            if self.is_numpy or not _is_out_of_memory(error):
                raise
            raise MachineError(f"The graphics card has run out of memory. {advice}") from None


def network_device(name: str = "auto") -> str:
    """torch's name of the device that runs a network. `name` is that of a `Device`."""
    if name != "auto":
        return name.removeprefix("torch:")
    import torch

    return "cuda" if torch.cuda.is_available() and _card_works("cuda") else "cpu"


def run_network(work: Callable[[str], Result], name: str) -> Result:
    """Call `work` with torch's name of the device. With "auto", a full card is no obstacle."""
    import torch

    device = network_device(name)
    # A card's default shortcut, TF32, would make its results differ from the processor's.
    with _one_network, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        try:
            with Device(device).working():
                return work(device)
        except MachineError:
            if name != "auto":
                raise
        _note_full_card()
        return work("cpu")


@cache
def _note_full_card() -> None:
    NOTES.warning("The graphics card has run out of memory, so the processor runs the network.")


def _is_out_of_memory(error: RuntimeError) -> bool:
    import torch

    if isinstance(error, torch.AcceleratorError):
        return error.error_code == _CUDA_OUT_OF_MEMORY  # type: ignore[attr-defined,no-any-return]
    return isinstance(error, torch.OutOfMemoryError)


@cache
def _card_works(name: str) -> bool:
    """torch also calls a card available that it has no kernels for. Only an attempt tells."""
    import torch

    try:
        ones = torch.ones(1, 1, 3, 3, device=name)
        torch.conv2d(ones, ones).item()
    except RuntimeError as error:
        NOTES.warning(
            "PyTorch cannot use the graphics card, so the processor does the work. It says: %s",
            str(error).partition("\n")[0],
        )
        return False
    return True


def _require_card(index: int) -> None:
    import torch

    if not torch.backends.cuda.is_built():
        raise HolotomoError(
            f"The installed PyTorch ({torch.__version__}) was built without CUDA. "
            "Install a CUDA build of it, or choose the device 'cpu'."
        )
    if not torch.cuda.is_available():
        raise HolotomoError(
            "CUDA finds no NVIDIA graphics card with a recent driver. Choose the device 'cpu'."
        )
    if index >= (count := torch.cuda.device_count()):
        raise HolotomoError(
            f"There is no device 'cuda:{index}': the last card is 'cuda:{count - 1}'."
        )


CPU = Device()
