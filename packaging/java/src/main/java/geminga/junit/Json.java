package geminga.junit;

import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Reads and writes the flat objects of the test controls, so that no JSON library is needed. */
final class Json {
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

    /** Returns a field of the broker's own JSON that is a whole number, or text without escapes. */
    static String field(String json, String name) {
        Matcher matcher = Pattern.compile("[{,]\"" + name + "\":(?:\"([^\"]*)\"|(\\d+))").matcher(json);
        if (!matcher.find()) {
            throw new GemingaException("Geminga gave no " + name + " in " + json);
        }
        return matcher.group(matcher.group(1) != null ? 1 : 2);
    }
}
