"""The radar chart of the scorecard, with rank 1 outermost.

The chart's data are the ranks alone, since those are what "Show data" lists. Vega expressions turn them into places.
"""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import altair as alt
import pandas as pd

from xaicore import catalog
from xaicore.findings.charts import INK, method_colours

_SHAPES = ["circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-left", "triangle-right"]
_MOST_RINGS = 8
_WEB_LINE: dict[str, Any] = {"color": INK, "opacity": 0.3, "strokeWidth": 1, "aria": False}


@dataclass(frozen=True, kw_only=True)
class _Web:
    spokes: list[str]
    methods: int

    @property
    def angle(self) -> str:
        return f"2 * PI * datum.step / {len(self.spokes)}"

    def place(self, chart: Any, rank: str, closed: bool = False) -> Any:
        """Put each row on its spoke, at the expression ``rank``. A ``closed`` line comes back to its first corner."""
        step = f"indexof({json.dumps(self.spokes)}, datum.Quality)"
        steps = f"{step} == 0 && {json.dumps(closed)} ? [0, {len(self.spokes)}] : [{step}]"
        radius = f"({self.methods + 1} - ({rank})) / {self.methods}"
        chart = chart.transform_calculate(step=steps).transform_flatten(["step"])
        chart = chart.transform_calculate(x=f"{radius} * sin({self.angle})", y=f"{radius} * cos({self.angle})")
        return chart.encode(
            x=alt.X("x:Q", axis=None, scale=alt.Scale(domain=(-1.42, 1.42), nice=False)),
            y=alt.Y("y:Q", axis=None, scale=alt.Scale(domain=(-1.22, 1.22), nice=False)),
        )

    def lines(self, corners: Any) -> list[Any]:
        def at_ranks(ranks: Iterable[int]) -> Any:
            return corners.transform_calculate(ring=json.dumps(list(ranks))).transform_flatten(["ring"])

        centre = self.methods + 1
        ring_ranks = range(1, centre, math.ceil(self.methods / _MOST_RINGS))
        rings = self.place(at_ranks(ring_ranks), "datum.ring", closed=True).mark_line(**_WEB_LINE)
        rays = self.place(at_ranks((1, centre)), "datum.ring").mark_line(**_WEB_LINE)
        return [rings.encode(detail="ring:N", order="step:Q"), rays.encode(detail="Quality:N", order="ring:Q")]

    def labels(self, corners: Any) -> list[Any]:
        # A label at the side stands further out than one at the top, since text is wider than it is high.
        outside = f"1 - {self.methods} * (0.15 + 0.16 * abs(sin({self.angle})))"
        qualities = self.place(corners, outside).mark_text(color=INK, fontSize=12, fontWeight="bold")
        top = self.place(corners, "1").transform_filter("datum.step == 0")
        return [
            qualities.encode(text="Quality:N"),
            top.mark_text(color=INK, fontSize=10, align="left", dx=7, text="rank 1"),
        ]


def _methods(web: _Web, ranks: Any, colours: Mapping[str, str], leader: str) -> list[Any]:
    legend = alt.Legend(orient="bottom", title=None, columns=3, symbolOpacity=1, labelLimit=105)
    shapes = alt.Scale(domain=[catalog.label(name) for name in colours], range=_SHAPES)
    picked = alt.selection_point(name="picked", fields=["Method"], bind="legend")
    opacity = alt.when(picked).then(alt.value(0.95)).otherwise(alt.value(0.1))
    thickness = alt.when(alt.datum.Method == catalog.label(leader)).then(alt.value(4)).otherwise(alt.value(1.6))

    lines = web.place(ranks, "datum.Rank", closed=True).mark_line(strokeJoin="round", aria=False)
    lines = lines.encode(method_colours(colours, legend), order="step:Q", opacity=opacity, strokeWidth=thickness)
    points = web.place(ranks, "datum.Rank").mark_point(filled=True, size=70)
    points = points.encode(
        method_colours(colours, legend),
        alt.Shape("Method:N", scale=shapes, legend=legend),
        opacity=opacity,
        tooltip=["Method:N", "Quality:N", "Rank:Q"],
    )
    return [lines, points.add_params(picked)]


def draw(mean_ranks: pd.DataFrame, colours: Mapping[str, str], leader: str) -> Any:
    """Draw the methods that have a colour, from ranks with every method down and the metrics across."""
    web = _Web(spokes=[catalog.metric(metric).label for metric in mean_ranks.columns], methods=len(mean_ranks))
    shown = {name: colours[name] for name in mean_ranks.index if name in colours}
    rows = [
        (catalog.label(name), spoke, round(rank, 2))
        for name in shown
        for spoke, rank in zip(web.spokes, mean_ranks.loc[name], strict=True)
    ]
    ranks = alt.Chart(pd.DataFrame(rows, columns=["Method", "Quality", "Rank"]))
    corners = ranks.transform_aggregate(rows="count()", groupby=["Quality"])
    return alt.layer(*web.lines(corners), *_methods(web, ranks, shown, leader), *web.labels(corners)).properties(
        width=360,
        height=365,
        autosize=alt.AutoSizeParams(type="fit", contains="padding"),
        description="Radar chart of each method's rank on each quality",
    )
