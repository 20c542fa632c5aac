package geminga.worker;

import org.apache.pulsar.functions.api.StateStore;
import org.apache.pulsar.functions.instance.state.DefaultStateStore;
import org.apache.pulsar.functions.instance.state.StateStoreProvider;

/** Gives each function a state store that says, whenever it is used, why there is none. */
public final class NoState implements StateStoreProvider {
    static final String REASON =
        "Geminga has no function state, which Pulsar keeps in BookKeeper's table service";

    @Override
    @SuppressWarnings("unchecked")
    public <T extends StateStore> T getStateStore(String tenant, String namespace, String name) {
        return (T) Proxies.of(DefaultStateStore.class, null, call -> switch (call.name()) {
            case "tenant" -> tenant;
            case "namespace" -> namespace;
            case "name" -> name;
            case "fqsn", "toString" -> tenant + "/" + namespace + "/" + name;
            case "init", "close" -> null;
            default -> throw new UnsupportedOperationException(REASON);
        });
    }

    @Override
    public void close() {}
}
