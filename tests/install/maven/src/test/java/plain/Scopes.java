package plain;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.TestInstance.Lifecycle.PER_CLASS;

import geminga.junit.GemingaExtension;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.RepeatedTest;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Each test prints its scope, its broker's pid, and how many brokers are running. */
class Scopes {
    static final String TOPICS = "/admin/v2/persistent/public/default";
    static final GemingaExtension SUITE = new GemingaExtension("topics: [orders]").shared();

    /** Fails unless the broker is as it started, and leaves it changed. */
    static void use(String scope, GemingaExtension geminga) throws InterruptedException {
        assertEquals("[\"persistent://public/default/orders\"]", geminga.call("GET", TOPICS));
        geminga.call("PUT", TOPICS + "/left-over");
        Thread.sleep(20);
        geminga.call("GET", TOPICS + "/left-over/stats");
        long running = ProcessHandle.current().children().count();
        System.out.println("used " + scope + " " + geminga.broker().pid() + " " + running);
    }

    static class PerTest {
        @RegisterExtension
        final GemingaExtension geminga = new GemingaExtension("topics: [orders]");

        @RepeatedTest(2)
        void outer() throws Exception {
            use("test", geminga);
        }

        @Nested
        class Inner {
            @RepeatedTest(2)
            void inner() throws Exception {
                use("test", geminga);
            }
        }
    }

    static class PerClass {
        @RegisterExtension
        static final GemingaExtension geminga = new GemingaExtension("topics: [orders]");

        @RepeatedTest(2)
        void outer() throws Exception {
            use("class", geminga);
        }

        @Nested
        class Inner {
            @RepeatedTest(2)
            void inner() throws Exception {
                use("class", geminga);
            }
        }

        @Nested
        @TestInstance(PER_CLASS)
        class OneInstance {
            @RepeatedTest(2)
            void inner() throws Exception {
                use("class", geminga);
            }
        }
    }

    @TestInstance(PER_CLASS)
    static class OneInstance {
        @RegisterExtension
        final GemingaExtension geminga = new GemingaExtension("topics: [orders]");

        @RepeatedTest(2)
        void test() throws Exception {
            use("instance", geminga);
        }
    }

    static class WithoutReset {
        @RegisterExtension
        static final GemingaExtension geminga = new GemingaExtension().withoutReset();

        @BeforeAll
        static void prepare() {
            geminga.call("PUT", TOPICS + "/prepared");
        }

        @RepeatedTest(2)
        void test() {
            assertEquals("[\"persistent://public/default/prepared\"]", geminga.call("GET", TOPICS));
        }
    }

    static class Shared {
        @RegisterExtension
        static final GemingaExtension geminga = SUITE;

        @RepeatedTest(2)
        void test() throws Exception {
            use("suite", geminga);
        }
    }

    static class SharedToo extends Shared {}
}
