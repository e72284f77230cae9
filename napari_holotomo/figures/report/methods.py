"""The report's methods paragraph, and gates in words."""

from collections.abc import Mapping, Sequence

from napari_holotomo import __version__
from napari_holotomo.cytometry.axes import Axis
from napari_holotomo.cytometry.gate_shapes import axes_of
from napari_holotomo.cytometry.gates import FAR, Gate
from napari_holotomo.cytometry.statistics.text import MIXED_MODEL_CAUTION
from napari_holotomo.events.experiment.comparing import Answer
from napari_holotomo.events.experiment.differential import SHARE_OF
from napari_holotomo.events.experiment.study import Experiment


def gate_text(gate: Gate, titles: Mapping[str, str]) -> str:
    """A gate's region, with the numbers that are needed to draw it again."""
    names = [titles.get(feature, feature) for feature in gate.features]
    if gate.shape == "polygon":
        axes = map(_axis_text, names, axes_of(gate))
        corners = ", ".join(f"({x:g}, {y:g})" for x, y in gate.points)
        text = f"the polygon on {' and '.join(axes)} with the corners {corners}"
    elif gate.shape == "above":
        text = f"{names[0]} above {gate.points[0][0]:g}"
    else:
        text = " and ".join(map(_range_text, names, *gate.points))
    return f"all but {text}" if gate.inverted else text


def corrections_text(corrections: Mapping[str, object]) -> str:
    forms = {"medium": "{}", "temperature_c": "{:g} °C"}
    return ", ".join(
        form.format(corrections[k]) for k, form in forms.items() if corrections.get(k) is not None
    )


def methods_text(study: Experiment, answers: Sequence[Answer], labelling: Sequence[str]) -> str:
    """`labelling` are the sentences on labels and classifiers."""
    samples = [sample for sample in study.ticked if not sample.problem]
    events = sum(sample.event_count or 0 for sample in samples)
    count = "One sample" if len(samples) == 1 else f"{len(samples)} samples"
    verb = "was" if len(samples) == 1 else "were"
    said = [f"{count} with {events:,} events {verb} analysed with napari-holotomo {__version__}."]
    if corrections := corrections_text(study.corrections):
        own = any(sample.corrections != study.corrections for sample in samples)
        exception = ", except where a sample lists its own" if own else ""
        said.append(f"The setting for Young's modulus was {corrections}{exception}.")
    said += [f"The feature {name} was defined as {text}." for name, text in study.formulas.items()]
    if len(study.gates):
        nudged = ", ".join(sample.name for sample in samples if sample.nudged)
        exception = f", with adjustments in {nudged}" if nudged else ""
        said.append(f"The same gates were applied to all samples{exception}.")
    said += filter(None, labelling)
    for answer in answers:
        question = answer.question
        if question.feature is None:
            said.append(f"The share of the gate “{answer.population}” in its parent was counted.")
            continue
        where = f" in the gate “{answer.population}”" if question.gate else ""
        if question.is_share:
            said.append(
                f"The share of “{question.feature.removeprefix(SHARE_OF)}”{where} was counted by "
                "the classifier, and corrected with its confusion matrix on held-out cells."
            )
            continue
        how = f"averaged over each replicate's events{where}"
        if question.reservoir:
            how = (
                f"taken as each replicate's bootstrapped median{where}, that of the channel less "
                "that of the reservoir"
            )
        said.append(f"{study.titles[question.feature]} was {how}.")
    return " ".join([*said, *_tests(answers)])


def _tests(answers: Sequence[Answer]) -> list[str]:
    results = [result for answer in answers for result in answer.comparisons]
    tested = [result for result in results if result.test]
    if not tested:
        return ["No statistical test was possible."] if results else []
    tests = " or ".join(dict.fromkeys(result.test for result in tested))
    sizes = sorted({size for result in tested for size in result.replicates})
    n = f"{sizes[0]} to {sizes[-1]}" if sizes[1:] else sizes[0]
    said = [
        f"Each condition was compared with “{tested[0].reference}” by a two-sided {tests}, with "
        f"the replicate as the unit (n = {n} for each condition). Effects are differences, with "
        "95% confidence intervals."
    ]
    if len(tested) > 1:
        said.append(
            f"The p-values, but not the intervals, were corrected for {len(tested)} comparisons by "
            "Holm's method."
        )
    if any(not answer.question.is_share for answer in answers):
        said.append(
            "The uncorrected p-value of DCscope's linear mixed model (Herbig et al. 2018, "
            f"Biomicrofluidics 12, 042214) is given beside it. {MIXED_MODEL_CAUTION}"
        )
    return said


def _axis_text(title: str, axis: Axis) -> str:
    if axis.width:
        return f"{title} (biexponential, with a linear width of {axis.width:g})"
    return f"{title} (log)" if axis.log else title


def _range_text(name: str, low: float, high: float) -> str:
    if abs(low) >= FAR:
        return f"{name} up to {high:g}"
    return f"{name} from {low:g}" + (f" to {high:g}" if abs(high) < FAR else " upwards")
