package geminga.worker;

import com.google.common.util.concurrent.Striped;
import java.io.IOException;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import org.apache.pulsar.client.admin.PulsarAdminException;
import org.apache.pulsar.common.util.RestException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Creates, updates and deletes, one at a time for each name, and clears up after each. */
final class Changes {
    private static final Logger LOG = LoggerFactory.getLogger(Changes.class);

    private final Service service;
    private final Striped<Lock> names = Striped.lock(256);
    /** Each change shares it, so whoever has it alone knows that none is under way. */
    private final ReentrantReadWriteLock underWay = new ReentrantReadWriteLock();

    Changes(Service service) {
        this.service = service;
    }

    boolean isMadeByThisThread() {
        return underWay.getReadHoldCount() > 0;
    }

    /** @param done is the log's word for it */
    Object make(String done, String kind, Proxies.Call call) throws Throwable {
        Reasons.check(kind, call.arguments());
        String name = "%s/%s/%s".formatted(call.arguments());
        names.get(name).lock();
        underWay.readLock().lock();
        try {
            keepHouse(Uploads::restoreMark, kind + "://" + name);
            Object result = call.proceed();
            LOG.info("{} the {} {}", done, kind, name);
            return result;
        } catch (RestException e) {
            throw Reasons.explained(e);
        } finally {
            keepHouse(Uploads::deleteSpareVersions, kind + "://" + name);
            underWay.readLock().unlock();
            names.get(name).unlock();
            deleteCheckedCopies();
        }
    }

    private interface Chore {
        void run(Uploads uploads, String name) throws PulsarAdminException;
    }

    /** Only the leader knows at once which packages are in use. */
    private void keepHouse(Chore chore, String name) {
        try {
            if (service.getLeaderService().isLeader()) {
                chore.run(service.uploads(), name);
            }
        } catch (PulsarAdminException | RuntimeException e) {
            LOG.warn("Cannot look after the packages of {}", name, e);
        }
    }

    private void deleteCheckedCopies() throws IOException {
        if (underWay.writeLock().tryLock()) {
            try {
                Scratch.deleteCheckedCopies();
            } finally {
                underWay.writeLock().unlock();
            }
        }
    }
}
