"""An Altair chart as a file."""

import textwrap
from collections.abc import Sequence
from typing import Any

import altair as alt
import vl_convert

_SUBTITLE_LETTERS = 64


def titled(chart: Any, title: str, lines: Sequence[str]) -> Any:
    subtitle = [part for line in lines for part in textwrap.wrap(line, _SUBTITLE_LETTERS)]
    heading = alt.Title(title, subtitle=subtitle, anchor="start", subtitleColor="#555", offset=12)
    return chart.properties(title=heading, autosize=alt.AutoSizeParams(type="pad"))


def _specification(chart: Any) -> dict[str, Any]:
    return chart.configure_view(stroke=None).to_dict()


def svg(chart: Any) -> str:
    return vl_convert.vegalite_to_svg(_specification(chart), allowed_base_urls=[])


def png(chart: Any) -> bytes:
    return vl_convert.vegalite_to_png(_specification(chart), scale=3, allowed_base_urls=[])
