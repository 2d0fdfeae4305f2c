"""Figures and the HTML page, drawn from what run folders store. Nothing here imports JAX."""

from jaxcap.report.page import write_report
from jaxcap.report.plots import (
    plot_confusion,
    plot_curves,
    plot_example,
    plot_tradeoff,
    plot_viewpoints,
)

__all__ = [
    "plot_confusion",
    "plot_curves",
    "plot_example",
    "plot_tradeoff",
    "plot_viewpoints",
    "write_report",
]
