# SASL/SCRAM over TLS, and Avro through a Schema Registry. docs/security.md lists the ACLs.
# Give the passwords as STREAMDET_KAFKA__SASL_PASSWORD and STREAMDET_INPUT__REGISTRY__PASSWORD,
# or from files, as in the commented lines.
kafka:
  bootstrap.servers: kafka.example.com:9093
  security.protocol: SASL_SSL
  ssl.ca.location: /etc/streamdet/ca.pem
  sasl.mechanism: SCRAM-SHA-512
  sasl.username: streamdet
  # sasl.password: ${file:/run/secrets/kafka-password}
input:
  topic: payments
  format: avro
  registry:
    url: https://registry.example.com
    username: streamdet
    # password: ${file:/run/secrets/registry-password}
output:
  replication_factor: 3
metrics:
  host: 0.0.0.0             # for Prometheus and probes; the default is loopback
  port: 9464
log:
  format: json
