"""What can be refused before any work is done."""

import shlex
from itertools import product

from precompute.preparation.datasets import stated_name
from xaicore import catalog
from xaicore.config import Study
from xaicore.data import locate
from xaicore.errors import UserError
from xaicore.models import naming
from xaicore.store.reader import Results
from xaicore.verdict.commands import model_options


def check_names(request: Study) -> None:
    """Refuse a dataset or a model that does not exist, and options that do not go together."""
    if not request.data or not request.model:
        raise UserError("Name the images and the model, as in: xaibench run --data planted --model resnet18")
    if request.checkpoint and len(request.model) > 1:
        raise UserError("A checkpoint belongs to one model. Run each model with its own.")
    names = [data for data in request.data if isinstance(data, str)]
    for name in names:
        locate.check_name(name)
        if name in catalog.DATASETS and not locate.is_present(name) and not catalog.DATASETS[name].archive:
            raise UserError(locate.how_to_get(name))
    for model in request.model:
        naming.check(model, request.model_options)
    described = request.classes or request.mean or request.resize or request.crop is not None
    all_get_heads = all(naming.is_pretrained(model, request.model_options) for model in request.model)
    if described and all_get_heads and len(names) == len(request.data):
        raise UserError(
            "--classes, --mean, --std, --resize and --crop describe your own model. Give its --checkpoint too."
        )


def check_checkpoint_not_forgotten(request: Study, results: Results) -> None:
    """Someone who leaves out --checkpoint after a run with one would get a new head under nearly the same name."""
    for model, data in product(request.model, request.data):
        if not isinstance(data, str) or not naming.is_pretrained(model, request.model_options):
            continue
        name = stated_name(data)
        same = [s for s in results.studies() if (s.recipe.get("model"), s.recipe.get("data")) == ([model], [name])]
        if same and not any(study.classifier.trained for study in same):
            raise UserError(
                f"On {name}, this file holds your own {same[-1].classifier.model}, and {model} alone is another "
                f"classifier. Give: {shlex.join(model_options(same[-1]))}"
            )
