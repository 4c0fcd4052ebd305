# All that a job needs. The same as: streamdet run -b localhost:9092 -t sensors
kafka:
  bootstrap.servers: localhost:9092
input:
  topic: sensors
