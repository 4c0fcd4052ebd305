"""A bare transactional relay: passes on every n-th message's offset, and commits at once.

Usage: python -m benchmarks.speed.programs.relay BROKER TOPIC N
"""

import sys

from confluent_kafka import Producer, TopicPartition

from benchmarks.speed.programs.bare import BATCH_MESSAGES, open_consumer


def main(address, topic, every):
    every, alerts = int(every), f"{topic}.alerts"
    consumer = open_consumer(address, topic)
    tuning = {"linger.ms": 0, "retry.backoff.ms": 10}
    producer = Producer({"bootstrap.servers": address, "transactional.id": topic, **tuning})
    producer.init_transactions(30)
    producer.list_topics(alerts, timeout=30)
    while True:
        batch = consumer.consume(1, 0.1) + consumer.consume(BATCH_MESSAGES, 0)
        if chosen := [message.offset() for message in batch if message.offset() % every == 0]:
            producer.begin_transaction()
            for offset in chosen:
                producer.produce(alerts, b'{"source": {"offset": %d}}' % offset)
            position = [TopicPartition(topic, 0, batch[-1].offset() + 1)]
            producer.send_offsets_to_transaction(position, consumer.consumer_group_metadata(), 30)
            producer.commit_transaction(30)


if __name__ == "__main__":
    main(*sys.argv[1:])
