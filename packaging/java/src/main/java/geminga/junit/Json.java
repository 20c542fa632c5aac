package geminga.junit;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Reads the broker's compact JSON and writes flat objects, so that no JSON library is needed. */
final class Json {
    private static final Pattern ESCAPE = Pattern.compile("\\\\(u....|.)");

    private Json() {}

    static String object(Map<String, ?> fields) {
        return fields.entrySet().stream()
                .map(field -> value(field.getKey()) + ":" + value(field.getValue()))
                .collect(Collectors.joining(",", "{", "}"));
    }

    private static String value(Object value) {
        if (value == null || value instanceof Number || value instanceof Boolean) {
            return String.valueOf(value);
        }
        StringBuilder text = new StringBuilder("\"");
        for (char c : value.toString().toCharArray()) {
            text.append(c < ' ' || c == '"' || c == '\\' ? String.format("\\u%04x", (int) c) : c);
        }
        return text.append('"').toString();
    }

    /** Returns a field of the broker's own JSON, as {@link #text} does. */
    static String field(String json, String name) {
        String value = members(json).get(name);
        if (value == null) {
            throw new GemingaException("Geminga gave no " + name + " in " + json);
        }
        return text(value);
    }

    /** Returns the JSON of each member of an object that the broker has written. */
    static Map<String, String> members(String json) {
        Map<String, String> members = new LinkedHashMap<>();
        for (int at = 1; at < json.length() && json.charAt(at) == '"'; ) {
            int colon = endOfValue(json, at);
            int end = endOfValue(json, colon + 1);
            members.put(text(json.substring(at, colon)), json.substring(colon + 1, end));
            at = end + 1;
        }
        return members;
    }

    private static int endOfValue(String json, int at) {
        boolean quoted = false;
        for (int depth = 0; quoted || depth > 0 || ":,}".indexOf(json.charAt(at)) < 0; at++) {
            char c = json.charAt(at);
            if (c == '\\') {
                at++;
            } else if (c == '"') {
                quoted = !quoted;
            } else if (!quoted) {
                depth += c == '{' || c == '[' ? 1 : c == '}' || c == ']' ? -1 : 0;
            }
        }
        return at;
    }

    /** Returns what a string holds, null for null or nothing, and any other JSON as it is. */
    static String text(String json) {
        if (json == null || !json.startsWith("\"")) {
            return "null".equals(json) ? null : json;
        }
        return ESCAPE.matcher(json.substring(1, json.length() - 1)).replaceAll(escape -> {
            String code = escape.group(1);
            char meant = code.length() > 1
                    ? (char) Integer.parseInt(code.substring(1), 16)
                    : "\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(code));
            return Matcher.quoteReplacement(String.valueOf(meant));
        });
    }
}
