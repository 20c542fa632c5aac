package geminga.adapter;

import java.io.PrintStream;

/** Tells worker.py what happens, in marked lines among those of the log. */
final class Events {
    private static final PrintStream OUT = System.out;

    static void send(String... fields) {
        var line = new StringBuilder("\n@@");
        for (String field : fields) line.append('\t').append(oneLine(field));
        OUT.print(line.append('\n'));
        OUT.flush();
    }

    static String oneLine(String text) {
        return text.substring(0, Math.min(text.length(), 600)).replaceAll("\\p{Cntrl}+", " ");
    }
}
