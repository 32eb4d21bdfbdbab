"""A recording's predicted curves, as a picture."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from omg.atomic import replacing


def plot_timeline(curves: pd.DataFrame, title: str, path: Path) -> None:
    """A panel per column, over the index's seconds. Gaps are seconds without a prediction."""
    figure = Figure((10, 0.8 + 1.8 * curves.shape[1]), dpi=120, layout="constrained")
    panels = figure.subplots(curves.shape[1], sharex=True, squeeze=False)[:, 0]
    for number, (panel, (target, curve)) in enumerate(zip(panels, curves.items(), strict=True)):
        panel.plot(curve.index, curve, color=f"C{number}", marker="." if len(curve) < 60 else "")
        panel.set_ylabel(str(target), parse_math=False)
        panel.grid(alpha=0.3)
    panels[0].set_title(title, parse_math=False)
    panels[-1].set_xlabel("seconds")
    with replacing(path) as scratch:
        figure.savefig(scratch)
