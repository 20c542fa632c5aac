package geminga.junit;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLEncoder;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;

/** Makes the requests of a search, and reads their replies. */
final class Messages {
    private Messages() {}

    /** Takes a topic's name in any of Pulsar's three forms. */
    static String topicPath(String topic) {
        String full = topic.contains("://") ? topic : "persistent://" + (topic.contains("/") ? "" : "public/default/") + topic;
        StringBuilder path = new StringBuilder("/geminga/v1/topics");
        for (String part : full.replaceFirst("://", "/").split("/", 4)) {
            path.append('/').append(URLEncoder.encode(part, UTF_8));
        }
        return path.toString();
    }

    static List<FoundMessage> search(GemingaControls broker, String path, Map<String, ?> parameters) {
        Map<String, Object> all = new LinkedHashMap<>(parameters);
        all.putIfAbsent("committed", true);
        StringJoiner query = new StringJoiner("&");
        all.forEach((name, given) -> {
            for (Object value : given instanceof Collection ? (Collection<?>) given : Collections.singleton(given)) {
                query.add(URLEncoder.encode(name, UTF_8) + "=" + URLEncoder.encode(String.valueOf(value), UTF_8));
            }
        });
        List<FoundMessage> found = new ArrayList<>();
        for (String line : broker.call("GET", path + "/search?" + query).split("\n")) {
            Map<String, String> fields = Json.members(line);
            if (fields.containsKey("error")) {
                throw new GemingaException("GET " + path + "/search: " + Json.text(fields.get("error")));
            }
            if (fields.containsKey("id")) {
                found.add(new FoundMessage(line, fields));
            }
        }
        return found;
    }
}
