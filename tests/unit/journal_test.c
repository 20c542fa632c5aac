/* The journal's file: what a scan makes of tears, damage and records that are not its own. */
#include "tests/support/folders.h"

#include "storage/journal/ring.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SECTOR 512

struct fixture {
    struct world world;
    struct journal *journal;
    struct ring ring;
    struct journal_scan scan;
    struct error damage;
};

static uint8_t content[3 * MIB];

static void start(struct fixture *fixture)
{
    struct error error;
    *fixture = (struct fixture){0};
    world_init(&fixture->world, 7);
    const char *folder = fixture->world.folder;
    expect_int(journal_create(folder, folder, &fixture->journal, &error), OK);
    for (size_t i = 0; i < sizeof(content); i++)
        content[i] = i * i >> 7;
}

static void stop(struct fixture *fixture)
{
    journal_close(fixture->journal);
    ring_free(&fixture->ring);
    vec_free(&fixture->scan.records);
    world_destroy(&fixture->world);
}

static struct journal_record write_bytes(struct fixture *fixture, const uint8_t *bytes,
                                         int64_t size)
{
    struct error error;
    int64_t padding;
    struct journal_record record = ring_place(&fixture->ring, size, 0, &padding);
    struct slice pieces[] = {slice_of(bytes, size / 3),
                             slice_of(bytes + size / 3, size - size / 3)};
    expect_int(journal_write(fixture->journal, record, padding, pieces, LENGTH(pieces), &error),
               OK);
    return record;
}

static struct journal_record write_pages(struct fixture *fixture, int64_t pages)
{
    return write_bytes(fixture, content, pages * JOURNAL_PAGE - JOURNAL_HEADS);
}

static void note_damage(void *damage, const char *what)
{
    error_format(damage, ERR_STORAGE, "%s", what);
}

/* Returns how many records count, for a mark from the ring's start up to `end`. */
static size_t scan_before(struct fixture *fixture, int64_t end, int64_t before)
{
    vec_free(&fixture->scan.records);
    fixture->damage = (struct error){0};
    fixture->scan = (struct journal_scan){
        {.start = fixture->ring.start, end}, before, .on_damage = note_damage, &fixture->damage};
    journal_scan(fixture->journal, &fixture->scan);
    return fixture->scan.records.count;
}

static size_t scan(struct fixture *fixture)
{
    return scan_before(fixture, fixture->ring.start, INT64_MAX);
}

static void put(struct fixture *fixture, int64_t offset, const void *bytes, size_t size)
{
    int file = open(journal_path(fixture->journal), O_WRONLY | O_CLOEXEC);
    expect_int(pwrite(file, bytes, size, offset), size);
    close(file);
}

static void lose_sector(struct fixture *fixture, struct journal_record record, int64_t sector)
{
    put(fixture, journal_disk_size(record.offset) + sector * SECTOR, (uint8_t[SECTOR]){0}, SECTOR);
}

static void expect_round_trips(struct fixture *fixture)
{
    static const int64_t sizes[] = {3,    391,  392,      393,      3919,
                                    3920, 3921, 64 * KIB, MIB - 99, 2 * MIB + 1};
    static uint8_t back[sizeof(content)];
    for (size_t i = 0; i < LENGTH(sizes); i++)
        write_bytes(fixture, content + i, sizes[i]);
    expect_int(scan(fixture), LENGTH(sizes));
    expect_text(fixture->damage.message, "");
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        int64_t offset = fixture->scan.records.items[i].offset + JOURNAL_HEADS;
        cr_assert(journal_read(fixture->journal, offset, sizes[i], back));
        expect_int(memcmp(back, content + i, sizes[i]), 0);
    }
}

Test(journal, records_of_sizes_around_every_boundary_come_back_whole)
{
    struct fixture fixture;
    start(&fixture);
    expect_round_trips(&fixture);
    stop(&fixture);
}

/* Has the kernel answer this process as such a file system would. Each test has its own process. */
static bool refuse_direct_writes(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fcntl, 0, 5),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, F_SETFL, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_DIRECT, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(steps), steps}) ==
               0;
}

Test(journal, works_on_a_file_system_that_refuses_direct_writes)
{
    struct fixture fixture;
    if (!refuse_direct_writes())
        cr_skip_test("This system has no seccomp");
    start(&fixture);
    cr_assert(open(journal_path(fixture.journal), O_WRONLY | O_DIRECT | O_CLOEXEC) < 0);
    expect_round_trips(&fixture);
    stop(&fixture);
}

Test(journal, a_last_record_that_lacks_any_sector_is_torn_and_no_damage)
{
    for (int sector = 0; sector < 16; sector++) {
        struct fixture fixture;
        start(&fixture);
        write_pages(&fixture, 1);
        struct journal_record last = write_pages(&fixture, 2);
        lose_sector(&fixture, last, sector);
        expect_int(scan(&fixture), 1);
        expect_int(fixture.scan.torn.size, sector == 0 ? 0 : last.size);
        expect_text(fixture.damage.message, "");
        stop(&fixture);
    }
}

/* The record's own checksums then tell of the damage. */
Test(journal, no_flipped_byte_makes_the_last_record_look_torn)
{
    struct fixture fixture;
    start(&fixture);
    write_pages(&fixture, 1);
    for (int64_t at = 0; at < 2 * SECTOR; at++) {
        folder_flip(fixture.world.folder, JOURNAL, at);
        cr_assert(scan(&fixture) == 1 && !fixture.damage.code, "At byte %" PRId64, at);
        folder_flip(fixture.world.folder, JOURNAL, at);
    }
    stop(&fixture);
}

Test(journal, a_lost_record_is_damage_if_another_follows_or_the_mark_has_it)
{
    struct fixture fixture;
    start(&fixture);
    write_pages(&fixture, 1);
    lose_sector(&fixture, write_pages(&fixture, 1), 0);
    expect_int(scan_before(&fixture, fixture.ring.end, INT64_MAX), 1);
    expect_contains(fixture.damage.message, "lacks 4096 bytes");

    struct journal_record third = write_pages(&fixture, 1);
    expect_int(scan(&fixture), 2);
    expect_contains(fixture.damage.message, "lacks 4096 bytes");
    lose_sector(&fixture, third, 3);
    expect_int(scan(&fixture), 1);
    expect_contains(fixture.damage.message, "lacks 4096 bytes");
    stop(&fixture);
}

Test(journal, a_file_that_is_cut_short_is_damage_unless_the_last_write_was_growing_it)
{
    struct fixture fixture;
    start(&fixture);
    write_pages(&fixture, 1);
    write_pages(&fixture, 1);
    int64_t before = journal_disk_size(fixture.ring.file_size);
    write_pages(&fixture, 100);
    expect_int(truncate(journal_path(fixture.journal), before + 5000), 0);
    expect_int(scan(&fixture), 2);
    expect_text(fixture.damage.message, "");
    expect_int(truncate(journal_path(fixture.journal), 8192), 0);
    scan(&fixture);
    expect_contains(fixture.damage.message, "cut short");
    stop(&fixture);
}

Test(journal, a_cut_between_records_that_each_made_the_file_longer_is_damage)
{
    struct fixture fixture;
    start(&fixture);
    write_pages(&fixture, 100);
    int64_t first_end = journal_disk_size(fixture.ring.file_size);
    write_pages(&fixture, 100);
    write_pages(&fixture, 100);
    expect_int(truncate(journal_path(fixture.journal), first_end), 0);
    scan(&fixture);
    expect_contains(fixture.damage.message, "cut short");
    stop(&fixture);
}

Test(journal, nothing_of_an_earlier_lap_counts)
{
    struct fixture fixture;
    start(&fixture);
    for (int i = 0; i < 4; i++)
        write_pages(&fixture, 40);
    struct buffer *lap = folder_read(fixture.world.folder, JOURNAL);
    fixture.ring.start = fixture.ring.end;
    ring_release(&fixture.ring);
    struct journal_record record = write_pages(&fixture, 40);
    expect_int(record.offset, JOURNAL_FIRST_SIZE);
    expect_int(scan(&fixture), 1);
    expect_int(fixture.scan.records.items[0].position, record.position);

    /* The old sector has the very same content, and only its stamp differs. */
    put(&fixture, 17 * SECTOR, lap->bytes + 17 * SECTOR, SECTOR);
    expect_int(scan(&fixture), 0);
    expect_int(fixture.scan.torn.size, record.size);
    expect_text(fixture.damage.message, "");
    buffer_release(lap);
    stop(&fixture);
}

Test(journal, neither_another_stores_record_nor_a_misplaced_one_counts)
{
    struct fixture fixture, other;
    start(&fixture);
    start(&other);
    write_pages(&fixture, 1);
    for (int i = 0; i < 2; i++)
        write_pages(&other, 1);
    struct buffer *own = folder_read(fixture.world.folder, JOURNAL);
    struct buffer *foreign = folder_read(other.world.folder, JOURNAL);
    put(&fixture, 8192, foreign->bytes + 8192, 4096);
    put(&fixture, 12288, own->bytes + 4096, 4096);
    expect_int(scan(&fixture), 1);
    expect_int(fixture.scan.torn.size, 0);
    expect_text(fixture.damage.message, "");
    buffer_release(own);
    buffer_release(foreign);
    stop(&other);
    stop(&fixture);
}

Test(journal, records_from_a_given_position_on_count_as_never_written)
{
    struct fixture fixture;
    struct error error;
    start(&fixture);
    for (int i = 0; i < 4; i++)
        write_pages(&fixture, 1);
    expect_int(scan_before(&fixture, 0, JOURNAL_PAGE), 1);
    expect_text(fixture.damage.message, "");
    expect_int(scan_before(&fixture, 3 * JOURNAL_PAGE, JOURNAL_PAGE), 3);
    expect_int(journal_settle(fixture.journal, &fixture.scan, &error), OK);
    expect_int(scan(&fixture), 3);
    expect_int(fixture.scan.torn.size, 0);
    stop(&fixture);
}
