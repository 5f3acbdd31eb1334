"""The dataclasses that a results file stores."""

from xaicore.records.audits import (
    Carriers,
    ClassAudit,
    CueResult,
    Gap,
    Hidden,
    Level,
    Outcome,
    Rate,
    SecondOpinion,
    ShownBy,
    WithoutObject,
)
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
