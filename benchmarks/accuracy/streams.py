"""The public streams, as the protocol orders them."""

from dataclasses import dataclass

import numpy as np
import pyarrow.csv

from benchmarks.papers.findings import data_file

ADBENCH = (
    "1_ALOI 2_annthyroid 7_Cardiotocography 11_donors 16_http 22_magic.gamma 23_mammography "
    "25_musk 26_optdigits 27_PageBlocks 32_shuttle 33_skin 34_smtp 41_Waveform 47_yeast"
)


@dataclass(frozen=True)
class Stream:
    name: str
    rows: np.ndarray
    anomalous: np.ndarray
    times: np.ndarray | None = None


def in_file_order(name: str) -> Stream:
    (file,) = (file for file in ADBENCH.split() if file.endswith(f"_{name}"))
    with np.load(data_file(f"adbench/{file}.npz")) as arrays:
        return Stream(name, arrays["X"].astype(float), arrays["y"] == 1)


def shuffled() -> list[Stream]:
    """20,000 rows of each; all of smtp, whose 30 anomalies would otherwise be 6."""
    streams = []
    for file in ADBENCH.split():
        whole = in_file_order(file.partition("_")[2])
        order = np.random.default_rng(0).permutation(len(whole.rows))
        order = order if whole.name == "smtp" else order[:20_000]
        streams.append(Stream(whole.name, whole.rows[order], whole.anomalous[order]))
    return streams


def thinned(name: str, share: float, seed: int) -> Stream:
    """Shuffled, with only so many of its anomalies that they are this share of the rows."""
    whole, random = in_file_order(name), np.random.default_rng(seed)
    normal, anomalous = np.flatnonzero(~whole.anomalous), np.flatnonzero(whole.anomalous)
    kept = random.choice(anomalous, round(len(normal) * share / (1 - share)), replace=False)
    order = random.permutation(np.r_[normal, kept])
    return Stream(name, whole.rows[order], whole.anomalous[order])


def embeddings() -> Stream:
    with np.load(data_file("embeddings/docstrings.npz")) as arrays:
        return Stream("docstrings", arrays["X"].astype(float), arrays["y"] == 1)


def small_group(name: str, rows: np.ndarray) -> np.ndarray:
    """The normal rows of two streams hold separate groups that are no modes: 1% of donors, and 2%
    and 3% of smtp. Nothing tells them from error codes, so they are meant to stay flagged."""
    if name == "donors":
        return rows[:, 6] == rows[:, 6].max()
    if name == "smtp":
        return (rows[:, 2] > 6.4) | (rows[:, 2] < 5.66)
    return np.zeros(len(rows), bool)


def pump_recordings() -> list[Stream]:
    streams = []
    for path in sorted(data_file("skab").glob("*.csv")):
        table = pyarrow.csv.read_csv(path, parse_options=pyarrow.csv.ParseOptions(delimiter=";"))
        sensors = table.drop_columns(["datetime", "anomaly", "changepoint"])
        anomalous, times = table["anomaly"].to_numpy() == 1, table["datetime"].to_numpy()
        streams.append(Stream(path.stem, np.column_stack(sensors.columns), anomalous, times))
    return streams
