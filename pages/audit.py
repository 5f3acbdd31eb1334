"""Whether a model is fit to ship, and what it relies on."""

from functools import partial

import streamlit as st

from xaicore.content import spreadsheet
from xaicore.findings import audit, checks, first_page, repair
from xaicore.records.audits import OUTCOMES
from xaicore.ui.audit import box, classes
from xaicore.ui.page import downloads, frame, offers, render, sharing, state
from xaicore.verdict import coverage
from xaicore.verdict.audits import model_groups
from xaicore.words import paragraph

with frame.page("audit") as results:
    groups = model_groups(results)
    if not groups:
        offers.audit(results)
    else:
        models = {model.classifier.id: model for group in groups for model in group}
        most_doubtful = min(groups[0], key=lambda model: OUTCOMES.index(model.outcome)).classifier.id
        model = models[state.chosen("model", list(models), most_doubtful)]
        group = next(group for group in groups if model in group)
        downloads.about(model.classifier)

        if len(group) > 1:
            render.static(first_page.choice(group))
        render.static(*first_page.blocks(results, model))
        if results.holds_pairs(model.classifier.id):
            downloads.button(
                "Every leaked or copied image (CSV)",
                "leaks.csv",
                lambda: spreadsheet.render(checks.pairs(results, [model])),
                kind="secondary",
            )
        if model.carriers:
            downloads.button(
                "Every image that carries a suspect cue (CSV)",
                "cue-images.csv",
                lambda: spreadsheet.render(audit.images_with_cues([model])),
                kind="secondary",
            )
        if len(models) > 1:
            state.select(
                "Classifier",
                "model",
                list(models),
                default=most_doubtful,
                words=lambda key: audit.title(models[key]),
                resets=("box",),
                width=480,
            )
        render.static(*first_page.further_concerns(results, model))
        render.show(*repair.in_full(results, model))

        if len(group) > 1:
            st.subheader("The models side by side", anchor=False)
            render.static(*audit.comparison(results, group))

        st.subheader("Every class", anchor=False)
        render.table(audit.classes(model, partial(classes.link, model)))

        render.show(*checks.mistakes(results, model), *checks.data(model))

        if model.classes:
            st.subheader("Its cues", anchor="cues")
            frame.say(paragraph(audit.INTRODUCTION, *coverage.method(model)))
            label = classes.pick(model)
            classes.show(results, model, label)

            st.subheader("Test a suspicion of your own", anchor=False)
            box.show(results, model.classifier, label)

        st.subheader("Pass it on", anchor=False)
        sharing.for_audits(results, group)
