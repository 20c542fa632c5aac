/* LMDB's file by itself: its size on the disk, and its pages. */
#include "tests/support/world.h"

#include "storage/lmdb/folder.h"
#include "storage/lmdb/pages.h"

#include <criterion/redirect.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* These stand in front of the C library's, for LMDB too. */

static long kernel_page;

long __sysconf(int name); /* NOLINT(bugprone-reserved-identifier,cert-*) */

long sysconf(int name)
{
    return name == _SC_PAGESIZE && kernel_page ? kernel_page : __sysconf(name);
}

static bool cannot_punch, disk_is_full;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */

int fallocate(int file, int mode, off_t offset, off_t size)
{
    bool punches = mode & FALLOC_FL_PUNCH_HOLE;
    errno = punches ? EOPNOTSUPP : ENOSPC;
    return (punches ? cannot_punch : disk_is_full)
               ? -1
               : (int)syscall(SYS_fallocate, file, mode, offset, size);
}

/* The full disk stays full, whatever it is given back. */
static off_t holes_end;

static bool is_refused(int file, off_t offset, size_t size)
{
    if (!disk_is_full || offset >= holes_end)
        return false;
    off_t hole = lseek(file, offset, SEEK_HOLE);
    lseek(file, offset, SEEK_SET);
    errno = ENOSPC;
    return hole >= 0 && hole < min(offset + (off_t)size, holes_end);
}

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    return is_refused(file, offset, size) ? -1 : syscall(SYS_pwrite64, file, bytes, size, offset);
}

ssize_t writev(int file, const struct iovec *parts, int count)
{
    size_t size = 0;
    for (int i = 0; i < count; i++)
        size += parts[i].iov_len;
    return disk_is_full && is_refused(file, lseek(file, 0, SEEK_CUR), size)
               ? -1
               : syscall(SYS_writev, file, parts, count);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

struct fixture {
    struct world world;
    struct db *db;
    struct error error;
};

static void open_db(struct fixture *fixture)
{
    expect_int(db_open(fixture->world.folder, &fixture->db, &fixture->error), OK);
    db_allocate_ahead(fixture->db, 0);
}

static void start(struct fixture *fixture)
{
    world_init(&fixture->world, 1);
    open_db(fixture);
}

static void stop(struct fixture *fixture)
{
    db_close(fixture->db);
    world_destroy(&fixture->world);
}

static void commit(struct fixture *fixture, struct write_batch *batch)
{
    expect_int(db_commit(fixture->db, batch, &fixture->error), OK);
    db_allocate_ahead(fixture->db, 0);
    write_batch_free(batch);
}

/* Each of the streams gets so many blocks, full of its own number. */
static void write_streams(struct fixture *fixture, int streams, int64_t blocks)
{
    struct write_batch batch = {0};
    for (int stream = 1; stream <= streams; stream++) {
        write_batch_extend(&batch, TABLE_DATA, stream, 0);
        memset(write_batch_reserve(&batch, blocks * FOUR_PAGES), stream, blocks * FOUR_PAGES);
    }
    commit(fixture, &batch);
}

static void delete_blocks(struct fixture *fixture, int stream, int64_t end)
{
    struct write_batch batch = {0};
    write_batch_delete_range(&batch, (struct key){TABLE_DATA, stream, 0}, end);
    commit(fixture, &batch);
}

static bool has_block(struct fixture *fixture, int stream, int64_t block)
{
    uint8_t bytes[FOUR_PAGES];
    struct db_view *view = db_view_new(fixture->db);
    bool found = db_read(view, TABLE_DATA, stream, block * FOUR_PAGES, FOUR_PAGES, bytes);
    db_view_free(view);
    return found && bytes[0] == stream && bytes[FOUR_PAGES - 1] == stream;
}

static struct stat status_of(const struct fixture *fixture)
{
    struct stat status;
    expect_int(stat(db_path(fixture->db), &status), 0);
    return status;
}

static int64_t on_disk(const struct fixture *fixture)
{
    return status_of(fixture).st_blocks * S_BLKSIZE;
}

static void return_space(struct fixture *fixture)
{
    for (bool more = true; more;)
        expect_int(db_return_space(fixture->db, &more, &fixture->error), OK);
}

/* It insists that the store is sound. */
static struct snapshot snapshot_of(const struct fixture *fixture)
{
    struct snapshot snapshot;
    struct error finding = {0}, error;
    struct scan scan = {db_path(fixture->db), scan_keep_first, &finding,
                        .file = open(db_path(fixture->db), O_RDONLY | O_CLOEXEC)};
    expect_int(scan_file(&scan, &snapshot, &error), OK);
    cr_assert(!finding.code, "%s", finding.message);
    scan_close(&scan);
    return snapshot;
}

/* Of two streams of 32 MiB, the first is deleted. */
static void start_with_free_pages(struct fixture *fixture)
{
    start(fixture);
    write_streams(fixture, 2, 2048);
    delete_blocks(fixture, 1, INT64_MAX);
}

Test(db, large_kernel_pages_do_not_make_messages_larger)
{
    struct fixture fixture;
    kernel_page = 64 * KIB;
    start(&fixture);
    write_streams(&fixture, 1, 2048);
    cr_assert(status_of(&fixture).st_size < 33 * MIB);
    cr_assert(has_block(&fixture, 1, 2047));
    stop(&fixture);
}

Test(db, space_comes_back_after_a_restart_and_is_used_again)
{
    struct fixture fixture;
    start_with_free_pages(&fixture);
    delete_blocks(&fixture, 2, 2047);
    db_close(fixture.db);
    open_db(&fixture);
    cr_assert(db_space(fixture.db).returnable > 60 * MIB);
    return_space(&fixture);
    cr_assert(on_disk(&fixture) < 3 * MIB);
    expect_int(db_space(fixture.db).returnable, 0);
    cr_assert(has_block(&fixture, 2, 2047));

    int64_t length = status_of(&fixture).st_size;
    write_streams(&fixture, 1, 2048);
    expect_int(status_of(&fixture).st_size, length);
    stop(&fixture);
}

Test(db, pages_that_the_next_commits_need_are_not_worth_returning)
{
    struct fixture fixture;
    start_with_free_pages(&fixture);
    cr_assert(db_space(fixture.db).returnable > 0);
    expect_int(db_allocate_ahead(fixture.db, 16 * MIB).returnable, 0);
    stop(&fixture);
}

Test(db, a_file_system_without_holes_is_not_asked_again)
{
    struct fixture fixture;
    cannot_punch = true;
    start_with_free_pages(&fixture);
    return_space(&fixture);
    expect_int(db_space(fixture.db).returnable, 0);
    cr_assert(on_disk(&fixture) > 64 * MIB);
    stop(&fixture);
}

Test(db, deleting_among_holes_needs_nothing_of_the_disk)
{
    struct fixture fixture;
    start_with_free_pages(&fixture);
    return_space(&fixture);
    holes_end = status_of(&fixture).st_size;
    disk_is_full = true;
    int64_t before = on_disk(&fixture);
    for (int64_t block = 1; block < 1000; block++) {
        delete_blocks(&fixture, 2, block);
        if (block == 500) {
            db_close(fixture.db);
            open_db(&fixture);
        }
    }
    /* The file system's own list of the file's pieces may grow. */
    cr_assert(on_disk(&fixture) <= before + 16 * KIB);
    cr_assert(snapshot_of(&fixture).seal.retired > 0 && has_block(&fixture, 2, 999));
    stop(&fixture);
}

Test(db, a_backup_keeps_its_pages)
{
    struct fixture fixture;
    int pinned[2], done[2], status;
    char byte;
    start(&fixture);
    write_streams(&fixture, 1, 2048);
    cr_assert(pipe(pinned) == 0 && pipe(done) == 0);
    pid_t backup = fork();
    if (backup == 0) {
        struct pin *pin;
        _exit(folder_pin(fixture.world.folder, &pin, &fixture.error) != OK ||
              write(pinned[1], "", 1) != 1 || read(done[0], &byte, 1) != 1);
    }
    cr_assert(read(pinned[0], &byte, 1) == 1 && db_is_pinned(fixture.db));
    delete_blocks(&fixture, 1, INT64_MAX);
    return_space(&fixture);
    cr_assert(on_disk(&fixture) > 32 * MIB && db_space(fixture.db).returnable > 0);

    cr_assert(write(done[1], "", 1) == 1 && waitpid(backup, &status, 0) == backup && status == 0);
    cr_assert(!db_is_pinned(fixture.db));
    return_space(&fixture);
    cr_assert(on_disk(&fixture) < 3 * MIB);
    stop(&fixture);
}

/* Damage */

static void move_page(const struct fixture *fixture, bool to_file, size_t number, void *page)
{
    char *path = folder_store_path(fixture->world.folder);
    int file = open(path, O_RDWR | O_CLOEXEC);
    off_t offset = (off_t)number * PAGE_SIZE_OF_NEW;
    expect_int(to_file ? pwrite(file, page, PAGE_SIZE_OF_NEW, offset)
                       : pread(file, page, PAGE_SIZE_OF_NEW, offset),
               PAGE_SIZE_OF_NEW);
    close(file);
    free(path);
}

static void put_record(struct fixture *fixture, uint8_t value)
{
    struct write_batch batch = {0};
    *write_batch_put(&batch, (struct key){TABLE_RECORDS, 1, 1}, 1) = value;
    commit(fixture, &batch);
}

/* The pages of a quiet store come round again, so the stale ones are sound in themselves. */
Test(db, a_stale_record_or_header_is_refused)
{
    static uint8_t old[64][PAGE_SIZE_OF_NEW], now[PAGE_SIZE_OF_NEW];
    struct fixture fixture;
    start(&fixture);
    for (int value = 0; value < 20; value++)
        put_record(&fixture, value);
    size_t leaf = snapshot_of(&fixture).tables[TABLE_RECORDS].root;
    for (size_t number = 0; number <= snapshot_of(&fixture).header.last_page; number++)
        move_page(&fixture, false, number, old[number]);
    struct snapshot latest;
    int value = 20;
    do {
        put_record(&fixture, value++);
        latest = snapshot_of(&fixture);
    } while (latest.tables[TABLE_RECORDS].root != leaf && value < 100);
    db_close(fixture.db);

    const size_t pages[] = {leaf, latest.header.main.root, latest.commit % HEADER_PAGES};
    for (size_t i = 0; i < LENGTH(pages); i++) {
        move_page(&fixture, false, pages[i], now);
        move_page(&fixture, true, pages[i], old[pages[i]]);
        expect_int(db_open(fixture.world.folder, &fixture.db, &fixture.error), ERR_STORAGE);
        expect_contains(fixture.error.message, "stale");
        move_page(&fixture, true, pages[i], now);
    }
    open_db(&fixture);
    stop(&fixture);
}

Test(db, a_lost_branch_loses_no_block, .init = cr_redirect_stderr)
{
    struct fixture fixture;
    char line[1024];
    start(&fixture);
    write_streams(&fixture, 100, 10);
    move_page(&fixture, true, snapshot_of(&fixture).tables[TABLE_DATA].root,
              (uint8_t[PAGE_SIZE_OF_NEW]){0});
    cr_assert(!has_block(&fixture, 50, 5));

    delete_blocks(&fixture, 50, 5);
    expect_contains(fgets(line, sizeof(line), cr_get_redirected_stderr()), "are rebuilt");
    for (int stream = 1; stream <= 100; stream++)
        cr_assert(has_block(&fixture, stream, 4) == (stream != 50) &&
                  has_block(&fixture, stream, 5));
    expect_int(snapshot_of(&fixture).tables[TABLE_DATA].items, 995);
    stop(&fixture);
}
