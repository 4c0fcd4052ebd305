# Thousands of devices on one topic, each judged against its own normal.
name: pump-watch            # the group, and the prefix of pump-watch.alerts and the other topics
kafka:
  bootstrap.servers: localhost:9092
input:
  topic: pumps
  key: device               # a model per device; fastest if that is also the message key
  time: ts                  # the event time; by default an evident field, or Kafka's timestamp
  ignore: [firmware]        # a number, but no measurement
detector:
  alert_rate: 0.0001        # the share of normal records that may be flagged
  timezone: Europe/Paris    # the clock that daily and weekly cycles follow; UTC by default
  rules:
    temp_c: {direction: up, min_change: 2}   # cooling, and rises under 2 degrees, are no news
    litres_total: {counter: true}            # judge its rate, and survive resets
state:
  max_memory: 2GiB          # for the whole job; past it, idle devices lose their models
worker:
  start: latest             # a new job raises no alerts about the past,
  warm_up: 6h               # but learns from this much of it
