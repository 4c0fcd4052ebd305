import json
import logging

import pytest

from streamdet.config.job import Settings
from streamdet.service.logs import client_logger, start_logging


@pytest.fixture
def start(monkeypatch):
    for logger in map(logging.getLogger, ("streamdet", "py.warnings")):
        for name in ("handlers", "propagate", "level"):
            monkeypatch.setattr(logger, name, getattr(logger, name))
    yield lambda **log: start_logging(Settings(kafka={"sasl.password": "hunter2"}, log=log))
    logging.captureWarnings(False)


def test_json_lines_hide_secrets(start, capsys):
    start()
    logging.getLogger("streamdet.x").warning("%s at https://me:pw@host/\n", "hunter2")
    line = json.loads(capsys.readouterr().err)
    assert (line["level"], line["message"]) == ("warning", "[hidden] at https://[hidden]@host/\n")


def test_text_cannot_drive_the_terminal(start, capsys):
    start(format="text")
    logging.getLogger("streamdet.x").info("field \x1b[2J\nnext")
    assert capsys.readouterr().err.endswith(" info    field \\x1b[2J\\nnext\n")


def test_the_clients_repeats_are_dropped(start, capsys):
    start()
    for facility in ["REPEATED"] * 100 + ["CONFWARN", "ANOTHER"]:
        client_logger().error("%s [%s] %s", facility, "client", "text")
    assert len(capsys.readouterr().err.splitlines()) == 2
