import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Sends the lines "milliseconds,temp,flow,rpm" of standard input to one topic as JSON and to
 * another as big-endian floats. Each compression codec carries a fifth of them, in a transaction
 * that follows an aborted one full of outliers.
 *
 * <p>Arguments: the bootstrap servers, the JSON topic and the float topic.
 */
public class ReadingProducer {
  private static final List<String> CODECS = List.of("none", "gzip", "snappy", "lz4", "zstd");

  public static void main(String[] args) {
    List<String> lines = new BufferedReader(new InputStreamReader(System.in)).lines().toList();
    for (int part = 0; part < CODECS.size(); part++) {
      Map<String, Object> config =
          Map.of(
              "bootstrap.servers", args[0],
              "transactional.id", args[1],
              "compression.type", CODECS.get(part));
      var bytes = new ByteArraySerializer();
      try (var producer = new KafkaProducer<byte[], byte[]>(config, bytes, bytes)) {
        producer.initTransactions();
        producer.beginTransaction();
        for (int count = 0; count < 50; count++) {
          send(producer, args, "1,9e6,9e6,9e6");
        }
        producer.flush(); // unsent records would be dropped, and never reach the log
        producer.abortTransaction();

        producer.beginTransaction();
        int from = part * lines.size() / CODECS.size();
        int to = (part + 1) * lines.size() / CODECS.size();
        lines.subList(from, to).forEach(line -> send(producer, args, line));
        producer.commitTransaction();
      }
    }
  }

  private static void send(KafkaProducer<byte[], byte[]> producer, String[] args, String line) {
    String[] cells = line.split(",");
    long time = Long.parseLong(cells[0]);
    double temp = Double.parseDouble(cells[1]);
    double flow = Double.parseDouble(cells[2]);
    double rpm = Double.parseDouble(cells[3]);
    String json = "{\"temp\":" + temp + ",\"flow\":" + flow + ",\"rpm\":" + rpm + "}";
    ByteBuffer floats = ByteBuffer.allocate(3 * Float.BYTES);
    floats.putFloat((float) temp).putFloat((float) flow).putFloat((float) rpm);
    producer.send(new ProducerRecord<>(args[1], 0, time, null, json.getBytes(StandardCharsets.UTF_8)));
    producer.send(new ProducerRecord<>(args[2], 0, time, null, floats.array()));
  }
}
