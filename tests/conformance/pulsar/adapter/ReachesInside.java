package geminga.adapter;

import java.util.concurrent.atomic.AtomicReference;

/** A test asked for something that only a broker inside its JVM has. */
final class ReachesInside extends Error {
    /** A test may catch the error and still pass, so the latest is also kept here. */
    static final AtomicReference<ReachesInside> LATEST = new AtomicReference<>();

    ReachesInside(String what) {
        super(what);
        LATEST.set(this);
    }
}
