"""One image under every method."""

import streamlit as st

from xaicore import catalog
from xaicore.errors import UserError
from xaicore.store import previews
from xaicore.ui.content import charts, composites, featured, gallery, markup
from xaicore.ui.page import downloads, extremes, frame, state, widgets

with frame.page("gallery", "One image, and what each method claims the classifier looked at.") as results:
    studies = widgets.scored_studies(results, mapped=True)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        with_pictures = next((study for study in studies if previews.available(study.classifier.dataset)), None)
        study = widgets.pick_study(studies, with_pictures, resets=("seed", "bands", "cue"))
        classifier, pictured = study.classifier, results.pictured(study.id)
        hosts = results.composites_shown(study)
        if not pictured and not hosts:
            raise UserError(
                "This study holds no heatmaps, as when it was shared without its images. Its scores are on Rankings."
            )
        analysis = frame.analysis(results, study, None)
        on_pasted = any(entry.on_composite for name, entry in catalog.METRICS.items() if name == state.get("metric"))
        order = extremes.ordered(analysis, hosts if on_pasted else pictured)
        labels = {name: name + " (the model is wrong)" * (true != said) for name, (true, said) in pictured.items()}
        labels |= {name: name for name in hosts if name not in labels}
        cues = (
            {f"{each.label}-{cue.name}": cue for each in results.audits(classifier.id) for cue in each.cues}
            if state.get("cue")
            else {}
        )
        carriers = (
            [name for name in cues[state.get("cue")].images if name in labels] if state.get("cue") in cues else []
        )
        # The image stays when the model changes, so that two models can be compared on it.
        first = next(
            (name for name in (*order, *carriers, st.session_state.get("gallery image")) if name in labels), None
        )
        image = st.session_state["gallery image"] = state.select(
            "Image", "image", list(labels), first, labels.__getitem__, width=340
        )
        opacity = (
            state.slider("Strength of the heatmap", "opacity", range(0, 101, 10), 60, format="%d%%", width=200) / 100
        )
        names, bands = classifier.preprocessor.display.names, list(classifier.preprocessor.display.shown)
        if classifier.preprocessor.framing.sensor and len(names) > 1:
            hint = "One band is shown in grey, and three as red, green and blue."
            bands = state.several(
                "Bands to show",
                "bands",
                range(len(names)),
                bands,
                names.__getitem__,
                max_selections=3,
                help=hint,
                width=460,
            )
        shown = gallery.exhibit(results, study, image, bands)
        seed = min(shown.seeds, default=0)
        if len(shown.seeds) > 1:
            seed = state.select("Training run", "seed", shown.seeds, words=lambda seed: str(seed + 1), width=120)
        hint = "The two tests blur every map alike, as an eye does, so that speckle neither helps nor hurts."
        smooth = state.toggle("Smooth the maps", "smooth", True, help=hint)

    widgets.note_unknown_study(study)
    downloads.about(classifier, Study=study.name, Image=image)
    if shown.picture is None:
        widgets.offer_images(classifier)
        if with_pictures and with_pictures.classifier.dataset != classifier.dataset:
            other = {"study": with_pictures.address, "image": None, "seed": None, "bands": None}
            st.button("Show a study whose pictures are here", on_click=state.put, kwargs=other)
    with st.container():
        if carriers:
            frame.say(f"Images with this cue: {cues[state.get('cue')].name}. Click one to open it below.")
            here = {"study": study.address, "cue": state.get("cue")}
            st.html(gallery.tiles(results, study, carriers, lambda name: state.link("gallery", **here, image=name)))
    if analysis.scores.images:
        extremes.show(results, analysis, order, bands, opacity)
    widgets.pick_featured(analysis.scores.methods)
    hidden = set(analysis.scores.methods) - set(widgets.featured().colours(featured.best_first(analysis)))
    untouched, tested = (st.container(), st.container())[:: -1 if on_pasted else 1]
    with untouched:
        if shown.seeds:
            st.html(
                markup.paragraph(shown.answer(seed) + " Every heatmap explains the model's answer, right or wrong.")
            )
            st.html(markup.figures(shown.context() + shown.heatmaps(seed, opacity, smooth, hidden), "large"))
            st.html(markup.legend())
    with tested:
        if both := composites.exhibit(results, study, image, bands):
            st.subheader("The same image with two known causes", anchor=False)
            frame.say(
                "Each piece is from an image of another class, and the model confirmed that it causes that class. "
                "Asked about it, a good map is reddest inside the outline."
                + " With only two classes, the image is first blurred until the model is undecided."
                * both.pasted.contrast
            )
            methods = [name for name in both.methods if name not in hidden]
            for piece in (0, 1):
                st.html(markup.figures(both.row(piece, methods, opacity, smooth), "row"))

    if (scores := gallery.scores(results, shown, seed)).rows:
        st.subheader("Scores on this image", anchor=False)
        widgets.table(scores)

    shares = {name: row.bands for name, row in shown.of_seed(seed).items() if row.bands is not None}
    if classifier.preprocessor.framing.sensor and len(names) > 1 and shares:
        st.subheader("Which bands mattered", anchor=False)
        lean = (
            " The classifier reuses its weights for red, green and blue across the bands, so Saliency's shares repeat."
        )
        widgets.chart(
            charts.bands(shares, names),
            "band-shares",
            "Which bands mattered",
            f"For this image. The other methods treat all bands together.{lean * classifier.trained}",
        )
    if kept := results.meta("maps"):
        frame.say(kept, "note")
