"""What kind of image each of a measurement's channels shows, and which one a model reads."""

from weakref import WeakKeyDictionary

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.sampling import spread
from napari_holotomo.events.base import Events
from napari_holotomo.holography.carrier import has_fringes
from napari_holotomo.learning.classifier.files import KINDS, Preprocessing

_KINDS = {"image": "brightfield", "reconstructed phase": "phase"}  # others are their own names
_IN_LINE_KINDS = {"image": "in-line amplitude", "hologram": "in-line hologram"}
_fringed: WeakKeyDictionary[Events, bool] = WeakKeyDictionary()


def shown_in(events: Events, channel: str) -> str:
    """One of `KINDS`. Holograms are also stored as an .rtdc file's plain images."""
    if events.kind == "organisms":
        return _IN_LINE_KINDS.get(channel, channel)
    if channel == "image" and events.kind == "rtdc":
        if events not in _fringed:
            frames = events.channel(channel).frames
            few = [has_fringes(frames[i]) for i in spread(len(frames), 5)]
            _fringed[events] = sum(few) > 0.7 * len(few)
        if _fringed[events]:
            return "hologram"
    return _KINDS.get(channel, channel)


def channel_for(events: Events, preprocessing: Preprocessing) -> str:
    """The name of the channel that shows the kind of image that the model reads."""
    events.channel()
    fitting = [name for name in events.channels if shown_in(events, name) == preprocessing.kind]
    if not fitting:
        *others, last = dict.fromkeys(KINDS[shown_in(events, name)] for name in events.channels)
        held = f"{', '.join(others)} and {last}" if others else last
        raise HolotomoError(
            f"{events.path}: The model is for {KINDS[preprocessing.kind]}, and this holds {held}. "
            "Use a model that was trained on the same kind of image."
        )
    return preprocessing.channel if preprocessing.channel in fitting else fitting[0]


def chosen_channel(events: Events, architecture: str, channel: str | None) -> str:
    """The channel that a new model reads: the user's choice, or the one that suits the network."""
    events.channel()
    if channel is None:
        # These two networks read raw fringes. Every cell has a phase map, not a volume.
        wanted = ["hologram"] if architecture in ("four-block", "autoencoder") else []
        return next(
            n for n in ["image", *wanted, "phase", *events.channels] if n in events.channels
        )
    if channel not in events.channels:
        raise HolotomoError(
            f"{events.path}: It has no channel {channel!r}. Choose: {', '.join(events.channels)}."
        )
    return channel


def camera_pixels(events: Events, channel: str) -> float:
    """The size of this channel's pixels, in camera pixels. A phase map's depends on the fringes."""
    own, raw = events.channel(channel), events.channels.get("hologram")
    if raw is None or events.kind == "organisms":
        return 1.0
    if own.pixel_size_um and raw.pixel_size_um:
        return own.pixel_size_um / raw.pixel_size_um
    return float(raw.frames.shape[2] / own.frames.shape[2])


def has_outlines(events: Events, channel: str) -> bool:
    return any(events.outline(event, channel) is not None for event in spread(len(events), 4))
