"""What the user asks for, checked before any work is done."""

from xaicore.config.cache import cache_folder
from xaicore.config.durations import describe_duration, parse_duration
from xaicore.config.model_options import ModelOptions
from xaicore.config.presets import (
    ALL,
    PRESETS,
    Settings,
    check_method,
    check_metric,
    names_function,
    resolve,
    variants,
)
from xaicore.config.study import Study
