from mlf.reports.trace_plot import trace_figure


def test_draws_each_curve_against_loops():
    trace = {"beta": 2.0, "order": [1, 0], "train": [0.5, 0.6, 0.7], "held_out": [0.4, 0.4, 0.5]}
    (axes,) = trace_figure(trace, held_out="test").axes
    assert [list(line.get_ydata()) for line in axes.lines] == [trace["train"], trace["held_out"]]
    assert list(axes.lines[0].get_xdata()) == [1, 1.5, 2]
    assert axes.lines[1].get_label() == "test: 0.400 to 0.500"
    assert axes.get_ylabel() == "Micro-F2"
    assert len(trace_figure({**trace, "held_out": None}).axes[0].lines) == 1
