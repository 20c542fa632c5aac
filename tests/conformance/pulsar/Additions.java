package geminga.adapter;

import java.util.Set;

/** What the adapter has for Pulsar 4's tests alone. Each suite compiles its own such class. */
final class Additions {
    /** The paths of the suite's classes. */
    static final String CLASSES = ".*";
    static final Set<String> BASES =
        Set.of("MockedPulsarServiceBaseTest", "SharedPulsarBaseTest", "TransactionTestBase");

    static void install() {}
}
