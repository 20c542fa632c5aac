package geminga.adapter;

import static net.bytebuddy.matcher.ElementMatchers.named;
import static net.bytebuddy.matcher.ElementMatchers.takesArguments;

import net.bytebuddy.asm.Advice;

/** Takes out a habit of Netty's that would otherwise cost more than the tests themselves. */
final class Haste {
    static void install() {
        Hooks.advise("io.netty.util.concurrent.SingleThreadEventExecutor",
            named("shutdownGracefully").and(takesArguments(3)), NoQuietPeriod.class);
    }

    /** An event loop lingers for two seconds when it is closed. */
    static final class NoQuietPeriod {
        @Advice.OnMethodEnter
        static void enter(@Advice.Argument(value = 0, readOnly = false) long quietPeriod) {
            quietPeriod = 0;
        }
    }
}
