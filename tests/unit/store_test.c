#include "tests/support/world.h"

#include "base/file.h"
#include "storage/cursor.h"
#include "storage/internal.h"
#include "storage/lmdb/folder.h"
#include "storage/lmdb/pages.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

struct fixture {
    struct world world;
    struct store *store;
    struct error error;
};

static enum err open_store(struct fixture *fixture)
{
    return store_open(&fixture->world.env, fixture->world.folder, MIB, &fixture->store,
                      &fixture->error);
}

static void commit(struct fixture *fixture)
{
    do
        store_end_turn(fixture->store);
    while (world_run_any_job(&fixture->world));
}

static void close_store(struct fixture *fixture, bool cleanly)
{
    if (cleanly) {
        store_flush(fixture->store);
        commit(fixture);
    }
    world_cut_power(&fixture->world);
    store_close(fixture->store);
}

static struct managed_ledger *start(struct fixture *fixture)
{
    world_init(&fixture->world, 11);
    expect_int(open_store(fixture), OK);
    return managed_ledger_create(fixture->store);
}

static void ignore(UNUSED void *owner)
{
}

static const struct entry *read_entry(struct fixture *fixture, struct cursor *cursor, int64_t seq)
{
    cursor->on_readable = ignore;
    if (!cursor_read(cursor, seq))
        cursor_fetch(cursor, seq, seq + 100);
    world_run_job(&fixture->world, LANE_WORKERS);
    return cursor_read(cursor, seq);
}

static void append_text(struct managed_ledger *ml, const char *text)
{
    managed_ledger_append(ml, &(struct entry_info){.messages = 1}, slice_of(text, strlen(text)));
}

/* Replaces every copy of `from` in the closed store's file. */
static void tamper(const struct fixture *fixture, const void *from, const void *to, size_t size)
{
    char *path = text_format("%s/geminga.mdb", fixture->world.folder);
    char *content;
    size_t length;
    struct error error;
    expect_int(file_read(path, &content, &length, &error), OK);
    cr_assert(memmem(content, length, from, size));
    for (char *at; (at = memmem(content, length, from, size));)
        memcpy(at, to, size);
    FILE *file = fopen(path, "w");
    expect_int(fwrite(content, 1, length, file), length);
    fclose(file);
    free(content);
    free(path);
}

Test(store, entries_of_sizes_around_every_boundary_come_back_whole)
{
    static const int64_t edges[] = {3, ONE_PAGE, 8 * KIB, FOUR_PAGES, 4 * (int64_t)FOUR_PAGES};
    static uint8_t bytes[5 * FOUR_PAGES];
    struct fixture fixture;
    int64_t id = managed_ledger_id(start(&fixture));
    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = world_random(&fixture.world, 256);

    int64_t sizes[600];
    for (size_t seq = 0; seq < LENGTH(sizes); seq++) {
        sizes[seq] = edges[world_random(&fixture.world, LENGTH(edges))] +
                     world_random(&fixture.world, 5) - 2;
        managed_ledger_append(managed_ledger_find(fixture.store, id),
                              &(struct entry_info){.messages = 2},
                              slice_of(bytes + seq, sizes[seq]));
        if (world_random(&fixture.world, 2) || seq % 20 == 19)
            commit(&fixture);
        if (seq % 20 == 19) {
            close_store(&fixture, seq % 60 == 19);
            expect_int(open_store(&fixture), OK);
        }
    }

    struct managed_ledger *ml = managed_ledger_find(fixture.store, id);
    struct cursor *cursor = cursor_create(ml, 0, false);
    expect_int(ml->end.messages, 2 * LENGTH(sizes));
    for (size_t seq = 0; seq < LENGTH(sizes); seq++) {
        const struct entry *entry = read_entry(&fixture, cursor, seq);
        expect_int(entry->data.size, sizes[seq]);
        expect_int(memcmp(entry->data.data, bytes + seq, sizes[seq]), 0);
    }
    close_store(&fixture, false);
    world_destroy(&fixture.world);
}

static int64_t size_at(const struct managed_ledger *ml, int64_t seq)
{
    static const int64_t sizes[] = {1, 40, 1023, 4080, 4081, 8184, 16367, 16368, 16369, 70000};
    return sizes[(managed_ledger_id(ml) + seq * seq / 3) %
                 (managed_ledger_id(ml) % 2 ? 3 : LENGTH(sizes))];
}

static void expect_whole(struct fixture *fixture, struct managed_ledger *ml, const uint8_t *bytes)
{
    struct cursor *cursor = cursor_create(ml, managed_ledger_first(ml), false);
    for (int64_t seq = managed_ledger_first(ml); seq < managed_ledger_committed(ml); seq++) {
        const struct entry *entry = read_entry(fixture, cursor, seq);
        INVARIANT(entry && (int64_t)entry->data.size == size_at(ml, seq));
        INVARIANT(memcmp(entry->data.data, bytes + seq % 1000, entry->data.size) == 0);
    }
    cursor_delete(cursor);
}

Test(store, random_appends_trims_deletions_and_crashes_lose_nothing_committed)
{
    static uint8_t bytes[80000];
    struct fixture fixture;
    struct world *world = &fixture.world;
    int64_t ids[5] = {managed_ledger_id(start(&fixture))};
    for (size_t i = 0; i < sizeof(bytes); i++)
        bytes[i] = world_random(world, 256);

    for (int step = 0; step < 20000; step++) {
        int64_t *id = &ids[world_random(world, LENGTH(ids))];
        struct managed_ledger *ml = managed_ledger_find(fixture.store, *id);
        int64_t action = world_random(world, 200);
        if (!ml) {
            *id = managed_ledger_id(managed_ledger_create(fixture.store));
        } else if (action < 80) {
            for (int64_t count = action == 0 ? 300 : 1 + action % 6; count > 0; count--)
                managed_ledger_append(ml, &(struct entry_info){.messages = 1},
                                      slice_of(bytes + managed_ledger_end(ml) % 1000,
                                               size_at(ml, managed_ledger_end(ml))));
        } else if (action < 125) {
            env_begin_turn(&world->env);
            store_end_turn(fixture.store);
        } else if (action < 165) {
            world_run_job(world, action < 153 ? LANE_WRITER : LANE_CHECKPOINTS);
        } else if (action < 180) {
            managed_ledger_trim(ml, managed_ledger_committed(ml) -
                                        world_random(world, managed_ledger_committed(ml) -
                                                                managed_ledger_first(ml) + 1));
        } else if (action < 181) {
            managed_ledger_delete(ml);
        } else if (action < 196) {
            world_set_clock(world, world->env.now_ms + world_random(world, 2500));
        } else {
            int64_t committed = managed_ledger_committed(ml);
            close_store(&fixture, false);
            expect_int(open_store(&fixture), OK);
            ml = managed_ledger_find(fixture.store, *id);
            expect_int(ml ? managed_ledger_committed(ml) : 0, committed);
            if (ml)
                expect_whole(&fixture, ml, bytes);
        }
    }
    close_store(&fixture, false);
    world_destroy(world);
}

Test(store, a_deleted_ledger_leaves_nothing_even_across_a_crash)
{
    static uint8_t bytes[MIB];
    struct fixture fixture;
    struct managed_ledger *ml = start(&fixture);
    struct cursor *cursor = cursor_create(ml, 0, true);
    for (int i = 0; i < 20; i++)
        managed_ledger_append(ml, &(struct entry_info){.messages = 9},
                              slice_of(bytes, sizeof(bytes)));
    append_text(ml, "in the journal");
    commit(&fixture);
    cursor_ack(cursor, 5);
    cursor_ack_members(cursor, 7, &(int64_t){1}, 1);
    cursor_save(cursor);
    commit(&fixture);

    cursor_delete(cursor);
    managed_ledger_delete(ml);
    store_end_turn(fixture.store);
    world_run_job(&fixture.world, LANE_WRITER);
    close_store(&fixture, false);
    expect_int(open_store(&fixture), OK);
    commit(&fixture);
    close_store(&fixture, true);

    struct db *db;
    struct db_item item;
    expect_int(db_open(fixture.world.folder, &db, &fixture.error), OK);
    struct db_view *view = db_view_new(db);
    for (int table = TABLE_MANAGED_LEDGERS; table < TABLE_COUNT; table++)
        cr_assert(!db_seek(view, (struct key){table, 0, 0}, &item), "Table %d is not empty", table);
    db_view_free(view);
    db_close(db);
    world_destroy(&fixture.world);
}

Test(store, a_damaged_entry_is_never_served)
{
    struct fixture fixture;
    struct managed_ledger *ml = start(&fixture);
    int64_t id = managed_ledger_id(ml);
    append_text(ml, "before");
    append_text(ml, "precious");
    close_store(&fixture, true);
    tamper(&fixture, "precious", "previous", 8);

    expect_int(open_store(&fixture), OK);
    struct cursor *cursor = cursor_create(managed_ledger_find(fixture.store, id), 0, false);
    cr_assert(read_entry(&fixture, cursor, 0));
    cr_assert(!read_entry(&fixture, cursor, 1));
    close_store(&fixture, false);
    world_destroy(&fixture.world);
}

static void no_damage(UNUSED void *context, const char *what)
{
    cr_assert_fail("%s", what);
}

/* Where in the closed store's file the table's last value is. */
static int64_t last_value(const struct fixture *fixture, enum table table)
{
    struct error error;
    char *path = folder_store_path(fixture->world.folder);
    struct scan scan = {path, no_damage, .file = -1};
    expect_int(scan_open(&scan, &error), OK);
    int64_t offset = vec_last(&scan.items[table])->offset;
    scan_close(&scan);
    free(path);
    return offset;
}

static int open_file(const struct fixture *fixture)
{
    char *path = folder_store_path(fixture->world.folder);
    int file = open(path, O_RDWR | O_CLOEXEC);
    free(path);
    return file;
}

static void flip(const struct fixture *fixture, int64_t offset, uint8_t mask)
{
    uint8_t byte;
    int file = open_file(fixture);
    cr_assert(pread(file, &byte, 1, offset) == 1 &&
              pwrite(file, &(uint8_t){byte ^ mask}, 1, offset) == 1);
    close(file);
}

/* Leaves a closed store with one managed ledger of so many entries, and returns its id. */
static int64_t store_entries(struct fixture *fixture, int count)
{
    struct managed_ledger *ml = start(fixture);
    int64_t id = managed_ledger_id(ml);
    for (int i = 0; i < count; i++)
        append_text(ml, "ten bytes.");
    close_store(fixture, true);
    return id;
}

static void expect_refusal(struct fixture *fixture, const char *cause)
{
    expect_int(open_store(fixture), ERR_STORAGE);
    expect_contains(fixture->error.message, "geminga.mdb is damaged");
    expect_contains(fixture->error.message, cause);
    expect_contains(fixture->error.message, "geminga store salvage");
}

Test(store, a_damaged_row_hides_only_its_own_entry)
{
    struct fixture fixture;
    int64_t id = store_entries(&fixture, 5);
    flip(&fixture, last_value(&fixture, TABLE_INDEX), 1);
    flip(&fixture, last_value(&fixture, TABLE_INDEX) + 2 * ROW_SIZE, 1);

    expect_int(open_store(&fixture), OK);
    struct managed_ledger *ml = managed_ledger_find(fixture.store, id);
    struct cursor *cursor = cursor_create(ml, 0, false);
    expect_int(managed_ledger_search(ml, 0, BY_OFFSET, 31), 4);
    expect_int(managed_ledger_mark(ml, 2).messages, 2);
    cr_assert(read_entry(&fixture, cursor, 1) && !read_entry(&fixture, cursor, 2));
    expect_contains(cursor->failure, "Cannot read message 2:2");
    cursor_reset(cursor, 3);
    cr_assert(read_entry(&fixture, cursor, 3));
    close_store(&fixture, false);
    world_destroy(&fixture.world);
}

Test(store, a_file_that_is_cut_short_or_emptied_is_refused)
{
    struct fixture fixture;
    store_entries(&fixture, 10000);
    int file = open_file(&fixture);
    for (int64_t size = lseek(file, 0, SEEK_END) - 1; size >= 0; size = size ? size / 3 : -1) {
        expect_int(ftruncate(file, size), 0);
        expect_refusal(&fixture, "cut short");
        expect_int(lseek(file, 0, SEEK_END), size);
    }
    close(file);
    world_destroy(&fixture.world);
}

/* The blocks of a managed ledger that is deleted in the commit that folds it are never written. */
Test(store, a_file_may_lack_pages_that_are_free)
{
    static const uint8_t bytes[MIB];
    struct fixture fixture;
    struct db *db;
    store_entries(&fixture, 1);
    expect_int(db_open(fixture.world.folder, &db, &fixture.error), OK);
    for (int i = 0; i < 10; i++) {
        struct write_batch batch = {0};
        write_batch_extend(&batch, TABLE_DATA, 9, 0);
        memcpy(write_batch_reserve(&batch, i < 9 ? 1 : MIB), bytes, i < 9 ? 1 : MIB);
        write_batch_delete_range(&batch, (struct key){TABLE_DATA, 9, 0}, INT64_MAX);
        expect_int(db_commit(db, &batch, &fixture.error), OK);
        write_batch_free(&batch);
    }
    db_close(db);
    int file = open_file(&fixture);
    cr_assert(lseek(file, 0, SEEK_END) < MIB);
    close(file);
    expect_int(open_store(&fixture), OK);
    close_store(&fixture, false);
    world_destroy(&fixture.world);
}

Test(store, a_damaged_key_hides_nothing_in_silence)
{
    struct fixture fixture;
    int64_t id = store_entries(&fixture, ROWS_PER_BLOCK + 1);
    const int64_t low_byte_of_major = -9;
    int64_t record = last_value(&fixture, TABLE_RECORDS), block = last_value(&fixture, TABLE_INDEX);
    flip(&fixture, record + low_byte_of_major, 64);
    expect_refusal(&fixture, "does not match its checksum");
    flip(&fixture, record + low_byte_of_major, 64);
    flip(&fixture, block + low_byte_of_major, 64);
    expect_int(open_store(&fixture), OK);
    struct managed_ledger *ml = managed_ledger_find(fixture.store, id);
    struct cursor *cursor = cursor_create(ml, 0, false);
    expect_int(managed_ledger_committed(ml), ROWS_PER_BLOCK + 1);
    cr_assert(read_entry(&fixture, cursor, 0) && !read_entry(&fixture, cursor, ROWS_PER_BLOCK));
    expect_contains(cursor->failure, "Cannot read message");
    close_store(&fixture, false);
    world_destroy(&fixture.world);
}

Test(store, a_damaged_key_is_known_as_a_loss_of_its_true_owner)
{
    struct fixture fixture;
    int64_t id = store_entries(&fixture, 1);
    const int64_t low_byte_of_major = -9;
    flip(&fixture, last_value(&fixture, TABLE_LEDGERS) + low_byte_of_major, 64);
    for (int start = 0; start < 2; start++) {
        expect_int(open_store(&fixture), OK);
        cr_assert(map_count(&fixture.store->losses) == 1 && has_lost_records(fixture.store, id));
        close_store(&fixture, true);
    }
    world_destroy(&fixture.world);
}

Test(store, a_row_is_sound_under_no_other_ledger_or_number)
{
    uint8_t row[ROW_SIZE];
    struct entry_info info = {.size = 1};
    row_encode(5, 7, &info, row);
    cr_assert(row_decode(5, 7, row, &info));
    for (int bit = 0; bit < 63; bit++) {
        cr_assert(!row_decode(5 ^ INT64_C(1) << bit, 7, row, &info), "bit %d of the ledger", bit);
        cr_assert(!row_decode(5, 7 ^ INT64_C(1) << bit, row, &info), "bit %d of the number", bit);
    }
}

Test(store, a_damaged_header_does_not_bring_back_an_older_commit)
{
    struct fixture fixture;
    store_entries(&fixture, 1);
    for (int64_t page = 0; page < HEADER_PAGES; page++) {
        int64_t number = page * sysconf(_SC_PAGESIZE) + offsetof(struct file_header, commit);
        flip(&fixture, number, 64);
        expect_refusal(&fixture, "misnumbered");
        flip(&fixture, number, 64);
    }
    world_destroy(&fixture.world);
}

Test(store, a_message_cannot_pose_as_a_header)
{
    static uint8_t bytes[256 * KIB];
    struct fixture fixture;
    struct file_header header = {
        .page.kind = PAGE_HEADER, .magic = LMDB_MAGIC, .version = 1, .free.page_size = 32 * KIB};
    /* Each page of a block but its first starts with bytes of the stream. */
    for (size_t block = 0; block + FOUR_PAGES <= sizeof(bytes); block += FOUR_PAGES)
        for (size_t at = ONE_PAGE; at < FOUR_PAGES; at += 4 * KIB)
            memcpy(bytes + block + at, &header, sizeof(header));
    managed_ledger_append(start(&fixture), &(struct entry_info){.messages = 1},
                          slice_of(bytes, sizeof(bytes)));
    close_store(&fixture, true);
    expect_int(open_store(&fixture), OK);
    close_store(&fixture, false);
    world_destroy(&fixture.world);
}

Test(store, a_newer_format_is_refused)
{
    struct fixture fixture;
    start(&fixture);
    close_store(&fixture, true);
    tamper(&fixture, "format\0\0\0\2", "format\0\0\0\3", 10);
    expect_int(open_store(&fixture), ERR_STORAGE);
    expect_contains(fixture.error.message, "has storage format 3");
    world_destroy(&fixture.world);
}
