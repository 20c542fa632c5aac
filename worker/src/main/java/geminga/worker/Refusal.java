package geminga.worker;

/** The worker cannot run as it is set up, so to start it again is of no use. */
final class Refusal extends Exception {
    private static final long serialVersionUID = 1;

    Refusal(String format, Object... values) {
        super(format.formatted(values));
    }
}
