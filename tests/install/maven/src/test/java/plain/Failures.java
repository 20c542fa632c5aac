package plain;

import static org.junit.jupiter.api.Assertions.fail;
import static org.junit.jupiter.api.Assumptions.abort;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import geminga.junit.GemingaExtension;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.extension.RegisterExtension;

/** These tests fail on purpose, for test_maven.py to read what they print. */
class Failures {
    @RegisterExtension
    final GemingaExtension geminga = new GemingaExtension();

    @Test
    void failing() {
        fail();
    }

    @Test
    void passing() {}

    @Test
    void aborted() {
        abort();
    }

    @TestFactory
    DynamicTest factory() {
        return dynamicTest("dynamic", () -> fail());
    }

    static class BadInit {
        @RegisterExtension
        final GemingaExtension geminga = new GemingaExtension("topcis: [orders]");

        @Test
        void test() {}
    }

    @TestMethodOrder(MethodOrderer.MethodName.class)
    static class Crash {
        @RegisterExtension
        static final GemingaExtension geminga = new GemingaExtension();

        @Test
        void firstKillsTheBroker() throws Exception {
            ProcessHandle broker = ProcessHandle.of(geminga.broker().pid()).orElseThrow();
            broker.destroyForcibly();
            broker.onExit().get();
            Thread.sleep(100);
        }

        @Test
        void secondHasANewOne() {
            geminga.reset();
        }
    }
}
