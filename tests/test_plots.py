"""Several curves at once stay readable."""

import numpy as np
import pytest

from ddpg_lab.show.bands import Band, bands
from ddpg_lab.show.plots import curves
from ddpg_lab.support.figures import to_png


@pytest.mark.parametrize("count", [1, 6, 7, 20])
def test_no_panel_has_over_six_curves_and_nothing_is_covered_or_cut(count):
    names = [f"_a $run$ with quite a long name, number {n}" for n in range(count)]
    figure = curves({name: [0.0, 1.0] for name in names}, "A very long title " * 11, target=None)
    to_png(figure)
    (legend,), whole = figure.legends, figure.bbox.padded(1)
    titles = [axes.title for axes in figure.axes if axes.get_title()]
    for axes in figure.axes:
        assert len(axes.lines) == len({line.get_color() for line in axes.lines}) <= 6
        assert not legend.get_window_extent().overlaps(axes.get_tightbbox())
        assert axes.bbox.height > 100
    for artist in (legend, *titles, *figure.texts):
        assert whole.count_contains(artist.get_window_extent().corners()) == 4
    labels = " ".join(text.get_text() for text in (*legend.texts, *titles)).replace("\n", " ")
    assert all(f"number {n}" in labels for n in range(count))


@pytest.mark.parametrize("seconds", [[0.1, 0.3], [53.0, 115.0], [1.1, 12.0], [3.0, 4000.0]])
def test_the_axis_of_seconds_has_numbers_that_can_be_read(seconds):
    figure = bands({"run": Band(np.array(seconds), np.array([[0.0, 1.0]]))}, "title", 30, "seconds")
    to_png(figure)
    low, high = figure.axes[0].get_xlim()
    ticks = [t for t in figure.axes[0].get_xticklabels() if low <= t.get_position()[0] <= high]
    assert len({float(tick.get_text()) for tick in ticks}) == len(ticks) >= 3
