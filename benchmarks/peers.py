"""The virtual environments in which peers run, so that their needs never meet streamdet's."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
# Quix Streams pins an older confluent-kafka than streamdet needs.
VERSIONS = {"river": "0.28.0", "krcf": "0.4.0", "scikit-learn": "1.10.0", "quixstreams": "3.28.2"}
# Quix Streams needs rocksdict, which has no build for a later Python.
INTERPRETERS = {"quixstreams": "python3.14"}


def python_with(*peers: str) -> Path:
    """An interpreter that has these peers and NumPy, but not streamdet; made on first use.

    Run it as `python -m benchmarks...` from ROOT, on a module that does not import streamdet.
    """
    pins = sorted(f"{peer}=={VERSIONS[peer]}" for peer in peers)
    base = next((INTERPRETERS[peer] for peer in peers if peer in INTERPRETERS), sys.executable)
    digest = hashlib.sha256(repr((pins, base, sys.version)).encode()).hexdigest()[:8]
    folder = ROOT / ".cache" / f"{'+'.join(sorted(peers))}-{digest}"
    python, ready = folder / "bin" / "python", folder / ".ready"
    folder.parent.mkdir(exist_ok=True)
    with (folder.parent / "peers.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ready.exists():
            print(f"Installing {' and '.join(pins)}, once", file=sys.stderr)
            if not shutil.which(base):
                sys.exit(f"{base} is needed for them, and cannot be found")
            subprocess.run([base, "-m", "venv", "--clear", folder], check=True)
            install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
            if subprocess.run([python, *install, "numpy", *pins], stdout=sys.stderr).returncode:
                sys.exit(f"pip could not install {' and '.join(pins)}; its reason is above")
            ready.touch()
    return python


def scores_from(python: Path, module: str, peer: str, rows: np.ndarray) -> np.ndarray:
    """Runs `module PEER ROWS.npy SCORES.npy` with this interpreter."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "rows.npy"), Path(folder, "scores.npy")
        np.save(source, rows)
        subprocess.run([python, "-m", module, peer, source, target], cwd=ROOT, check=True)
        return np.load(target)
