/* Before LMDB first writes, every page that it could come to is checked. Checking only those on
 * its way would not do: a stale page looks sound, and would have it free pages that are in use. */
#include "storage/lmdb/build.h"

#include "base/log.h"

#include <errno.h>

static enum err scan_store(const struct db *db, struct scan *scan, enum scan_depth depth,
                           struct snapshot *snapshot, struct error *finding, struct error *error)
{
    *finding = (struct error){0};
    *scan = (struct scan){db->path, scan_keep_first, finding, .file = db->file, .depth = depth};
    return scan_file(scan, snapshot, error);
}

/* The first of these scans finds the pages that stay, and the second the blocks that are left. */
static enum err try_mending(struct db *db, struct error *error)
{
    struct scan records, blocks = {0};
    struct snapshot snapshot;
    struct error finding;
    enum err err = scan_store(db, &records, SCAN_RECORDS, &snapshot, &finding, error);
    if (!err && finding.code)
        err = damage_error(db->path, finding.message, error);
    if (!err)
        err = scan_store(db, &blocks, SCAN_BLOCKS, &snapshot, &finding, error);
    /* A read that has failed only once is no reason to mend. */
    if (!err && finding.code) {
        int status = mend(db, &snapshot, &records.used, &blocks, NULL);
        if (status != 0)
            err = db_write_failed(db, status, error);
        else
            log_error("%s was damaged. %s. Its trees of messages and its free list are rebuilt, "
                      "without any blocks that could not be found. " RECOVERY_ADVICE,
                      db->path, finding.message);
    }
    scan_forget(&records);
    scan_forget(&blocks);
    return err;
}

/* It fails for damage, too, and then `finding` has a code. */
static enum err check(struct db *db, struct error *finding, struct error *error)
{
    struct scan scan;
    struct snapshot snapshot;
    enum err err = scan_store(db, &scan, SCAN_TREES, &snapshot, finding, error);
    if (!err && finding->code)
        err = damage_error(db->path, finding->message, error);
    if (!err) {
        db->digests = scan.digests;
        db->retired = snapshot.seal.retired;
        atomic_store(&db->audited, true);
    }
    scan_forget(&scan);
    return err;
}

enum err db_audit(struct db *db, struct error *error)
{
    struct error finding;
    enum err err = atomic_load(&db->audited) ? OK : check(db, &finding, error);
    /* An older format knows where a managed ledger ends only by these trees. */
    if (!err || !finding.code || !db->has_new_format)
        return err;
    TRY(try_mending(db, error));
    return check(db, &finding, error);
}

enum err db_rescue(struct db *db, struct error *error)
{
    struct error finding = {0};
    struct scan scan = {db->path,         scan_keep_first,     &finding, .lists_records = true,
                        .file = db->file, .depth = SCAN_BLOCKS};
    struct snapshot snapshot;
    struct rescue rescue = {0};
    struct seqset kept = {0};
    enum err err = scan_file(&scan, &snapshot, error);
    if (!err && !rescue_records(&rescue, &scan, &snapshot.seal))
        err = error->code;
    if (!err) {
        seqset_add(&kept, (int64_t)snapshot.header.main.root);
        int status = mend(db, &snapshot, &kept, &scan, &rescue);
        if (status == 0)
            log_error(
                "%s. Its tables are rebuilt, and any topic that has lost records is set aside",
                error->message);
        else if (status == ENOSPC || status == EDQUOT || status == EFBIG)
            err = error_prefix(error, "Make room on the disk to rebuild the tables (%s)",
                               mdb_strerror(status));
        else
            err = error_prefix(error, "Cannot rebuild the tables (%s)", mdb_strerror(status));
    }
    seqset_clear(&kept);
    rescue_free(&rescue);
    scan_forget(&scan);
    /* Damage that has been dealt with must not pass for a failure of the start. */
    return error->code = err;
}
