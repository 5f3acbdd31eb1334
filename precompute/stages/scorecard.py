"""The paper's scorecard: every other metric, for every seed."""

from precompute.pipeline.stage import Planned
from precompute.preparation import examples
from precompute.preparation.studies import OpenStudy
from precompute.stages.cells import CellStage, Plan, image_count, methods_for
from xaicore import catalog, config
from xaicore.records import Cell
from xaicore.stats import ranking
from xaicore.stats.scores import ScoreArray
from xaicore.words import plural


class ScorecardStage(CellStage):
    activity = "Scoring"

    def plan(self, study: OpenStudy) -> Plan:
        subject = study.subject
        examples.name_held_out(subject, self.context.writer)
        methods = methods_for(study)
        metrics = [metric for metric in subject.request.chosen_metrics if metric not in catalog.TESTS]
        images = image_count(study) if metrics else 0
        costly_images = _costly_images(study, images)
        if images:
            study.extend_recipe(methods, metrics, images=images, costly_images=costly_images)
        recipe = study.stored.recipe
        ever_run = [metric for metric in recipe["metrics"] if metric not in catalog.TESTS]
        costly = [metric for metric in ever_run if catalog.metric(metric).costly]
        self.borrow(study, [metric for metric in ever_run if metric not in costly], range(recipe["images"]))
        self.borrow(study, costly, range(recipe["costly_images"]))
        cells = [
            Cell(head.seed, method, metric)
            for method in config.variants(methods, study.stored.settings)
            for head in subject.model.heads
            for metric in metrics
        ]
        plan = Plan(
            study=study, positions=range(images), missing=self.missing(study, cells, range(images), costly_images)
        )
        if self.until_settled:
            alphas = {count: ranking.interim_alpha(count) for count in range(1, images)}
            plan.analyses = [(count, alpha) for count, alpha in alphas.items() if alpha is not None]
        return plan

    def planned(self, study: OpenStudy) -> Planned | None:
        plan = self.plans[study.id]
        if not plan.missing:
            return None
        images = len(plan.positions)
        extent = f"{plural(images, 'image')} ({_costly_images(study, images)} with the costly metrics)"
        seeds = plural(len(study.subject.model.heads), "seed")
        return Planned(f"The scorecard, on {extent}, {seeds}: {plural(plan.cells, 'score')} to compute", plan.seconds)

    def analyse(self, plan: Plan, scores: ScoreArray, images: int, alpha: float) -> None:
        stored = plan.study.stored
        weights = ranking.equal_weights(scores, stored.recipe["metrics"])
        found = ranking.decide(ranking.compare(scores), weights, alpha=alpha)
        if found and found.winner:
            self.context.say(f"{stored.address}: the scorecard is settled after {images} images, for {found.winner}.")
            plan.missing.clear()


def _costly_images(study: OpenStudy, images: int) -> int:
    request = study.subject.request
    choices = (request.costly_images, config.PRESETS[request.preset].costly_images, images)
    return min(images, next(count for count in choices if count is not None))
