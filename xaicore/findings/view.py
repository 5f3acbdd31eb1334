"""The reader's choices, which a page and the report that is saved from it share."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from xaicore import catalog
from xaicore.verdict.analysis import Weights

AT_A_GLANCE = 8
"""Up to this many methods, a chart shows them all."""
_BEST_SHOWN = 5
_GREY = "#B4B9C3"


@dataclass(frozen=True, kw_only=True)
class Featured:
    """Of many methods, the best few, the worst and the reader's picks are in colour."""

    picks: Collection[str] = ()
    whole: bool = False
    """The other methods are shown in grey, rather than left out."""

    def colours(self, best_first: Iterable[str]) -> dict[str, str]:
        """Return the colour of each method that is shown, in the given order. Controls are always shown."""
        names = list(best_first)
        ranked = [name for name in names if name not in catalog.CONTROLS]
        in_colour = set(names)
        if len(ranked) > AT_A_GLANCE:
            in_colour = {*ranked[:_BEST_SHOWN], ranked[-1], *self.picks, *catalog.CONTROLS}
        colours = {}
        for name in names:
            if name in in_colour:
                colours[name] = catalog.method(name).colour
            elif self.whole:
                colours[name] = _GREY
        return colours

    def left_out(self, best_first: Iterable[str]) -> set[str]:
        names = list(best_first)
        return set(names) - set(self.colours(names))


def _no_link(method: str, metric: str) -> str:
    return ""


@dataclass(frozen=True, kw_only=True)
class View:
    weights: Weights = field(default_factory=dict)
    """The weights of the scorecard's qualities. One that is not named counts 1."""
    featured: Featured = field(default_factory=Featured)
    link: Callable[[str, str], str] = _no_link
    """It gives the address of a method's best and worst images on a metric."""


USUAL = View()
