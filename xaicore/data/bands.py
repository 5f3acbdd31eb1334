"""How many bands a dataset has, and whether they hold pictures or a sensor's measurements."""

from collections import Counter

from xaicore.data.source import Source
from xaicore.data.survey import Facts
from xaicore.errors import UserError

_GREY_OR_COLOUR = {1, 3}
"""The band counts of pictures. They may be mixed, since grey can be repeated as colour."""


def holds_sensor_data(source: Source, facts: dict[str, Facts]) -> bool:
    if source.sensor or source.radar:
        return True
    if any(image.bands not in _GREY_OR_COLOUR for image in facts.values()):
        return True
    kinds = Counter(image.kind for image in facts.values())
    return kinds["sensor"] > 0 or kinds["dim"] > kinds["picture"]


def band_count(source: Source, facts: dict[str, Facts], sensor: bool) -> int:
    """Return the number of bands that a model is given. Sensor images that differ in theirs are refused."""
    counts = Counter(image.bands for image in facts.values())
    if sensor and len(counts) > 1:
        commonest_first = [bands for bands, _ in counts.most_common()]
        usual = commonest_first[0]
        odd = commonest_first[-1]
        raise UserError(
            f"The images of {source.name} have mixed band counts: {_first_with(odd, facts)} has {odd}, and most, "
            f"such as {_first_with(usual, facts)}, have {usual}. Remove or convert the odd ones."
        )
    return max(counts)


def _first_with(bands: int, facts: dict[str, Facts]) -> str:
    return next(name for name, image in facts.items() if image.bands == bands)


def check_units(source: Source, facts: dict[str, Facts]) -> None:
    """Refuse sensor data of which only some is 8-bit. Measurements keep their values, so the scales would differ."""
    example_by_white = {image.white: name for name, image in facts.items()}
    eight_bit = example_by_white.pop(255, None)
    if eight_bit is not None and example_by_white:
        _, other = example_by_white.popitem()
        raise UserError(
            f"{eight_bit} is 8-bit, and {other} holds sensor values on another scale. "
            f"Save all images of {source.name} in the same units."
        )
