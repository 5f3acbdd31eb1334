"""How far two sets of logits may differ by rounding alone."""

import numpy as np

_RELATIVE = 1e-3
"""Of an image's largest logit. Processors, and our faster layers, differ by about a hundredth of this."""
_ABSOLUTE = 1e-4


def allowance(logits: np.ndarray) -> np.ndarray:
    """Return, for each row of logits, the largest difference that counts as rounding."""
    return _ABSOLUTE + _RELATIVE * np.abs(logits).max(axis=-1)


def same_logits(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Say for each row whether the logits agree. Two rows on which the model failed agree."""
    with np.errstate(invalid="ignore"):
        close = np.abs(found - expected).max(axis=-1) <= allowance(expected)
    both_failed = ~np.isfinite(found).all(axis=-1) & ~np.isfinite(expected).all(axis=-1)
    return close | both_failed
