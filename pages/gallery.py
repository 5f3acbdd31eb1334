"""One image under every method."""

import streamlit as st

from xaicore import drawing
from xaicore.findings import composites, gallery
from xaicore.findings.heatmaps import MapStyle
from xaicore.store import previews
from xaicore.ui.gallery import best_and_worst, choices
from xaicore.ui.page import downloads, frame, offers, render, state, studies

SMOOTHING = "The two tests blur every map alike, as an eye does, so that speckle neither helps nor hurts."

with frame.page("gallery", "One image, and what each method claims the classifier looked at.") as results:
    mapped_studies = studies.scored(results, mapped=True)
    with_pictures = next((study for study in mapped_studies if previews.available(study.classifier.dataset)), None)

    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        study = studies.pick(mapped_studies, with_pictures, resets=("seed", "bands", "cue"))
        classifier = study.classifier
        images = choices.images(results, study)
        analysis = frame.analysis(results, study)
        order = best_and_worst.best_first(results, analysis)
        cue = choices.linked_cue(results, classifier)
        carriers = [name for name in cue.images if name in images] if cue else []

        name = choices.pick_image(images, preferred=[*order, *carriers])
        opacity = state.share("Strength of the heatmap", "opacity", default=drawing.OPACITY, width=200)
        bands = choices.pick_bands(classifier)
        style = MapStyle(bands=bands, opacity=opacity, smooth=state.is_on("smooth", default=True))
        image = gallery.load(results, study, name, style)
        seed = choices.pick_seed(image.seeds)
        state.toggle("Smooth the maps", "smooth", default=True, help=SMOOTHING)

    studies.note_if_unknown(study)
    downloads.about(classifier, Study=study.name, Image=name)
    if image.picture is None:
        offers.images(classifier)
        if with_pictures and with_pictures.classifier.dataset != classifier.dataset:
            other = {"study": with_pictures.address, "image": None, "seed": None, "bands": None}
            st.button("Show a study whose pictures are here", on_click=state.put, kwargs=other)

    with st.container():
        if cue and carriers:
            frame.say(f"Images with this cue: {cue.name}. Click one to open it below.")
            here = {"study": study.address, "cue": state.get("cue")}
            render.show(gallery.tiles(results, study, carriers, lambda name: state.link("gallery", **here, image=name)))
    if analysis.scores.images:
        best_and_worst.show(results, analysis, order, style)

    studies.pick_featured(analysis.scores.methods)
    hidden = studies.featured().left_out(analysis.best_first)
    composite = composites.load(results, study, name, style)
    of_image = gallery.under_every_method(image, seed, hidden) if image.seeds else []
    of_composite = [composites.under_every_method(composite, hidden)] if composite else []
    if best_and_worst.is_about_composites():
        render.show(*of_composite, *of_image)
    else:
        render.show(*of_image, *of_composite)

    render.show(*gallery.scores(results, image, seed), *gallery.band_shares(image, seed))
    which_maps_are_kept = results.meta("maps")
    if which_maps_are_kept:
        frame.say(which_maps_are_kept, "note")
