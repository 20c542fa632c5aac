package geminga.junit;

/** The broker did not start, ended badly, or refused a call. */
public final class GemingaException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final int status;

    GemingaException(String message) {
        this(message, 0);
    }

    GemingaException(String message, int status) {
        super(message);
        this.status = status;
    }

    GemingaException(String message, Exception cause) {
        super(message, cause);
        this.status = 0;
    }

    /** Reports an interruption, and leaves the thread marked as interrupted. */
    static GemingaException interrupted(InterruptedException cause) {
        Thread.currentThread().interrupt();
        return new GemingaException("The wait for Geminga was interrupted", cause);
    }

    /** Returns the HTTP status of a refused call, or 0 for any other failure. */
    public int status() {
        return status;
    }
}
