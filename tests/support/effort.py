"""How long random tests run. `CTXFS_LONG=20` tries twenty times as many cases."""

import os

from hypothesis import HealthCheck, settings

IS_LONG = bool(os.environ.get("CTXFS_LONG"))
TIMES = int(os.environ.get("CTXFS_LONG") or 1)


def examples(count):
    """Hypothesis settings for a test that is too costly for the usual 100."""
    return settings(max_examples=count * TIMES, suppress_health_check=list(HealthCheck))


def seeds(count):
    """For tests that draw from `random.Random`. To repeat a failure, set CTXFS_LONG as it was and select its id."""
    return range(count * TIMES)
