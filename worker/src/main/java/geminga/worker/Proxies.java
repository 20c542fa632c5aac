package geminga.worker;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;

/** Steps in front of a few methods of one of Pulsar's wide interfaces. */
final class Proxies {
    record Call(Object target, Method method, Object[] arguments) {
        String name() {
            return method.getName();
        }

        Object proceed() throws Throwable {
            try {
                return method.invoke(target, arguments);
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        }
    }

    interface Handler {
        Object handle(Call call) throws Throwable;
    }

    private Proxies() {}

    @SuppressWarnings("unchecked")
    static <T> T of(Class<? super T> type, T target, Handler handler) {
        return (T) Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type},
            (proxy, method, arguments) -> handler.handle(new Call(target, method, arguments)));
    }
}
