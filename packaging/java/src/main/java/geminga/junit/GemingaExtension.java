package geminga.junit;

import java.util.Arrays;
import java.util.HashSet;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.locks.ReentrantLock;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.DynamicTestInvocationContext;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.InvocationInterceptor;
import org.junit.platform.commons.support.AnnotationSupport;
import org.opentest4j.TestAbortedException;

/**
 * Gives tests a private broker, and prints its log when one of them fails.
 *
 * <pre>
 * &#64;RegisterExtension
 * final GemingaExtension geminga = new GemingaExtension("topics: [orders]");
 * </pre>
 *
 * <p>An instance field gives each test a new broker. A static field, or any field under the lifecycle
 * {@code PER_CLASS}, gives one to the class and its nested classes, and {@link #shared} gives one to
 * the whole suite. Tests that share a broker take turns, and it is reset before each of them.
 *
 * <p>The broker starts at its first use, so its URLs are there even before JUnit's callbacks run.
 * Under Spring a class's broker runs until the JVM ends, as the cached context and its clients do.
 */
public final class GemingaExtension implements GemingaControls,
        BeforeAllCallback, BeforeEachCallback, InvocationInterceptor, AfterEachCallback, AfterAllCallback {
    private static final String SPRING = "org.springframework.test.context.junit.jupiter.SpringExtension";

    private final GemingaOptions options;
    private final boolean resets;
    private final ReentrantLock turn = new ReentrantLock(true);

    /** These are the ids of the classes and tests that are using the broker. */
    private final Set<String> users = new HashSet<>();

    private boolean kept;
    private GemingaBroker broker;

    /** Gives an empty broker. */
    public GemingaExtension() {
        this(new GemingaOptions());
    }

    /** Takes the text of an init file, which may be empty. */
    public GemingaExtension(String init) {
        this(new GemingaOptions().init(init));
    }

    /** Takes an init file from elsewhere, or settings. */
    public GemingaExtension(GemingaOptions options) {
        this(Objects.requireNonNull(options), false, true);
    }

    private GemingaExtension(GemingaOptions options, boolean kept, boolean resets) {
        this.options = options;
        this.kept = kept;
        this.resets = resets;
    }

    /**
     * Returns an extension whose broker runs until the JVM ends. Keep it in one constant, and register
     * that constant in each class that is to share the broker.
     */
    public synchronized GemingaExtension shared() {
        return new GemingaExtension(options, true, resets);
    }

    /** Returns an extension that neither resets its broker between tests nor makes them take turns. */
    public synchronized GemingaExtension withoutReset() {
        return new GemingaExtension(options, kept, false);
    }

    /** Returns the running broker, which is started if need be. */
    public synchronized GemingaBroker broker() {
        if (broker == null) {
            broker = GemingaBroker.start(options);
        }
        return broker;
    }

    @Override
    public String serviceUrl() {
        return broker().serviceUrl();
    }

    @Override
    public String adminUrl() {
        return broker().adminUrl();
    }

    @Override
    public String serviceUrlTls() {
        return broker().serviceUrlTls();
    }

    @Override
    public String adminUrlTls() {
        return broker().adminUrlTls();
    }

    @Override
    public String log() {
        return broker().log();
    }

    @Override
    public String call(String method, String path, String json) {
        return broker().call(method, path, json);
    }

    @Override
    public void reset() {
        broker().reset();
    }

    @Override
    public synchronized void beforeAll(ExtensionContext context) {
        kept |= isUnderSpring(context.getRequiredTestClass());
        enter(context, broker().process.logSize());
    }

    @Override
    public void beforeEach(ExtensionContext context) throws InterruptedException {
        if (resets) {
            turn.lockInterruptibly();
            store(context).put("turn", true);
        }
        boolean used;
        synchronized (this) {
            used = broker != null && (kept || !users.isEmpty());
            enter(context, used ? broker.process.logSize() : 0);
        }
        if (used && resets) {
            reset();
        }
    }

    /** A dynamic test's failure never reaches {@link #afterEach}. */
    @Override
    public void interceptDynamicTest(
            Invocation<Void> invocation, DynamicTestInvocationContext dynamic, ExtensionContext context)
            throws Throwable {
        try {
            invocation.proceed();
        } catch (Throwable failure) {
            showLog(context, failure);
            throw failure;
        }
    }

    @Override
    public void afterEach(ExtensionContext context) {
        try {
            leave(context);
        } finally {
            // JUnit also calls this when an earlier extension has kept beforeEach from running.
            if (store(context).remove("turn") != null) {
                turn.unlock();
            }
        }
    }

    @Override
    public void afterAll(ExtensionContext context) {
        leave(context);
    }

    private synchronized void enter(ExtensionContext context, long logStart) {
        users.add(context.getUniqueId());
        store(context).put(broker(), logStart);
    }

    /** A broker that has died is closed too, so that it fails one test and the next gets a new one. */
    private synchronized void leave(ExtensionContext context) {
        users.remove(context.getUniqueId());
        context.getExecutionException().ifPresent(failure -> showLog(context, failure));
        if (broker != null && (users.isEmpty() && !kept || !broker.process.isAlive())) {
            GemingaBroker ending = broker;
            broker = null;
            ending.close();
        }
    }

    private synchronized void showLog(ExtensionContext context, Throwable failure) {
        if (broker == null || failure instanceof TestAbortedException) {
            return;
        }
        String log = broker.process.log(store(context).getOrDefault(broker, Long.class, 0L));
        System.err.print("Geminga's log for " + context.getDisplayName() + ", which failed:\n"
                + (log.isEmpty() ? "(nothing was logged)\n" : log));
    }

    private ExtensionContext.Store store(ExtensionContext context) {
        return context.getStore(ExtensionContext.Namespace.create(this));
    }

    private static boolean isUnderSpring(Class<?> type) {
        return type != null
                && (AnnotationSupport.findRepeatableAnnotations(type, ExtendWith.class).stream()
                                .flatMap(annotation -> Arrays.stream(annotation.value()))
                                .anyMatch(extension -> extension.getName().equals(SPRING))
                        || isUnderSpring(type.getEnclosingClass()));
    }
}
