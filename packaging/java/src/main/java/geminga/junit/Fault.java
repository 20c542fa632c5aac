package geminga.junit;

/** A fault that was added to a broker. A reset removes it. */
public final class Fault {
    private final GemingaControls broker;
    private final String path;

    Fault(GemingaControls broker, String path) {
        this.broker = broker;
        this.path = path;
    }

    /** Returns how often the fault has struck, even after it has ended, but not after its removal. */
    public long hits() {
        return Long.parseLong(Json.field(broker.call("GET", path), "hits"));
    }

    /** Removes the fault, which releases whatever it delays or pauses. It may be gone already. */
    public void remove() {
        try {
            broker.call("DELETE", path);
        } catch (GemingaException refusal) {
            if (refusal.status() != 404) {
                throw refusal;
            }
        }
    }
}
