import numpy as np

import napari_holotomo as ht
from tests.events.files import write_rtdc


def test_a_sample_gets_the_classes_that_another_was_labelled_with(tmp_path):
    paths = [write_rtdc(tmp_path / f"{count}.rtdc", count) for count in (20, 30)]
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        study.add(paths)
        first, second = study.samples
        with first.opened() as events:
            events.labels("type", ["a", "b"]).add_class("c")
            legend = events.labels("type").legend
        with second.opened() as events:
            assert events.labels("type").legend == legend
            assert np.isnan(second.columns["label:type=c"]).all()
            events.labels("type").set(4, "c")
            assert second.columns["label:type=c"][4] == 1
    with ht.open_events(paths[1]) as events:
        assert events.labels("type").legend == legend and events.labels("type").values[4] == 2
