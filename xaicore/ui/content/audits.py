"""An audit's pictures and tables, for its page and the report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from markupsafe import Markup

from xaicore import catalog, drawing
from xaicore.records import ClassAudit, CueResult, Rate
from xaicore.store.reader import Results
from xaicore.ui.content import markup
from xaicore.ui.content.markup import Entry, Table
from xaicore.verdict import reliance
from xaicore.verdict.reliance import Audit, Found, share
from xaicore.verdict.words import joined, plural

HOW = (
    "We looked for what the images of each class have in common where the model looks. Then we pasted it on other "
    "images, and covered it in its own, to see what the model does."
)


def ranged(rate: Rate) -> Entry:
    return Entry(share(rate.share), f"{rate.low * 100:.0f} to {rate.high:.0%}, of {rate.images}" if rate.images else "")


def tests(cue: CueResult, classes: Sequence[str]) -> Markup:
    """Other images before and after pasting, and one of the class before and after covering."""
    pictures, parts = cue.pictures.get("tests", ()), []
    for at, (picture, (said, chance)) in enumerate(zip(pictures, cue.answers, strict=False)):
        own = at >= len(pictures) - 2 and bool(cue.found_with.images)
        title = (("Another class", "With it pasted on"), ("Its own class", "With it covered"))[own][at % 2]
        parts.append(markup.figure(picture, title, [f"Model: {classes[said]} ({chance:.0%})"]))
    return markup.figures(parts, "trial") if parts else Markup()


def strip(cue: CueResult) -> Markup:
    crops = (
        Markup('<img src="{}" alt="{}">').format(drawing.data_url(crop), cue.name)
        for crop in cue.pictures.get("crops", ())
    )
    return Markup('<div class="xb-strip">{}</div>').format(Markup().join(crops))


def figures_of(
    cues: Sequence[CueResult], name: str, links: Callable[[CueResult], Sequence[tuple[str, str]]] = lambda cue: ()
) -> Table:
    def first(cue: CueResult) -> Markup:
        judged = (
            "Suspect" if cue.suspect else "Moves the answer, and looks natural" if cue.moves else "Does not stand out"
        )
        anchors = Markup(" · ").join(Markup('<a href="{1}">{0}</a>').format(*link) for link in links(cue))
        title = cue.name[:1].upper() + cue.name[1:]
        return Markup('{} <span class="xb-{}">{}</span>{}<small>{}</small>').format(
            title, "suspect" if cue.suspect else "plain", judged, strip(cue), anchors
        )

    header = [
        "Cue",
        Entry("Carried by", "of the class's images"),
        Entry("Pasted, it turns", "of other images into this class"),
        Entry("Controls turn", "the strongest other regions"),
        Entry("Found with it", "of images that carry it"),
        Entry("Found without", "when it is covered"),
        Entry("Without controls", "when those are covered"),
    ]
    rows = [
        [
            Entry(first(cue)),
            share(cue.images_with),
            *map(ranged, (cue.flips, cue.control_flips, cue.found_with, cue.found_without, cue.control_found)),
        ]
        for cue in cues
    ]
    caption = (
        "A cue is suspect when it turns far more images than the controls do, and looks like an artefact. Each range "
        "allows for the number of cues tried. Covering is the mean of two fills."
    )
    plain = [
        [
            cue.name,
            cue.suspect,
            cue.images_with,
            *(r.share for r in (cue.flips, cue.control_flips, cue.found_with, cue.found_without)),
        ]
        for cue in cues
    ]
    columns = ["Cue", "Suspect", "Carried by", "Turns", "Controls turn", "Found with it", "Found without"]
    return Table(name, caption, header, rows, pd.DataFrame(plain, columns=columns), prose=True)


@dataclass(frozen=True, eq=False)
class AuditView:
    results: Results
    audit: Audit
    images: bool = True

    def of_class(self, label: int) -> ClassAudit:
        found = self.results.audits(self.audit.classifier.id, [label]) if self.images else self.audit.classes
        return next(each for each in found if each.label == label)

    def with_pictures(self, found: Found) -> CueResult:
        return next(cue for cue in self.of_class(found.label).cues if cue.name == found.cue.name)

    def opening(self) -> Markup:
        headline, sentences = reliance.tell(self.audit)
        if not self.audit.suspects:
            return markup.verdict(headline, sentences)
        cue = self.with_pictures(self.audit.suspects[0])
        shown = tests(cue, self.audit.classifier.classes)
        seen = (
            markup.paragraph("The cue, as it was found in images of that class:", "note") + strip(cue)
            if cue.pictures
            else ""
        )
        return markup.verdict(headline, sentences[:1], alarm=True) + shown + seen + markup.points(sentences[1:])

    def classes(self, link: Callable[[int], str] = lambda label: "", most: int = 200) -> Table:
        names, rows = self.audit.classifier.classes, []
        for each in self.audit.doubtful_first[:most]:
            suspects = [cue.name for cue in each.cues if cue.suspect]
            rows.append(
                [
                    Entry(names[each.label], link=link(each.label)),
                    Entry(share(each.accuracy), f"of {plural(each.tested, 'image')}"),
                    ", ".join(f"{names[other]} ({part:.0%})" for other, part in each.confusions) or "Nothing",
                    Entry(f"Suspect: {joined(suspects)}" if suspects else "Nothing suspect", alarm=bool(suspects)),
                ]
            )
        left = len(self.audit.classes) - most
        caption = "The most doubtful come first." + f" {left:,} more are in the results file." * (left > 0)
        return Table("audit-classes", caption, ["Class", "Found", "Most often taken for", "Cues"], rows, prose=True)

    def heatmap(self, each: ClassAudit) -> Markup:
        if each.heatmap is None:
            return Markup()
        drawn = drawing.heatmap(np.asarray(each.heatmap, float))
        return markup.figures(
            [markup.figure(drawn, "Mean heatmap", [f"By {catalog.label(each.method)}. Red speaks for the class."])]
        )

    def bands(self, each: ClassAudit) -> Table | None:
        if not each.bands:
            return None
        *blanked, whole = each.bands
        order = np.argsort(blanked, kind="stable")[:6].tolist()
        rows = [
            [
                self.audit.classifier.preprocessor.display.names[band],
                Entry(share(blanked[band]), shade=max(0, whole - blanked[band])),
            ]
            for band in order
        ]
        return Table(
            "audit-bands",
            f"With every band, it finds {share(whole)} of these images. The bands that it misses most come first.",
            ["Band blanked", "Still found"],
            rows,
        )


def comparison(views: Sequence[AuditView]) -> Markup:
    """Which model to ship, with the same images under each."""
    group = [view.audit for view in views]
    headline, sentences = reliance.compare(group)
    told = markup.verdict(headline, sentences, alarm=any(audit.suspects for audit in group))
    if not (pair := reliance.contested(group)):
        return told
    cues, classes = [view.with_pictures(pair[1]) for view in views], group[0].classifier.classes
    columns = []
    for view, cue in zip(views, cues, strict=True):
        maps = [markup.figure(drawn, f"Why {classes[pair[1].label]}?") for drawn in cue.pictures.get("maps", ())]
        columns.append(
            Markup("<div><b>{}</b>{}</div>").format(view.audit.name, markup.figures(maps, "small"))
            if maps
            else Markup()
        )
    header = [
        "Class",
        *(Entry(words, audit.name) for audit in group for words in ("As they are", "All with it", "None with it")),
    ]
    rows = [
        [
            Entry(classes[same[0][0]], plural(same[0][1], "image")),
            *(Entry(share(part), shade=part) for row in same for part in row[2:]),
        ]
        for same in zip(*(cue.by_class for cue in cues), strict=True)
    ]
    caption = (
        f"The share of each class that is found, on the same images, by whether they carry the {pair[1].cue.name}. "
        "A sound model scores alike in its three columns."
    )
    legend = markup.legend() if any(columns) else ""
    return (
        told
        + Markup('<div class="xb-beside">{}</div>').format(Markup().join(columns))
        + legend
        + Table("before-and-after", caption, header, rows).html()
    )
