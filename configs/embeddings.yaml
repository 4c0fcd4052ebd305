# Raw vectors from a Java producer, one or many in a message.
kafka:
  bootstrap.servers: localhost:9092
input:
  topic: embeddings
  format: float32
  dimensions: 384
  byte_order: big           # what ByteBuffer writes; NumPy writes little
  time: none                # the models' memory counts records, not seconds
