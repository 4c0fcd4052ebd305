"""Quix Streams from topic to topic, exactly once, with River's HalfSpaceTrees or doing nothing.

Usage: python -m benchmarks.speed.programs.quix river|keyed|nothing BROKER TOPIC MESSAGES
"""

import sys
import tempfile
import uuid
from collections import defaultdict
from itertools import count

from quixstreams import Application

from benchmarks.speed.programs.detectors import river_pipeline


def river_filter():
    """Passes the top 0.1% of scores, as streamdet's default alert rate does."""
    from river import stats

    model, threshold = river_pipeline(), stats.Quantile(0.999)

    def is_outlier(record):
        score = model.score_one(record)
        model.learn_one(record)
        threshold.update(score)
        return score > threshold.get()

    return is_outlier


def keyed_filter():
    """The models stay in memory, which is far quicker than Quix's own state store."""
    filters = defaultdict(river_filter)
    return lambda record: filters[record.pop("device")](record)


FILTERS = {"river": river_filter, "keyed": keyed_filter, "nothing": lambda: lambda _: False}


def main(work, address, topic, messages):
    job, last, numbers = uuid.uuid4().hex, int(messages), count(1)

    def stop_at_last(*_):
        if next(numbers) == last:
            app.stop()

    with tempfile.TemporaryDirectory() as state_folder:
        app = Application(
            address,
            consumer_group=job,
            auto_offset_reset="earliest",
            processing_guarantee="exactly-once",
            on_message_processed=stop_at_last,
            state_dir=state_folder,
        )
        records = app.dataframe(app.topic(topic))
        outliers = records.filter(FILTERS[work]())
        outliers.to_topic(app.topic(f"{job}.alerts"))
        app.run()
    if next(numbers) <= last:
        sys.exit("Quix Streams stopped before the end of the topic")


if __name__ == "__main__":
    main(*sys.argv[1:])
