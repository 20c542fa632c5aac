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
            long began = System.nanoTime(), paused = pausedNs();
            LockSupport.parkNanos(PERIOD_NS);
            missed = pausedNs() - paused > 0.9 * (System.nanoTime() - began) ? missed + 1 : 0;
        }
        choke.run();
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
