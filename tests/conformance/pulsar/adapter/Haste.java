package geminga.adapter;

import static net.bytebuddy.matcher.ElementMatchers.isConstructor;
import static net.bytebuddy.matcher.ElementMatchers.named;
import static net.bytebuddy.matcher.ElementMatchers.takesArguments;

import java.util.concurrent.TimeUnit;
import net.bytebuddy.asm.Advice;

/** Takes out two habits of Netty's that would otherwise cost more than the tests themselves. */
final class Haste {
    static void install() {
        Hooks.advise("io.netty.util.HashedWheelTimer", isConstructor().and(takesArguments(7)),
            CoarseTicks.class);
        Hooks.advise("io.netty.util.concurrent.SingleThreadEventExecutor",
            named("shutdownGracefully").and(takesArguments(3)), NoQuietPeriod.class);
    }

    /** Each client has a timer that wakes every millisecond, and tests leave clients open. */
    static final class CoarseTicks {
        @Advice.OnMethodEnter
        static void enter(@Advice.Argument(value = 1, readOnly = false) long tick,
            @Advice.Argument(2) TimeUnit unit) {
            tick = Math.max(tick, unit.convert(10, TimeUnit.MILLISECONDS));
        }
    }

    /** An event loop lingers for two seconds when it is closed. */
    static final class NoQuietPeriod {
        @Advice.OnMethodEnter
        static void enter(@Advice.Argument(value = 0, readOnly = false) long quietPeriod) {
            quietPeriod = 0;
        }
    }
}
