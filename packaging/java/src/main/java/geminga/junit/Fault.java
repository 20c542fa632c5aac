package geminga.junit;

/** A fault that was added to a broker. A reset removes it. */
public final class Fault {
    private final GemingaControls broker;
    private final String path;

    Fault(GemingaControls broker, String path) {
        this.broker = broker;
        this.path = path;
    }

    /** Returns how often the fault has struck, even after it has ended. */
    public long hits() {
        return Long.parseLong(Json.field(broker.call("GET", path), "hits"));
    }

    /** Removes the fault, which releases whatever it delays or pauses. */
    public void remove() {
        broker.call("DELETE", path);
    }
}
