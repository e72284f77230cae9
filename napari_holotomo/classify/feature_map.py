"""A t-SNE map of an autoencoder's features, stored as two features that can be gated."""

import hashlib
from dataclasses import replace
from functools import partial

import numpy as np

from napari_holotomo.classify.channels import channel_for
from napari_holotomo.classify.embedding import FEWEST, embed
from napari_holotomo.classify.patches import patch_blocks, preprocessing_for, read_patches
from napari_holotomo.classify.patches.background import shows_channel
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.base import Events
from napari_holotomo.learning import run
from napari_holotomo.learning.classifier.data import Examples
from napari_holotomo.learning.classifier.files import (
    Classifier,
    ClassifierLike,
    Preprocessing,
    load_classifier,
)
from napari_holotomo.learning.classifier.ranges import estimate

SAMPLE = 4000  # events that t-SNE embeds
_MOST_MASKED = 50_000  # events; tracing their masks takes most of the time
_TRAINING_COST, _EMBEDDING_COST = 15_000, 3  # for the progress bar, in events read


def add_map(
    events: Events,
    model: ClassifierLike | None = None,
    channel: str | None = None,
    progress: Progress = no_progress,
    *,
    sample: int = SAMPLE,
    steps: int | None = None,
    seed: int = 0,
) -> tuple[str, str]:
    """Place every event on a t-SNE map of its image, and store its x and y as features.

    Parameters
    ----------
    events : Events
        The measurement, from `open_events`.
    model : Classifier, str or path, optional
        An autoencoder whose features are mapped. Without one, or with another kind of model, an
        autoencoder is trained on these events, which needs no labels.
    channel : str, optional
        The channel of images to read. The default is the model's, or the one that suits it best.
    progress : callable, optional
        Called with `(done, total)`. Raise from it to cancel.
    sample : int
        How many random events t-SNE embeds. The others are placed among their nearest neighbours.
    steps : int, optional
        Training steps of a new autoencoder. The default depends on the number of events.
    seed : int
        The same seed gives the same map.

    Returns
    -------
    tuple of str
        The names of the x and y features. They have no unit, and are NaN for events with no image.

    Raises
    ------
    HolotomoError
        If the model cannot be read, the channel is missing, or fewer than 5 events have an image.
    """
    given = None if model is None else load_classifier(model)
    encoder = given if given and given.architecture == "autoencoder" else None
    if encoder and channel not in (None, channel_for(events, encoder.preprocessing)):
        encoder = None
    patch = encoder.preprocessing if encoder else preprocessing_for(events, "autoencoder", channel)
    name = channel_for(events, patch)
    count = min(len(events), len(events.channel(name).frames))
    in_channel = shows_channel(events.channel(name).frames.shape)
    if in_channel and count > _MOST_MASKED and not encoder:  # the channel is taken away anyhow
        patch = replace(patch, masked=False)
    order = np.random.default_rng(seed).permutation(count)
    drawn, others = np.sort(order[:sample]), np.sort(order[sample:])
    costs = [
        len(drawn),
        0 if encoder else _TRAINING_COST,
        _EMBEDDING_COST * len(drawn),
        len(others),
    ]

    def report(stage: int, done: int, total: int) -> None:
        if total:
            progress(sum(costs[:stage]) + costs[stage] * done // total, sum(costs))
        else:  # only a chance to cancel
            progress(0, 0)

    patches = read_patches(events, drawn, patch, partial(report, 0))
    pictured = np.isfinite(patches[:, 0, 0])
    drawn, patches = drawn[pictured], patches[pictured]
    if len(drawn) < FEWEST:
        raise HolotomoError(
            f"{events.path}: A map needs at least {FEWEST} events with an image, and this has "
            f"{len(drawn)}. Look at them in the gallery."
        )
    used = encoder or _trained(patches, patch, in_channel, steps, seed, partial(report, 1))
    report(2, 0, 1)
    embedding = run.call(embed, run.features(used, patches), seed, progress=partial(report, 2))
    places = np.full((len(events), 2), np.nan, np.float32)
    places[drawn] = embedding.places
    for rows, block in patch_blocks(events, others, patch, partial(report, 3)):
        places[others[rows]] = embedding.place(run.features(used, block))

    # No two maps have the same axes, so a gate on one must never apply to another.
    mark = hashlib.sha256(places.tobytes()).hexdigest()[:5]
    x, y = f"tsne_x_{mark}", f"tsne_y_{mark}"
    about = {"kind": "map", "channel": name, "model": used.name, "digest": used.digest}
    events.added.put(
        {x: places[:, 0], y: places[:, 1]},
        {x: f"t-SNE x (map {mark})", y: f"t-SNE y (map {mark})"},
        about | {"embedded": len(drawn), "seed": seed},
    )
    return x, y


def _trained(
    patches: np.ndarray,
    patch: Preprocessing,
    in_channel: bool,
    steps: int | None,
    seed: int,
    progress: Progress,
) -> Classifier:
    halves = Examples(patches, np.arange(len(patches)) % 2)  # the ranges are judged on two classes
    return run.call(
        "autoencoder.training.fit_unlabelled",
        patches,
        patch,
        estimate(halves, patch, in_channel=in_channel),
        steps=steps,
        seed=seed,
        progress=progress,
    )
