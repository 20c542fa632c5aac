package geminga.adapter;

import static net.bytebuddy.matcher.ElementMatchers.named;
import static net.bytebuddy.matcher.ElementMatchers.none;

import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.IllegalClassFormatException;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import net.bytebuddy.agent.ByteBuddyAgent;
import net.bytebuddy.agent.builder.AgentBuilder;
import net.bytebuddy.asm.Advice;
import net.bytebuddy.asm.AsmVisitorWrapper;
import net.bytebuddy.description.method.MethodDescription;
import net.bytebuddy.matcher.ElementMatcher;

/** Changes a few methods of Pulsar's as their classes load. The jars stay as they are. */
final class Hooks {
    private static final Instrumentation JVM = ByteBuddyAgent.install();

    static void advise(
        String type, ElementMatcher<? super MethodDescription> methods, Class<?> advice) {
        change(type, Advice.to(advice).on(methods));
    }

    static void change(String type, AsmVisitorWrapper change) {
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
                return loadedName.equals(name)
                    ? transformer.transform(loader, name, redefined, domain, bytes)
                    : null;
            }
        });
    }
}
