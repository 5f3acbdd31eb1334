"""What a finding is made of, and one renderer for each medium.

The blocks are plain data. ``xaicore.findings`` builds them, and ``html``, ``text``, ``spreadsheet`` and ``sheet``
render them without knowing what they are about.
"""

from xaicore.content.blocks import (
    Block,
    Chart,
    Columns,
    Commands,
    Controls,
    Document,
    Finding,
    Section,
    Text,
    TextKind,
    leaves,
)
from xaicore.content.pictures import Beside, Figure, Figures, FromImages, Legend, Strip
from xaicore.content.tables import Badge, Entry, Link, Stacking, Table, Value
