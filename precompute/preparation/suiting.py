"""Which methods suit a model. That is found by trying them."""

from collections import defaultdict
from functools import partial

from xaicore import catalog, config
from xaicore.config import Settings
from xaicore.engine import jobs
from xaicore.engine.evaluation import ImageEvaluation
from xaicore.engine.forward_cache import ForwardCache
from xaicore.errors import NotApplicable
from xaicore.models.model import Model


def unsuited(model: Model, settings: Settings) -> list[str]:
    """Return the built-in methods that refuse the model. Of those that need the same thing, the cheapest is tried."""
    evaluation = ImageEvaluation(model.first_network(), ForwardCache(model.trial_input()), 0, settings)
    groups = defaultdict(list)
    for name, method in catalog.METHODS.items():
        if method.needs not in ("nothing", "answers"):
            groups[name if method.needs == "module" else method.needs].append(name)

    def cost(name: str) -> float:
        return catalog.method(name).passes(catalog.typed(name, settings[name]))

    def refuses(names: list[str]) -> bool:
        cheapest = min(config.variants(names, settings), key=cost)
        return isinstance(jobs.attempt(partial(evaluation.explain, cheapest, 0)), NotApplicable)

    return [name for names in groups.values() if refuses(names) for name in names]
