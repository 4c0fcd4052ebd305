"""The Dockerfile's build stage, run without Docker in an empty folder, and then its entry point."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.deploy.aids import ROOT, dockerfile, output_of

PREFIX = "/opt/streamdet"


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The folder that the image's last stage copies."""
    work, prefix = tmp_path_factory.mktemp("build"), tmp_path_factory.mktemp("image")
    admitted = (ROOT / ".dockerignore").read_text().splitlines()
    for *sources, target in (c.split() for c in dockerfile("COPY") if not c.startswith("--from")):
        for source in sources:
            assert f"!{source}" in admitted
            if (ROOT / source).is_dir():
                skipped = shutil.ignore_patterns("__pycache__")
                shutil.copytree(ROOT / source, work / target, ignore=skipped)
            else:
                shutil.copy(ROOT / source, work / target)
    build = dockerfile("RUN")[0].replace(PREFIX, str(prefix))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    output_of("sh", "-c", build, cwd=work, env=os.environ | {"PATH": path})
    shutil.rmtree(work)
    yield prefix
    shutil.rmtree(prefix)


def run(image, scratch, *arguments):
    """With the image's variables alone."""
    entry = [word.replace(PREFIX, str(image)) for word in json.loads(*dockerfile("ENTRYPOINT"))]
    variables = dict(pair.split("=") for pair in " ".join(dockerfile("ENV")).split())
    assert variables["NUMBA_CACHE_DIR"] in json.loads(*dockerfile("VOLUME"))
    variables |= {
        "PATH": variables["PATH"].replace(PREFIX, str(image)).replace("$PATH", os.defpath),
        "NUMBA_CACHE_DIR": str(scratch / "cache"),
        "HOME": str(scratch),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    return output_of(*entry, *arguments, env=variables, cwd=scratch)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.stat().st_size for path in files}


def test_the_image_runs_without_compiling_or_writing_to_itself(image, tmp_path):
    before = contents(image)
    alerts = run(image, tmp_path, "demo", "--seconds", "2").splitlines()
    assert any(json.loads(alert)["score"] > 1 for alert in alerts)
    assert contents(tmp_path / "cache") == contents(image / "kernels") != {}

    rows = (f"{i % 7},{i % 11},{500 if i == 900 else i % 13}\n" for i in range(1000))
    (tmp_path / "rows.csv").write_text("a,b,c\n" + "".join(rows))
    alerts = run(image, tmp_path, "backtest", "rows.csv", "--report", "report.html").splitlines()
    assert {"row": 900} in [json.loads(alert)["source"] for alert in alerts]
    assert (tmp_path / "report.html").exists()
    assert contents(image) == before
