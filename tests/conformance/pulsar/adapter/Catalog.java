package geminga.adapter;

import java.io.IOException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import net.bytebuddy.jar.asm.ClassReader;
import net.bytebuddy.jar.asm.ClassVisitor;
import net.bytebuddy.jar.asm.Handle;
import net.bytebuddy.jar.asm.MethodVisitor;
import net.bytebuddy.jar.asm.Opcodes;
import net.bytebuddy.jar.asm.Type;
import org.apache.commons.lang3.ClassUtils;
import org.testng.annotations.BeforeClass;
import org.testng.annotations.BeforeMethod;
import org.testng.annotations.Test;

/**
 * Lists the tests whose base class the adapter serves, among the classes in a folder. Beside each
 * stands the first call in its code that reaches inside the broker, so that it need not be run.
 */
public final class Catalog {
    private record Call(String owner, String name, String descriptor) {}

    private final Set<String> lineage = new HashSet<>();
    /** By name and descriptor, from the most derived class and those that it overrides. */
    private final Map<String, List<Call>> calls = new HashMap<>();

    public static void main(String[] arguments) throws Exception {
        Path folder = Path.of(arguments[0]);
        try (var files = Files.walk(folder)) {
            for (Path file :
                files.filter(path -> path.toString().matches("[^$]*\\.class")).toList()) {
                String name = folder.relativize(file).toString().replace(".class", "");
                if (name.matches(Additions.CLASSES))
                    list(name.replace('/', '.'));
            }
        }
    }

    private static void list(String name) throws Exception {
        try {
            Class<?> type = Class.forName(name, false, Catalog.class.getClassLoader());
            if (!Modifier.isAbstract(type.getModifiers())
                && ClassUtils.getAllSuperclasses(type).stream().anyMatch(
                    base -> Additions.BASES.contains(base.getSimpleName())))
                new Catalog().listTests(type);
        } catch (LinkageError missing) {
            System.err.println(name + " does not load: " + missing.getMessage());
        }
    }

    private void listTests(Class<?> type) throws IOException {
        List<Method> setUp = new ArrayList<>();
        for (Class<?> each = type; each != Object.class; each = each.getSuperclass()) {
            read(each);
            for (Method method : each.getDeclaredMethods())
                if (method.isAnnotationPresent(BeforeMethod.class)
                    || method.isAnnotationPresent(BeforeClass.class))
                    setUp.add(method);
        }
        for (Method test : type.getMethods())
            if (isTest(test)) {
                var run = new ArrayList<>(setUp);
                run.add(test);
                Set<String> seen = new HashSet<>();
                String inside = run.stream()
                                    .map(each -> each.getName() + Type.getMethodDescriptor(each))
                                    .flatMap(each -> reach(each, seen).stream())
                                    .findFirst()
                                    .orElse("");
                System.out.println(type.getName() + "\t" + test.getName() + "\t" + inside);
            }
    }

    /** TestNG takes every plain public method of a class that is itself marked as a test. */
    private static boolean isTest(Method method) {
        if (method.isAnnotationPresent(Test.class))
            return method.getAnnotation(Test.class).enabled();
        Test ofClass = method.getDeclaringClass().getAnnotation(Test.class);
        return ofClass != null && ofClass.enabled()
            && method.getReturnType() == void.class && !Modifier.isStatic(method.getModifiers())
            && method.getParameterCount() == 0 && !method.getName().matches("setup|cleanup")
            && Arrays.stream(method.getAnnotations())
                   .noneMatch(mark -> mark.annotationType().getName().startsWith("org.testng."));
    }

    private Optional<String> reach(String method, Set<String> seen) {
        if (!seen.add(method))
            return Optional.empty();
        for (Call call : calls.getOrDefault(method, List.of())) {
            String owner = call.owner().replace('/', '.');
            if (Facade.refuses(owner, call.name()))
                return Optional.of(ClassUtils.getShortClassName(owner) + "." + call.name());
            Optional<String> deeper = lineage.contains(owner)
                ? reach(call.name() + call.descriptor(), seen)
                : Optional.empty();
            if (deeper.isPresent())
                return deeper;
        }
        return Optional.empty();
    }

    private void read(Class<?> type) throws IOException {
        lineage.add(type.getName());
        new ClassReader(type.getName()).accept(new ClassVisitor(Opcodes.ASM9) {
            @Override
            public MethodVisitor visitMethod(
                int access, String name, String descriptor, String signature, String[] thrown) {
                return new Calls(
                    calls.computeIfAbsent(name + descriptor, key -> new ArrayList<>()));
            }
        }, ClassReader.SKIP_DEBUG);
    }

    /** Collects a method's calls on objects and on its own class, and its lambdas. */
    private final class Calls extends MethodVisitor {
        private final List<Call> found;

        Calls(List<Call> found) {
            super(Opcodes.ASM9);
            this.found = found;
        }

        @Override
        public void visitMethodInsn(
            int opcode, String owner, String name, String descriptor, boolean ofInterface) {
            if (opcode != Opcodes.INVOKESTATIC || lineage.contains(owner.replace('/', '.')))
                found.add(new Call(owner, name, descriptor));
        }

        @Override
        public void visitInvokeDynamicInsn(
            String name, String descriptor, Handle factory, Object... arguments) {
            for (Object argument : arguments)
                if (argument instanceof Handle lambda)
                    found.add(new Call(lambda.getOwner(), lambda.getName(), lambda.getDesc()));
        }
    }
}
