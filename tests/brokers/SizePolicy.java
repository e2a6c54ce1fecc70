import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses a topic that takes messages past the broker's message.max.bytes, as hosted services do. */
public class SizePolicy implements CreateTopicPolicy {
    private long cap;

    @Override
    public void configure(Map<String, ?> settings) {
        cap = Long.parseLong(settings.get("message.max.bytes").toString());
    }

    @Override
    public void validate(RequestMetadata topic) {
        if (Long.parseLong(topic.configs().getOrDefault("max.message.bytes", "0")) > cap) {
            throw new PolicyViolationException("max.message.bytes must not be over " + cap);
        }
    }

    @Override
    public void close() {}
}
