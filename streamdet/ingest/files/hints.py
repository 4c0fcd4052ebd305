"""Points out what the user probably forgot to say about the input."""

from streamdet.ingest.choice import Choice
from streamdet.ingest.refusals import listed

LABEL_NAMES = {
    "label",
    "labels",
    "class",
    "target",
    "anomaly",
    "is_anomaly",
    "outlier",
    "is_outlier",
}


def hints(choice: Choice, *, is_file: bool) -> list[str]:
    found = []
    stamps = [name for name, why in choice.left_out.items() if why == "a timestamp"]
    if is_file and stamps and not choice.time:
        found.append(
            f"Records are only counted; pass --time {listed(stamps[:1])} to use their times."
        )
    if labels := [name for name in choice.numeric if name.casefold() in LABEL_NAMES]:
        found.append(
            f"{listed(labels[:1])} is being scored; if it holds labels, name it in --label."
        )
    return found
