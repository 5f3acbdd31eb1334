"""The verdict: the two tests, as a sequential evaluation in which methods that are clearly out get no more images."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from precompute import summary
from precompute.pipeline.stage import Context, Planned, Task
from precompute.preparation.studies import OpenStudy
from precompute.stages.cell_task import CellTask
from precompute.stages.cells import CellStage, Plan, image_count, methods_for
from xaicore import catalog, config
from xaicore.composites.pool import Pool
from xaicore.composites.search import find_composite
from xaicore.data.sample import Sample
from xaicore.errors import DataChanged, Stopped, UserError, brief
from xaicore.records import Cell, Composite
from xaicore.stats.recommendation import Alpha, interim_analyses, recommend
from xaicore.stats.scores import ScoreArray
from xaicore.stats.variants import choosing
from xaicore.verdict.analysis import analyse
from xaicore.words import plural, they


class VerdictStage(CellStage):
    activity = "Testing the methods"

    def __init__(self, context: Context, until_settled: bool = False, announces: bool = True) -> None:
        self._announces = announces
        self.search_passes = 0
        """The passes of the model that went into making composites."""
        self.announced: list[str] = []
        """The studies whose verdict has been said."""
        self._pools: dict[str, Pool] = {}
        self._judged: dict[str, int] = {}
        """By study, the planned images that do not merely choose among a method's settings."""
        super().__init__(context, until_settled)

    def plan(self, study: OpenStudy) -> Plan:
        subject = study.subject
        methods = methods_for(study)
        variants = config.variants(methods, study.stored.settings)
        tests = [metric for metric in subject.request.chosen_metrics if metric in catalog.TESTS]
        hosts = subject.hosts(_wanted_images(study, variants) if tests else 0)
        if hosts:
            study.extend_recipe(methods, tests, pictures=len(hosts))
        recipe = study.stored.recipe
        ever_run = [metric for metric in recipe["metrics"] if metric in catalog.TESTS]
        self.borrow(study, ever_run, subject.hosts(recipe.get("pictures", 0)), controls=True)
        # A verdict is on one model, so it takes the first seed's. It cannot do without the controls.
        cells = [Cell(0, method, test) for method in dict.fromkeys((*variants, *catalog.CONTROLS)) for test in tests]
        missing = self.missing(study, cells, hosts)
        if missing:
            self.context.writer.drop_outdated_composites(subject.classifier.id)
        first = choosing(config.variants(recipe["methods"], study.stored.settings))
        self._judged[study.id] = len(hosts) - first
        analyses = [(first + images, alpha) for images, alpha in interim_analyses(len(hosts) - first)]
        return Plan(study=study, positions=hosts, missing=missing, analyses=analyses)

    def planned(self, study: OpenStudy) -> Planned | None:
        plan = self.plans[study.id]
        if not plan.missing:
            return None
        what = f"The verdict, on {plural(len(plan.positions), 'image')}: up to {plural(plan.cells, 'score')} to compute"
        return Planned(what, plan.seconds)

    def rounds(self) -> Iterator[Iterable[Task]]:
        yield from super().rounds()
        with suppress(UserError):  # it is tried again soon, and reported at the end
            self.context.writer.publish()
        for key, plan in self.plans.items():
            if plan.positions and self._announces:
                self.context.say(f"\n{summary.verdict(analyse(self.context.writer.read, plan.study.stored))}")
                self.announced.append(key)

    def analyse(self, plan: Plan, scores: ScoreArray, images: int, alpha: Alpha) -> None:
        found = recommend(scores, alpha)
        if found is None:
            return
        address = plan.study.stored.address
        waiting = {cell.method for cells in plan.missing.values() for cell in cells}
        winners = found.having("recommended")
        out = [name for name in found.out if name in waiting]
        if self.until_settled and winners:
            self.context.say(f"{address}: the verdict is settled after {images} images, for {winners[0]}.")
            self._stop(plan, waiting)
        elif found.is_complete(self._judged[plan.study.id]):
            self.context.say(f"{address}: after {images} images, no lead is left for the rest to find.")
            self._stop(plan, waiting)
        elif out:
            self.context.say(f"{address}: after {images} images, {they(out, 'is', 'are')} clearly out.")
            self._stop(plan, set(out))

    def _stop(self, plan: Plan, methods: set[str]) -> None:
        """Their outdated cells are still computed again, or those would count in the verdict for good."""
        outdated = self.context.writer.read.outdated_cells(plan.study.id)
        test = plan.study.subject.dataset.test
        for position, cells in list(plan.missing.items()):
            name = test[position].name
            plan.missing[position] = tuple(c for c in cells if c.method not in methods or (name, c) in outdated)
            if not plan.missing[position]:
                del plan.missing[position]

    def task(self, plan: Plan, position: int) -> CellTask:
        task = super().task(plan, position)
        if not any(catalog.metric(cell.metric).on_composite for cell in task.cells):
            return task
        return replace(task, composite=self._composite(plan.study, task.sample, position))

    def _composite(self, study: OpenStudy, host: Sample, position: int) -> Composite | Exception | None:
        """Return the stored composite, or a new one. That is made here, where the pool is, and stored before use."""
        subject = study.subject
        stored = self.context.writer.read.composites(subject.classifier.id, host.name)
        if host.name in stored:
            composite = stored[host.name]
            if composite is None or composite.pixels is not None:
                return composite
        if study.id not in self._pools:
            self._pools[study.id] = Pool(subject.model, subject.donors(), self.context.watch)
        meter = subject.model.backbone.meter
        passes_before = meter.passes
        try:
            composite = find_composite(self._pools[study.id], host, position)
        except (Stopped, DataChanged):
            raise
        except Exception as error:  # someone's own model may fail on this one image
            return RuntimeError(brief(error))
        finally:
            self.search_passes += meter.passes - passes_before
        self.context.writer.add_composite(subject.classifier.id, host.name, composite)
        return composite


def _wanted_images(study: OpenStudy, variants: list[str]) -> int:
    request = study.subject.request
    if request.pictures is not None:
        return request.pictures
    images = image_count(study)
    verdict_alone = set(request.chosen_metrics) <= set(catalog.TESTS)
    if not (verdict_alone and request.images is not None):  # then --images can only mean the verdict's
        images = min(images, config.PRESETS[request.preset].pictures)
    return images + choosing(variants) if images else 0
