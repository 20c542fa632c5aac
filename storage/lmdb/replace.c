/* Copies one store over another. */
#include "storage/lmdb/internal.h"

static int copy_table(MDB_txn *writing, MDB_dbi to, MDB_txn *reading, MDB_dbi from)
{
    MDB_cursor *cursor;
    int status = mdb_cursor_open(reading, from, &cursor);
    if (status != 0)
        return status;
    MDB_val key, value;
    status = mdb_drop(writing, to, 0);
    while (status == 0 && (status = mdb_cursor_get(cursor, &key, &value, MDB_NEXT)) == 0)
        status = mdb_put(writing, to, &key, &value, MDB_APPEND);
    mdb_cursor_close(cursor);
    return status == MDB_NOTFOUND ? 0 : status;
}

static int copy_tables(struct db *to, const struct db *from, MDB_txn *reading)
{
    MDB_txn *writing;
    int status = mdb_txn_begin(to->env, NULL, 0, &writing);
    if (status != 0)
        return status;
    for (int table = 0; table < TABLE_COUNT && status == 0; table++)
        status = copy_table(writing, to->tables[table], reading, from->tables[table]);
    if (status != 0) {
        mdb_txn_abort(writing);
        return status;
    }
    return db_seal_and_commit(to, writing, &from->digests);
}

enum err db_replace(struct db *to, struct db *from, struct error *error)
{
    MDB_txn *reading;
    TRY(db_audit(from, error));
    TRY(db_audit(to, error));
    int status = mdb_txn_begin(from->env, NULL, MDB_RDONLY, &reading);
    if (status == 0) {
        status = copy_tables(to, from, reading);
        mdb_txn_abort(reading);
    }
    db_release_pages(from);
    return status == 0 ? OK : db_write_failed(to, status, error);
}
