"""What a model relies on, and whether it should."""

import shlex

import streamlit as st

from xaicore.ui.audit import box, classes
from xaicore.ui.content import audits, wording
from xaicore.ui.page import downloads, frame, state, widgets
from xaicore.ui.sending import sharing
from xaicore.verdict import advice, reliance

with frame.page("audit", audits.HOW) as results:
    model_groups = reliance.model_groups(results)
    if not model_groups:
        study = next(iter(results.studies(scored=True) + results.studies()), None)
        named = (
            ["--data", *study.recipe["data"], *advice.model_options(study)]
            if study
            else ["--data", "FOLDER", "--model", "…"]
        )
        frame.say(
            "This results file holds no audit yet. Whoever has the images and the model can add one with:", "warning"
        )
        st.code(shlex.join(["xaibench", "audit", *named]), None, wrap_lines=True)
    else:
        every = {audit.classifier.id: (audit, group) for group in model_groups for audit in group}
        words = {key: wording.classifier_name(audit.classifier) for key, (audit, _) in every.items()}
        doubtful = max(model_groups[0], key=lambda audit: bool(audit.suspects)).classifier.id
        audit, group = every[state.chosen("model", list(every), doubtful)]
        view = audits.AuditView(results, audit)
        downloads.about(audit.classifier)
        st.html(view.opening())
        if len(every) > 1:
            state.select("Classifier", "model", list(every), doubtful, words.__getitem__, ("box",), width=480)
        else:
            frame.say(words[doubtful], "note")
        if len(group) > 1:
            st.subheader("Before and after", anchor=False)
            st.html(audits.comparison([audits.AuditView(results, each) for each in group]))
        st.subheader("Every class", anchor=False)
        widgets.table(
            view.classes(lambda label: state.link("audit", model=audit.classifier.id, **{"class": label}) + "#cues")
        )
        st.subheader("Its cues", anchor="cues")
        label = classes.show(view)
        st.subheader("Test a suspicion of your own", anchor=False)
        box.show(results, audit.classifier, label)
        st.subheader("Pass it on", anchor=False)
        sharing.show_for_audits(results, [each.classifier for each in group])
