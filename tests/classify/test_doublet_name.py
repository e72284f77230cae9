import napari_holotomo as ht
from napari_holotomo.events.thresholds import Question, assess
from tests.events.files import write_rtdc


def test_the_bundled_model_s_score_has_a_plain_name(tmp_path):
    with ht.open_events(write_rtdc(tmp_path / "a.rtdc")) as events:
        score = ht.add_doublet_scores(events)
        events.labels("t").set([0, 1], [True, False])
        assert events.title_of(score) == "Doublet score"
        gate = assess(events, Question(score=score, task="t")).gate(0.5)
        assert (gate.name, gate.features) == ("doublet score > 0.5", (score,))
