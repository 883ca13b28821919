import math
import statistics
from typing import NamedTuple

# The 97.5th percentile of Student's t by degrees of freedom. Later ones fit a series to 0.3%.
T_FIRST = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776}


class Interval(NamedTuple):
    """A mean and its 95% confidence interval, which one sample does not have."""

    mean: float
    low: float | None
    high: float | None
    samples: int

    @classmethod
    def of(cls, values):
        mean, freedom = statistics.fmean(values), len(values) - 1
        if freedom == 0:
            return cls(mean, None, None, 1)
        t = T_FIRST.get(freedom, 1.96 + 2.37 / freedom + 3.3 / freedom**2)
        half = t * statistics.stdev(values) / math.sqrt(len(values))
        return cls(mean, mean - half, mean + half, len(values))

    def is_at_most(self, limit):
        """True, False, or None if the interval does not say."""
        if self.low is None or self.low <= limit < self.high:
            return None
        return self.high <= limit

    def text(self, form=".5g"):
        bounds = "" if self.low is None else f" [{self.low:{form}}, {self.high:{form}}]"
        return f"{self.mean:{form}}{bounds}"
