package geminga.worker;

import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Beats while the process gets work done, which it does not if it only collects garbage. */
record Pulse(Runnable beat, Runnable choke) implements Runnable {
    private static final long PERIOD_NS = TimeUnit.SECONDS.toNanos(2);
    private static final int MOST_MISSED = 8;

    /** A debugger may stop the process for as long as it likes, so then there is no pulse. */
    void start() {
        if (!ManagementFactory.getRuntimeMXBean().getInputArguments().toString().contains("jdwp")) {
            new Thread(this, "pulse").start();
        }
    }

    @Override
    public void run() {
        for (int missed = 0; missed < MOST_MISSED;) {
            if (missed == 0) {
                beat.run();
            }
            missed = pausedShareOfNext(PERIOD_NS) > 0.9 ? missed + 1 : 0;
        }
        choke.run();
    }

    /** Returns once less than half of the time goes to collecting garbage. */
    static void awaitCalm() {
        while (pausedShareOfNext(PERIOD_NS / 4) > 0.5) {
            // It calms down, or the process is ended.
        }
    }

    private static double pausedShareOfNext(long ns) {
        long began = System.nanoTime(), paused = pausedNs();
        LockSupport.parkNanos(ns);
        return (double) (pausedNs() - paused) / (System.nanoTime() - began);
    }

    private static long pausedNs() {
        long ms = 0;
        for (GarbageCollectorMXBean collector : ManagementFactory.getGarbageCollectorMXBeans()) {
            // The cycles of ZGC and Shenandoah run beside the program.
            ms += collector.getName().endsWith("Cycles") ? 0 : collector.getCollectionTime();
        }
        return TimeUnit.MILLISECONDS.toNanos(ms);
    }
}
