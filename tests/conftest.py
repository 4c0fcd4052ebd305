import logging
import os
from pathlib import Path

import pytest

from tools.broker import Broker, missing_tools


@pytest.fixture(scope="session")
def java():
    """Skips without Java and Maven, except in CI, where a skip would hide the Kafka tests."""
    if reason := missing_tools():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def broker(java):
    """Real Apache Kafka, shared by all tests: take fresh topics from `broker.create_topic()`."""
    with Broker() as running:
        yield running


@pytest.fixture(scope="session")
def data_folder():
    if not (folder := os.environ.get("STREAMDET_DATA")) or not Path(folder).is_dir():
        pytest.skip("STREAMDET_DATA does not name the folder of public data")
    return Path(folder)


@pytest.fixture(autouse=True)
def _log_handlers():
    """A command that a test calls binds the log to that test's captured stream."""
    yield
    for name in ("streamdet", "py.warnings"):
        logging.getLogger(name).handlers.clear()
