import time

import napari_holotomo as ht
from tests.events.experiment.conftest import write_sample


def test_only_measurements_that_came_later_are_new(tmp_path):
    old, chosen, first, second = (tmp_path / f"day{n}/M001_data.rtdc" for n in range(4))
    write_sample(old, 0)
    write_sample(chosen, 1)
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        study.add(chosen)
        assert study.new_measurements() == []
    time.sleep(0.02)  # a file's time is coarser than the clock
    write_sample(first, 2)
    write_sample(second, 3)
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        assert study.new_measurements() == [first, second]
        study.ignore([first])
        [sample] = study.add(study.new_measurements())
        assert sample.path == second and study.new_measurements() == []
        study.remove(sample)
        assert study.new_measurements() == []
