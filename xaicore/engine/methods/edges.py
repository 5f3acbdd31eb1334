"""A control: Sobel edges, which look convincing and never look at the model (Adebayo et al. 2018)."""

from xaicore.catalog import Options
from xaicore.data.regions import edges
from xaicore.engine.subject import Subject
from xaicore.records import Attribution


def explain(subject: Subject, settings: Options, seed: int) -> Attribution:
    return Attribution(edges(subject.image()))
