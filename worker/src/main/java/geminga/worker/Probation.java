package geminga.worker;

import java.util.ArrayList;
import java.util.List;
import java.util.function.IntSupplier;
import org.apache.commons.lang3.math.NumberUtils;

/**
 * Finds a component that ends the worker as soon as it runs, so that the others can run and it can
 * be stopped. After a crash they start one at a time, each under a note in the broker. A note that
 * outlives the worker names a suspect, which the next worker does not start.
 */
final class Probation {
    /** Its lines are the number of starts since the worker last ran steadily, then the suspects. */
    private static final String NOTE = "probation";
    private static final long TRIAL_MS = 3000;
    /** The broker holds requests for a minute while the worker starts. */
    private static final long ALL_TRIALS_MS = 40_000;

    private final Namespace namespace;
    private final IntSupplier components;
    private final String crash;
    private final int starts;
    private final List<String> suspects = new ArrayList<>();
    private String onTrial;
    private volatile boolean isOver;

    /**
     * @param crash is how the last worker crashed, or null. One that runs alone is not told, and
     *     takes two short lives in a row for crashes.
     */
    Probation(Namespace namespace, IntSupplier components, boolean alone, String crash) {
        this.namespace = namespace;
        this.components = components;
        List<String> last = List.of(namespace.noteAtStart(NOTE).split("\n"));
        starts = alone || crash != null ? NumberUtils.toInt(last.get(0)) + 1 : 1;
        this.crash = alone && starts > 2 ? "The worker's log says why" : crash;
        if (this.crash != null) {
            suspects.addAll(last.subList(1, last.size()));
        }
        write();
    }

    /** Call it before each instance is started. It throws for a suspect. */
    synchronized void admit(String component) {
        if (isOver || crash == null || component.equals(onTrial)) {
            return;
        }
        if (suspects.contains(component)) {
            throw new IllegalStateException(("The worker ended just after it started %s, which "
                + "stays off until you restart or update it. %s")
                                                .formatted(component, crash));
        }
        endTrial();
        onTrial = component;
        write();
    }

    /** Call it once the stored components have been started. What users start later is admitted. */
    synchronized void finish() {
        endTrial();
        isOver = true;
    }

    /** The worker has run steadily, or stops in good order. */
    void forget() {
        namespace.note(NOTE, null);
    }

    /** Trials grow longer with each crash, for a component that takes its time. */
    private void endTrial() {
        if (onTrial == null) {
            return;
        }
        try {
            Thread.sleep(Math.min(TRIAL_MS * Math.max(1, starts - 1 - suspects.size()),
                ALL_TRIALS_MS / Math.max(1, components.getAsInt())));
            Pulse.awaitCalm();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
        onTrial = null;
        write();
    }

    private void write() {
        var lines = new ArrayList<>(List.of(String.valueOf(starts)));
        lines.addAll(suspects);
        if (onTrial != null) {
            lines.add(onTrial);
        }
        namespace.note(NOTE, String.join("\n", lines));
    }
}
