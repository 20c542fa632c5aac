package geminga.adapter;

import static net.bytebuddy.matcher.ElementMatchers.named;
import static net.bytebuddy.matcher.ElementMatchers.none;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.IllegalClassFormatException;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import net.bytebuddy.agent.ByteBuddyAgent;
import net.bytebuddy.agent.builder.AgentBuilder;
import net.bytebuddy.asm.Advice;
import net.bytebuddy.asm.AsmVisitorWrapper;
import net.bytebuddy.description.method.MethodDescription;
import net.bytebuddy.matcher.ElementMatcher;

/** Changes a few methods of Pulsar's as their classes load. The jars stay as they are. */
final class Hooks {
    private static final Instrumentation JVM = ByteBuddyAgent.install();
    private static final Set<String> WAITING = ConcurrentHashMap.newKeySet();

    static void advise(
        String type, ElementMatcher<? super MethodDescription> methods, Class<?> advice) {
        change(type, Advice.to(advice).on(methods));
    }

    static void change(String type, AsmVisitorWrapper change) {
        WAITING.add(type);
        String loadedName = type.replace('.', '/');
        var transformer =
            new AgentBuilder.Default()
                .disableClassFormatChanges()
                .ignore(none())
                .with(AgentBuilder.Listener.StreamWriting.toSystemError().withErrorsOnly())
                .type(named(type))
                .transform((builder, description, loader, module, domain) -> builder.visit(change))
                .makeRaw();
        // The name is compared first, since each of 20,000 classes passes every hook.
        JVM.addTransformer(new ClassFileTransformer() {
            @Override
            public byte[] transform(ClassLoader loader, String name, Class<?> redefined,
                ProtectionDomain domain, byte[] bytes) throws IllegalClassFormatException {
                if (!loadedName.equals(name))
                    return null;
                byte[] changed = transformer.transform(loader, name, redefined, domain, bytes);
                if (changed != null)
                    WAITING.remove(type);
                return changed;
            }
        });
    }

    /**
     * Call it after the last hook. A class that first loads inside another agent's work, such as
     * Mockito's, would miss its hook.
     */
    static void apply() throws ClassNotFoundException {
        for (String type : WAITING) Class.forName(type, false, Hooks.class.getClassLoader());
        if (!WAITING.isEmpty())
            throw new IllegalStateException("These were not changed: " + WAITING);
    }
}
