"""Charts of predicted quantities."""

from collections.abc import Iterator

import numpy as np

from edgewise.reporting.charts import COLORS, Axis, Chart, sample
from edgewise.tasks.examination import Examined
from edgewise.tasks.targets.quantities import Quantities

_MOST_DOTS = 1500


def values(part: Examined, targets: Quantities) -> tuple[np.ndarray, np.ndarray]:
    """Predicted and true. Several columns can share an axis only in standard units."""
    if targets.width == 1:
        return targets.values(part.outputs), part.held.truth
    return part.outputs, (part.held.truth - targets.means) / targets.scales


def charts(part: Examined, targets: Quantities) -> Iterator[Chart]:
    predicted, truth = (own[~np.isnan(part.held.truth)] for own in values(part, targets))
    rows = sample(len(truth), _MOST_DOTS)
    about = targets.columns[0] if targets.width == 1 else f"all {targets.width:,} columns, in standard units"
    note = f" A sample of {len(rows):,} values." * (len(rows) < len(truth))
    predicted, truth = predicted[rows], truth[rows]
    both, residuals = np.r_[predicted, truth], truth - predicted

    caption = f"Of {about}. A perfect model lies on the dashed line.{note}"
    chart = Chart("predicted", "Predicted against true", caption, Axis.over("True", both), Axis.over("Predicted", both))
    chart.guide([chart.x.low, chart.x.high], [chart.y.low, chart.y.high])
    chart.dots(truth, predicted, COLORS[0])
    yield chart

    caption = "A slope or a funnel is a pattern that the model has missed."
    axes = Axis.over("Predicted", predicted), Axis.over("True minus predicted", np.r_[residuals, -residuals])
    chart = Chart("residuals", "Residuals", caption, *axes)
    chart.guide([chart.x.low, chart.x.high], [0, 0])
    chart.dots(predicted, residuals, COLORS[0])
    yield chart
