"""The Altair charts of a study. A method has the same colour in all of them, and a name or shape beside it."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from xaicore import catalog
from xaicore.findings import wording
from xaicore.findings.view import Featured
from xaicore.stats.ranking import Ranking
from xaicore.stats.recommendation import Recommendation
from xaicore.verdict import advice
from xaicore.verdict.analysis import Analysis

INK = "#7F8694"
"""This grey reads on white and on near-black."""

_ADVICE_COLOURS = {"Use": "#2187C4", "Avoid": "#D9480F", "Level": INK, "Behind": INK, "Not known": INK}
_DOT_SIZE = 170
_LEAST_AXIS_END = 0.3
"""A shorter axis would make scores that are all poor look good."""
_ROOM_FOR_ADVICE = 0.3
"""The share by which the verdict's axis is made longer, for the word beside each bar."""
_LEAST_SECONDS = 1e-4
"""A logarithmic axis has no place for 0."""


def method_colours(colours: Mapping[str, str], legend: alt.Legend | None = None) -> alt.Color:
    scale = alt.Scale(domain=[catalog.label(name) for name in colours], range=list(colours.values()))
    return alt.Color("Method:N", scale=scale, legend=legend)


def _interval_tips(number_format: str) -> list[alt.Tooltip]:
    return [alt.Tooltip(f"{name}:Q", format=number_format) for name in ("Score", "From", "To")]


def _verdict_row(recommendation: Recommendation, method: str, advised: Mapping[str, str]) -> dict[str, Any]:
    score = recommendation.scores[method]
    low, high = recommendation.interval(method)
    return {
        "Method": catalog.label(method),
        "Advice": advised.get(method, ""),
        "Score": score,
        "From": score if np.isnan(low) else low,
        "To": score if np.isnan(high) else high,
        "Pictures": recommendation.pictures(method),
    }


def verdict(recommendation: Recommendation, featured: Featured) -> Any:
    """Draw each score with its interval, best first, and the controls last."""
    advised = advice.advice(recommendation)
    scored = [name for name in (*advised, *catalog.CONTROLS) if np.isfinite(recommendation.scores.get(name, np.nan))]
    colours = featured.colours(scored)
    frame = pd.DataFrame(
        [_verdict_row(recommendation, name, advised) for name in colours],
        columns=["Method", "Advice", "Score", "From", "To", "Pictures"],
    )

    start = min(0, frame.From.min()) - 0.03
    end = max(_LEAST_AXIS_END, frame.To.max())
    scale = alt.Scale(domain=(start, end + _ROOM_FOR_ADVICE * (end - start)), nice=False)
    x = alt.X("Score:Q", title="Score (higher is better)", scale=scale, axis=alt.Axis(tickCount=5))
    names = alt.Axis(labelLimit=190, labelFontSize=13, labelFlush=False)
    rows = alt.Chart(frame.round(3)).encode(alt.Y("Method:N", sort=list(frame.Method), title=None, axis=names))
    colour = method_colours(colours)
    advice_scale = alt.Scale(domain=list(_ADVICE_COLOURS), range=list(_ADVICE_COLOURS.values()))

    zero = alt.Chart(pd.DataFrame({"Score": [0]})).mark_rule(color=INK, aria=False).encode(x)
    bars = rows.mark_rule(strokeWidth=5, opacity=0.6).encode(alt.X("From:Q"), alt.X2("To:Q"), color=colour)
    dots = rows.mark_point(filled=True, size=_DOT_SIZE, opacity=1).encode(
        x, color=colour, tooltip=["Method:N", *_interval_tips(".2f"), "Pictures:Q"]
    )
    labels = rows.mark_text(align="left", dx=10, fontWeight="bold", fontSize=13).encode(
        alt.X("To:Q"), text="Advice:N", fill=alt.Fill("Advice:N", scale=advice_scale, legend=None)
    )
    return alt.layer(zero, bars, dots, labels).properties(
        width=480, height=alt.Step(29), description="Each method's score on the two tests"
    )


def spread(analysis: Analysis, metric: str, featured: Featured, most_ticks: int) -> Any:
    """Draw each image as a faint tick, under the mean and its interval."""
    comparison = analysis.compared[metric]
    shown = featured.colours(name for name in analysis.best_first if name in comparison.means)
    colours = {name: shown[name] for name in analysis.methods if name in shown}
    means = pd.DataFrame(
        [(catalog.label(name), comparison.score(name)[0], *comparison.interval(name)) for name in colours],
        columns=["Method", "Score", "From", "To"],
    )
    images = pd.DataFrame(
        [
            (catalog.label(name), image, score)
            for name in colours
            for image, score in islice(comparison.by_image[name].items(), most_ticks)
        ],
        columns=["Method", "Name", "Score"],
    )

    x = alt.X("Score:Q", title=f"{catalog.metric(metric).label} ({wording.direction(metric)})")
    y = alt.Y("Method:N", sort=list(means.Method), title=None, axis=alt.Axis(labelLimit=190))
    colour = method_colours(colours)
    ticks = alt.Chart(images).mark_tick(opacity=0.4, size=18, aria=False)
    bars = alt.Chart(means).mark_rule(strokeWidth=5)
    dots = alt.Chart(means).mark_point(filled=True, size=_DOT_SIZE, opacity=1, stroke=INK)
    return alt.layer(
        ticks.encode(x, y, colour, tooltip=["Name:N", alt.Tooltip("Score:Q", format=".3f")]),
        bars.encode(alt.X("From:Q"), alt.X2("To:Q"), y, colour),
        dots.encode(x, y, colour, tooltip=["Method:N", *_interval_tips(".3f")]),
    ).properties(width=640, height=alt.Step(36))


def cost(analysis: Analysis, ranking: Ranking, featured: Featured) -> Any:
    colours = featured.colours(name for name in ranking.overall if name in analysis.costs.index)
    costs = analysis.costs.loc[list(colours)]
    frame = costs.assign(
        Method=[catalog.label(name) for name in colours],
        Rank=[ranking.overall[name] for name in colours],
        seconds=costs.seconds.clip(lower=_LEAST_SECONDS),
    )
    x = alt.X(
        "seconds:Q",
        title="Seconds for one heatmap (left is cheaper)",
        scale=alt.Scale(type="log", padding=50),
        axis=alt.Axis(tickCount=4, format="~g"),
    )
    y = alt.Y("Rank:Q", title="Overall rank (up is better)", scale=alt.Scale(reverse=True, zero=False, padding=25))
    tips: list[Any] = [
        "Method:N",
        alt.Tooltip("Rank:Q", format=".2f"),
        alt.Tooltip("seconds:Q", format=".2f"),
        alt.Tooltip("calls:Q", title="model runs", format=".0f"),
    ]
    points = alt.Chart(frame).encode(x, y, tooltip=tips)
    dots = points.mark_point(filled=True, size=_DOT_SIZE, opacity=1).encode(method_colours(colours))
    labels = points.mark_text(dy=-14, color=INK, fontWeight="bold").encode(text="Method:N")
    return alt.layer(dots, labels).properties(width=640, height=300)


def bands(shares: Mapping[str, np.ndarray], names: Sequence[str]) -> Any:
    rows = [
        (catalog.label(method), band, share)
        for method, values in shares.items()
        for band, share in zip(names, values.tolist(), strict=True)
    ]
    colours = {method: catalog.method(method).colour for method in shares}
    bars = alt.Chart(pd.DataFrame(rows, columns=["Method", "Band", "Share"])).mark_bar()
    return bars.encode(
        alt.X("Share:Q", title="Share of the map's weight", axis=alt.Axis(format="%")),
        alt.Y("Band:N", sort=list(names), title=None, axis=alt.Axis(labelLimit=170)),
        alt.YOffset("Method:N"),
        method_colours(colours, alt.Legend(orient="bottom", title=None, columns=3)),
        tooltip=["Method:N", "Band:N", alt.Tooltip("Share:Q", format=".1%")],
    ).properties(width=560, height=60 + 12 * len(names) * max(2, len(shares)))
