"""The dataclasses that a results file stores."""

from xaicore.records.audits import ClassAudit, CueResult, Rate
from xaicore.records.classifiers import NO_HEAD, Classifier, Head
from xaicore.records.results import (
    Attribution,
    Cell,
    Composite,
    CompositeMap,
    LimeFit,
    LimeRun,
    MapRow,
    ResultRows,
    Score,
    ScoreRow,
    StoredStudy,
)
