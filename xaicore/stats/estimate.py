"""One-sided t-tests on the mean of the verdict's tests, for many methods or pairs of methods at once."""

from dataclasses import dataclass

import numpy as np

from xaicore.stats.scores import LEAST_IMAGES, mean_of_known, t_quantile

_LEAST_MARGIN = 1e-9
"""It keeps a rounding error from counting as a lead where the scores do not vary."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """Means over images, with their standard errors and the numbers of images behind them. All have one shape."""

    mean: np.ndarray
    error: np.ndarray
    images: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Estimate":
        """Estimate the mean of the tests' means from test × … × image scores, with NaN for a missing score."""
        # The tests may lack different images, so this is not the mean of one sample that scipy's t-tests take.
        counts = np.isfinite(values).sum(axis=-1)
        test_means = mean_of_known(values, axis=-1)
        images = counts.min(axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            # An image's influence is how far it moves the estimate. Averaging it over the tests before it is squared
            # allows for their correlation.
            influence_by_test = np.nan_to_num((values - test_means[..., None]) / counts[..., None])
            influence = influence_by_test.mean(axis=0)
            variance = (influence**2).sum(axis=-1) * images / (images - 1)
            return cls(mean=test_means.mean(axis=0), error=np.sqrt(variance), images=images)

    def above(self, bound: float, alpha: float) -> np.ndarray:
        """Tell which means are significantly above the bound."""
        return self.mean - self._margin(alpha) > bound

    def below(self, bound: float, alpha: float) -> np.ndarray:
        """Tell which means are significantly below the bound."""
        return self.mean + self._margin(alpha) < bound

    def _margin(self, alpha: float) -> np.ndarray:
        """Return the one-sided margin of error. It is NaN with too few images, so that nothing is significant."""
        degrees = np.maximum(1, self.images - 1)
        margin = t_quantile(1 - alpha, degrees) * self.error + _LEAST_MARGIN
        return np.where(self.images >= LEAST_IMAGES, margin, np.nan)
