kafka:
  bootstrap.servers: kafka:19092
input:
  topic: pumps
  key: pump
worker:
  id: compose
metrics:
  host: 0.0.0.0
