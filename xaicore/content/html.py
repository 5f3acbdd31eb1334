"""Blocks as HTML, for pages, notebooks and saved files. Every text is escaped, so a class or file name stays text."""

import base64
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import assert_never

from jinja2 import Environment, Template
from markupsafe import Markup

from xaicore import drawing
from xaicore.content.blocks import Block, Chart, Columns, Commands, Controls, Document, Finding, Section, Text
from xaicore.content.pictures import Beside, Figure, Figures, FromImages, Legend, Strip
from xaicore.content.tables import Badge, Entry, Link, Table

_DARKEST_SHADE = 0.38
"""The opacity of the blue behind the best entry. Text on it still reads in both themes."""
_COLUMN_REMS = 19
"""Columns stand below each other where one of width 1 would get less room than this."""


@cache
def _file(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def style() -> Markup:
    return Markup("<style>{}</style>").format(Markup(_file("style.css")))


def _joined(parts: Iterable[Markup]) -> Markup:
    return Markup().join(parts)


def render(blocks: Iterable[Block], with_images: bool = True) -> Markup:
    return _joined(_block(block, with_images) for block in blocks)


@cache
def _template() -> Template:
    return Environment(autoescape=True).from_string(_file("document.html"))


def document(content: Document, with_images: bool = True) -> str:
    """Return a file that opens offline, runs no script and loads nothing."""
    return _template().render(
        shows_files=content.shows_files,
        title=content.title,
        style=style(),
        opening=render(content.opening, with_images),
        chapters=[render(chapter, with_images) for chapter in content.chapters],
        closing=render(content.closing, with_images),
    )


def _block(block: Block, with_images: bool) -> Markup:
    match block:
        case FromImages() if block.may_leave(with_images):
            return render(block.make(), with_images=True)
        case FromImages():
            return render(block.instead(), with_images=False)
        case Figures() | Beside() | Strip() if not with_images:
            return Markup()  # nothing says whose images these are
        case Figures():
            return _figures(block)
        case Beside():
            return _beside(block)
        case Strip():
            return _strip(block)
        case Legend():
            return _legend()
        case Finding():
            evidence = render(block.evidence, with_images)
            return summary(block) + evidence + further_sentences(block) + render(block.details, with_images)
        case Text():
            return _text(block)
        case Commands():
            return _text(Text(block.introduction)) + Markup("<pre>{}</pre>").format("\n".join(block.lines))
        case Table():
            return _table(block, with_images)
        case Chart():
            return _chart(block)
        case Section():
            return _heading(block) + render(block.blocks, with_images)
        case Columns():
            return _columns(block, with_images)
        case Controls():
            return Markup()
        case _:
            assert_never(block)


def summary(finding: Finding) -> Markup:
    """Return the box that a finding opens with. It holds every sentence, unless evidence follows the first."""
    if finding.tone == "list":
        frame = Markup('<section class="xb-scorecard"><h4>{}</h4>{}</section>')
        return frame.format(finding.headline, _points(finding.sentences))
    classes = {
        "advice": "xb-verdict",
        "caution": "xb-verdict xb-caution",
        "alarm": "xb-verdict xb-alarm",
        "aside": "xb-scorecard",
    }[finding.tone]
    if not finding.sentences:
        return Markup('<p class="{}">{}</p>').format(classes, finding.headline)
    return Markup('<section class="{classes}"><{tag}>{headline}</{tag}><p>{first}</p>{rest}</section>').format(
        classes=classes,
        tag="h4" if finding.tone == "aside" else "h2",
        headline=finding.headline,
        first=finding.sentences[0],
        rest="" if finding.evidence else _points(finding.sentences[1:]),
    )


def further_sentences(finding: Finding) -> Markup:
    """Return the sentences that the summary leaves for after the evidence."""
    return _points(finding.sentences[1:]) if finding.evidence else Markup()


def _points(sentences: Sequence[str]) -> Markup:
    if not sentences:
        return Markup()
    items = _joined(Markup("<li>{}</li>").format(sentence) for sentence in sentences)
    return Markup('<ul class="xb-points">{}</ul>').format(items)


def _link(link: Link) -> Markup:
    return Markup('<a href="{}">{}</a>').format(link.address, link.text)


def _text(text: Text) -> Markup:
    words = Markup.escape(text.text)
    if text.link:
        words = words.replace(text.link.text, _link(text.link), 1)
    role = Markup(' role="alert"') if text.kind == "error" else ""
    return Markup('<p class="xb-{}"{}>{}</p>').format(text.kind, role, words)


def _note(text: str) -> Markup:
    return _text(Text(text, "note"))


def _small(text: str) -> Markup:
    return Markup("<small>{}</small>").format(text) if text else Markup()


def _heading(section: Section) -> Markup:
    anchor = Markup(' id="{}"').format(section.anchor) if section.anchor else ""
    return Markup("<h{0}{1}>{2}</h{0}>").format(section.level, anchor, section.title)


def _columns(columns: Columns, with_images: bool) -> Markup:
    parts = []
    for blocks, width in zip(columns.columns, columns.widths, strict=True):
        content = render(blocks, with_images)
        if content:
            parts.append(
                Markup('<div style="flex:{:g} 1 {:g}rem">{}</div>').format(width, width * _COLUMN_REMS, content)
            )
    return Markup('<div class="xb-columns">{}</div>').format(_joined(parts))


def _chart(chart: Chart) -> Markup:
    from xaicore.content import charts  # Altair is slow to import, and most files have no chart

    # As an image, an SVG can run no script and load nothing.
    encoded = base64.b64encode(charts.svg(chart.draw()).encode()).decode()
    image = Markup('<img class="xb-chart" alt="Chart: {}" src="data:image/svg+xml;base64,{}">')
    return image.format(chart.title, encoded) + _note(chart.note)


def _swatch(colour: str) -> Markup:
    return Markup('<i class="xb-swatch" style="background:{}"></i>').format(colour) if colour else Markup()


def _badge(badge: Badge) -> Markup:
    return Markup('<span class="xb-{}">{}</span>').format("suspect" if badge.alarm else "plain", badge.text)


def _entry(tag: str, entry: Entry, with_images: bool, label: str = "") -> Markup:
    content = _link(Link(entry.text, entry.link)) if entry.link else Markup.escape(entry.text)
    if entry.alarm:
        content = _badge(Badge(content, alarm=True))
    if entry.badge:
        content += " " + _badge(entry.badge)
    if entry.pictures:
        content += _block(entry.pictures, with_images)
    content += _small(entry.note)
    content += _small(Markup(" · ").join(map(_link, entry.further_links)))

    attributes = Markup()
    if entry.shade:
        attributes += Markup(' style="background:rgba(0,114,178,{:.2f})"').format(_DARKEST_SHADE * entry.shade)
    if label:
        attributes += Markup(' data-label="{}"').format(label.rstrip("?"))
    return Markup("<{0}{1}>{2}{3}</{0}>").format(tag, attributes, _swatch(entry.colour), content)


def _table(table: Table, with_images: bool) -> Markup:
    # On a phone a table of prose has no header, so each entry repeats its heading if there is a choice of them.
    repeats_headings = table.prose and len(table.header) > 2
    labels = [heading.text if repeats_headings else "" for heading in table.header[1:]]
    rows = []
    for first, *others in table.rows:
        entries = [_entry("td", entry, with_images, label) for entry, label in zip(others, labels, strict=True)]
        rows.append(Markup("<tr>{}{}</tr>").format(_entry("th", first, with_images), _joined(entries)))
    frame = Markup(
        '<div class="xb-scroll" tabindex="0"><table class="{classes}" data-name="{name}">'
        "<thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table></div>"
    ).format(
        classes="xb-table xb-prose" if table.prose else "xb-table",
        name=table.name,
        header=_joined(_entry("th", heading, with_images) for heading in table.header),
        rows=_joined(rows),
    )
    return frame + _note(table.caption)


def _breakable(caption: str) -> Markup:
    """Let a name such as glioma_tumor break at its underscore, and not in the middle of a word."""
    return Markup("_<wbr>").join(caption.split("_"))


def _figure(figure: Figure) -> Markup:
    if figure.file:
        image = Markup('<img src="{}" alt="{}" loading="lazy">').format(figure.file, figure.title)
    elif figure.pixels is None:
        image = Markup('<div class="xb-empty"></div>')
    else:
        image = Markup('<img src="{}" alt="{}">').format(drawing.data_url(figure.pixels), figure.title)
    if figure.link:
        image = _link(Link(image, figure.link))
    title = Markup("<b>{}{}</b>").format(_swatch(figure.colour), _breakable(figure.title))
    return Markup("<figure>{}<figcaption>{}{}</figcaption></figure>").format(
        image, title, _joined(_small(_breakable(line)) for line in figure.lines)
    )


def _figures(figures: Figures) -> Markup:
    return Markup('<div class="xb-figures xb-{}">{}</div>').format(figures.grid, _joined(map(_figure, figures.figures)))


def _beside(beside: Beside) -> Markup:
    sets = (Markup("<div><b>{}</b>{}</div>").format(name, _figures(figures)) for name, figures in beside.named)
    return Markup('<div class="xb-beside">{}</div>').format(_joined(sets))


def _strip(strip: Strip) -> Markup:
    images = (
        Markup('<img src="{}" alt="{}">').format(drawing.data_url(crop), strip.description) for crop in strip.crops
    )
    return Markup('<div class="xb-strip">{}</div>').format(_joined(images))


def _legend() -> Markup:
    colours = ",".join(f"rgb{colour}" for colour in (drawing.AGAINST, drawing.NEUTRAL, drawing.FOR))
    return Markup(
        '<p class="xb-legend">speaks against<i style="background:linear-gradient(90deg,{})"></i>speaks for the answer '
        "<small>Pale is zero. Each map has its own scale.</small></p>"
    ).format(colours)
