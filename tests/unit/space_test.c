#include "tests/support/world.h"

#include "storage/managed_ledger.h"

#include <criterion/redirect.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#define DISK_SIZE (32 * MIB)
#define PAGE 4096

static bool small_disk;

/* Stands in front of the C library's. The small disk holds only this file. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fstatvfs(int file, struct statvfs *disk)
{
    struct stat status;
    if (!small_disk)
        return statvfs(text_short("/proc/self/fd/%d", file).text, disk);
    cr_assert(fstat(file, &status) == 0);
    cr_assert(status.st_size <= DISK_SIZE, "The disk has overflowed");
    *disk = (struct statvfs){.f_frsize = PAGE,
                             .f_blocks = DISK_SIZE / PAGE,
                             .f_bavail = (DISK_SIZE - status.st_blocks * S_BLKSIZE) / PAGE};
    return 0;
}

static long file_system;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int statfs(UNUSED const char *path, struct statfs *status)
{
    *status = (struct statfs){.f_type = file_system};
    return 0;
}

struct fixture {
    struct world world;
    struct store *store;
};

static void start(struct fixture *fixture)
{
    struct error error;
    small_disk = true;
    world_init(&fixture->world, 1);
    expect_int(store_open(&fixture->world.env, fixture->world.folder, MIB, &fixture->store, &error),
               OK);
}

/* Lets the store go idle, too. */
static void commit(struct fixture *fixture)
{
    for (int i = 0; i < 2; i++) {
        world_set_clock(&fixture->world, fixture->world.env.now_ms + SECONDS(1));
        env_begin_turn(&fixture->world.env);
        do
            store_end_turn(fixture->store);
        while (world_run_any_job(&fixture->world));
    }
}

static void append(struct managed_ledger *ml, size_t size)
{
    static const uint8_t bytes[MIB];
    managed_ledger_append(ml, &(struct entry_info){.messages = 1}, slice_of(bytes, size));
}

static struct managed_ledger *fill(struct fixture *fixture)
{
    struct managed_ledger *ml = managed_ledger_create(fixture->store);
    while (!store_is_full(fixture->store)) {
        append(ml, 256 * KIB);
        commit(fixture);
    }
    return ml;
}

static void stop(struct fixture *fixture)
{
    store_close(fixture->store);
    world_destroy(&fixture->world);
}

Test(space, a_commit_counts_as_soon_as_it_is_done)
{
    struct fixture fixture;
    start(&fixture);
    struct managed_ledger *ml = managed_ledger_create(fixture.store);
    for (int i = 0; i < 25; i++)
        append(ml, MIB);
    store_end_turn(fixture.store);
    world_run_job(&fixture.world, LANE_WRITER);
    cr_assert(store_is_full(fixture.store));
    stop(&fixture);
}

Test(space, scattered_free_pages_do_not_let_the_disk_overflow)
{
    struct fixture fixture;
    VEC(struct managed_ledger *) managed_ledgers = {0};
    start(&fixture);
    while (!store_is_full(fixture.store)) {
        for (int i = 0; i < 200; i++) {
            vec_push(&managed_ledgers, managed_ledger_create(fixture.store));
            append(*vec_last(&managed_ledgers), 3000);
        }
        commit(&fixture);
    }
    for (size_t i = 0; i < managed_ledgers.count; i += 2)
        managed_ledger_delete(managed_ledgers.items[i]);
    commit(&fixture);
    cr_assert(!store_is_full(fixture.store));

    managed_ledger_delete(fill(&fixture));
    for (size_t i = 1; i < managed_ledgers.count; i += 2)
        managed_ledger_delete(managed_ledgers.items[i]);
    commit(&fixture);
    cr_assert(!store_is_full(fixture.store));
    vec_free(&managed_ledgers);
    stop(&fixture);
}

Test(space, a_folder_on_the_network_is_refused)
{
    struct fixture fixture;
    struct error error;
    file_system = NFS_SUPER_MAGIC;
    world_init(&fixture.world, 1);
    expect_int(store_open(&fixture.world.env, fixture.world.folder, MIB, &fixture.store, &error),
               ERR_STORAGE);
    expect_contains(error.message, "is on NFS");
    world_destroy(&fixture.world);
}

Test(space, a_folder_that_may_be_shared_with_a_virtual_machine_is_named, .init = cr_redirect_stderr)
{
    struct fixture fixture;
    char line[512];
    file_system = FUSE_SUPER_MAGIC;
    start(&fixture);
    expect_contains(fgets(line, sizeof(line), cr_get_redirected_stderr()), "Use a named volume");
    stop(&fixture);
}
