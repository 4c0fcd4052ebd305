import numpy as np
import pytest

from tests.backtest.conftest import streamdet  # noqa: F401
from tests.kafka.conftest import job  # noqa: F401


class Plant:
    """Two operating modes, in fields of very different units."""

    names = ("temp", "flow", "volts", "load")
    fault = np.array([0, 0, 0.15, 0])

    def rows(self, count, seed):
        random = np.random.default_rng(seed)
        modes = random.integers(0, 2, count)
        values = random.normal(size=(count, 4)) + 8 * modes[:, None] * [1, -1, 0, 0]
        return values * [2, 50, 0.01, 1] + [60, 1e6, 12, 0], modes

    def write(self, path, values, **more):
        columns = [*values.T.tolist(), *more.values()]
        lines = [[*self.names, *more], *zip(*columns, strict=True)]
        path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
        return path


@pytest.fixture(scope="session")
def plant():
    return Plant()
