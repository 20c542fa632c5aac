package geminga.junit;

import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.Map;

/** A message that a search has found. A field that it does not have is null. */
public final class FoundMessage {
    private final String line;
    private final Map<String, String> fields;

    FoundMessage(String line, Map<String, String> fields) {
        this.line = line;
        this.fields = fields;
    }

    /** Returns the full name of its topic or partition. */
    public String topic() {
        return Json.text(fields.get("topic"));
    }

    /** Returns its id, such as {@code 12:3:-1}. */
    public String id() {
        return Json.text(fields.get("id"));
    }

    public String key() {
        return Json.text(fields.get("key"));
    }

    public Instant publishTime() {
        String time = Json.text(fields.get("publishTime"));
        return time == null ? null : Instant.parse(time);
    }

    public Map<String, String> properties() {
        Map<String, String> properties = new LinkedHashMap<>(Json.members(fields.getOrDefault("properties", "{}")));
        properties.replaceAll((name, value) -> Json.text(value));
        return properties;
    }

    /** Returns its decoded value: a text as it is, and anything else as JSON with every number exact. */
    public String value() {
        return Json.text(fields.get("value"));
    }

    /** Returns why it has no value. */
    public String problem() {
        return Json.text(fields.get("problem"));
    }

    /** Returns all its fields as a line of JSON, which {@link GemingaControls#importMessages} takes too. */
    @Override
    public String toString() {
        return line;
    }
}
