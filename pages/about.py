"""Each method and metric in plain words, the comparison with the paper, and provenance."""

import streamlit as st
import tomli_w

from xaicore import catalog
from xaicore.content import Commands
from xaicore.findings import glossary, paper
from xaicore.records import StoredStudy
from xaicore.store.export import shareable_recipe
from xaicore.store.reader import Results
from xaicore.ui.page import frame, render, studies
from xaicore.verdict import commands
from xaicore.words import joined

LEAD = (
    "A classifier is given images that it has never seen, and each method makes heatmaps of its answers. The verdict "
    "comes from two tests, in which we change the image and see what the model does. Beside it stands the scorecard "
    "of a published study, which ranks the methods on six qualities."
)
ADD_MODEL = "xaibench run --data ucmerced eurosat mstar --model {} --images 21 --costly-images 12"


def offer_the_papers_models(results: Results, scored: list[StoredStudy]) -> None:
    present = {study.classifier.model for study in scored}
    absent = [model for model in ("vit", "focalnet") if model not in present]
    if not absent:
        return
    lines = [ADD_MODEL.format(model) for model in absent]
    if frame.is_shipped(results.path):
        lines.insert(0, commands.COPY_SHIPPED)
    introduction = (
        f"The methods were not run on {joined(map(catalog.model_label, absent), 'or')}. Where the pretrained "
        "weights can be downloaded, this adds them to results.duckdb:"
    )
    render.show(Commands(introduction, lines))


def beside_the_paper(results: Results, scored: list[StoredStudy]) -> None:
    st.subheader("Beside the paper", anchor=False)
    frame.say(
        "This benchmark follows a published study of five methods on remote-sensing images (its code is "
        "Advanced-Vision-and-Learning-Lab/XAI_Analysis). That study's accuracy is a fair reference. Faults in "
        "its code affect most of its scores, so its winners are claims to test. Nothing here was tuned toward them."
    )
    st.markdown("**How good the classifiers are**")
    render.table(paper.accuracy(results))
    offer_the_papers_models(results, scored)

    comparable = [
        frame.analysis(results, study, catalog.PAPER_METHODS)
        for study in scored
        if study.classifier.dataset in paper.WINNERS and study.classifier.model == "convnext"
    ]
    uc_merced = [analysis for analysis in comparable if analysis.study.classifier.dataset == "ucmerced"]
    if uc_merced:
        st.markdown("**The scores**")
        render.table(paper.scores(uc_merced[0]))
    if comparable:
        st.markdown("**The winners**")
        render.table(paper.winners(comparable))


with frame.page("about", LEAD) as results:
    scored = results.studies(scored=True)
    st.subheader("The methods", anchor=False)
    in_file = {method for study in scored for method in frame.analysis(results, study).scores.methods}
    render.table(glossary.methods(catalog.in_order({*catalog.METHODS, *in_file})))

    st.subheader("The two tests", anchor=False)
    frame.say("A method's score is the mean of the two. Both read every map slightly blurred, as an eye does.")
    render.table(glossary.metrics(catalog.TESTS, name="tests"))

    st.subheader("The scorecard's qualities", anchor=False)
    frame.say("The first six make the rank. The last three are further measures that stand outside it.")
    render.table(glossary.metrics(catalog.SCORECARD))

    st.subheader("Other words", anchor=False)
    render.table(glossary.words())

    if any(classifier.dataset in paper.WINNERS for classifier in results.classifiers().values()):
        beside_the_paper(results, scored)

    if scored:
        st.subheader("Where these results come from", anchor=False)
        render.table(glossary.provenance(scored))
        frame.say(
            "To repeat a study, save its description as study.toml and run: xaibench run study.toml. "
            "That also fills in any score that the study left out."
        )
        study = studies.pick(scored)
        studies.note_if_unknown(study)
        st.code(tomli_w.dumps(shareable_recipe(study)), "toml", height=300)
