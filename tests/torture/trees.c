/* The trials of LMDB's file by itself, with hundreds of streams and so with deep trees. One damages
 * the trees, which must be mended at little loss. The other gives space back. Both lose power on
 * the way. */
#include "tests/torture/spoil.h"
#include "tests/torture/trial.h"

#include "storage/lmdb/folder.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define STREAMS 500
#define CASES_PER_SEED 50
#define POWER_CASE_EVERY 25
#define POWER_POINT_EVERY 8
#define HOLE_ROUNDS 6

/* A wrong key or pointer may spoil the block that it comes to stand for, too. */
#define MOST_HARMED_BY_A_FLIP 2

/* Each stream has bytes from `first` up to `end` in the data, and a 16th as many in the index. The
 * store has these as a record. */
struct extents {
    int64_t commit;
    struct extent {
        int64_t first, end;
    } of[STREAMS];
};

#define GRAIN (16 * ROW_SIZE)

struct run {
    struct spoiler spoiler;
    struct spoil spoil;
    char *folder, *path;
    struct db *db;
    struct extents extents;
    int64_t confirmed;
    bool loses_power;

    struct tally {
        int64_t cases, mended, refused, harmed, points, returned;
    } * tally; /* in memory that children share */
};

static int64_t pick(struct run *run, int64_t limit)
{
    return world_random(&run->spoiler.dice, limit);
}

static int64_t scaled(enum table table, int64_t offset)
{
    return table == TABLE_INDEX ? offset / 16 : offset;
}

static void fill(enum table table, int stream, int64_t offset, int64_t size, uint8_t *out)
{
    for (int64_t at = 0; at < size; at += 8)
        memcpy(out + at, &(int64_t){(offset + at) << 24 | stream << 8 | table}, 8);
}

static void change(struct write_batch *batch, int stream, struct extent *extent, int64_t first,
                   int64_t end)
{
    for (enum table table = TABLE_INDEX; table <= TABLE_DATA; table++) {
        int64_t offset = scaled(table, extent->end), size = scaled(table, end) - offset;
        write_batch_extend(batch, table, stream, offset);
        if (size > 0)
            fill(table, stream, offset, size, write_batch_reserve(batch, size));
        write_batch_delete_range(batch, (struct key){table, stream, 0},
                                 scaled(table, first) / block_size(table));
    }
    *extent = (struct extent){first, end};
}

/* One stream in `every` grows, and may be trimmed to what is new. */
static void commit(struct run *run, int64_t every, int64_t most_grains, bool trims)
{
    struct write_batch batch = {0};
    struct error error;
    for (int stream = 0; stream < STREAMS; stream++) {
        struct extent *extent = &run->extents.of[stream];
        int64_t grains = stream % 25 == 0 ? 1 + pick(run, most_grains) : extent->end < 2 * GRAIN;
        if (pick(run, every) == 0)
            change(&batch, stream, extent, trims ? extent->end : extent->first,
                   extent->end + GRAIN * max(grains, trims));
    }
    run->extents.commit++;
    memcpy(write_batch_put(&batch, (struct key){TABLE_RECORDS, 0, 0}, sizeof(run->extents)),
           &run->extents, sizeof(run->extents));
    cr_assert(db_commit(run->db, &batch, &error) == OK, "%s", error.message);
    run->confirmed = run->extents.commit;
    write_batch_free(&batch);
}

static enum err load_extents(void *extents, UNUSED int64_t id, struct slice value,
                             UNUSED struct error *error)
{
    memcpy(extents, value.data, value.size);
    return OK;
}

static bool is_whole(struct db_view *view, enum table table, int stream, struct extent extent)
{
    int64_t first = scaled(table, extent.first), size = scaled(table, extent.end) - first;
    uint8_t *bytes = allocate(2 * size + 1);
    fill(table, stream, first, size, bytes + size);
    bool whole =
        db_read(view, table, stream, first, size, bytes) && memcmp(bytes, bytes + size, size) == 0;
    free(bytes);
    return whole;
}

/* Returns how many streams are not what the view's own record says. */
static int64_t count_harmed(struct db_view *view, int64_t least_commit)
{
    struct extents extents = {0};
    struct error error;
    cr_assert(db_each_record(view, TABLE_RECORDS, 0, load_extents, &extents, &error) == OK, "%s",
              error.message);
    cr_assert(extents.commit >= least_commit, "A commit is lost");
    int64_t harmed = 0;
    for (int stream = 0; stream < STREAMS; stream++)
        harmed += !is_whole(view, TABLE_INDEX, stream, extents.of[stream]) ||
                  !is_whole(view, TABLE_DATA, stream, extents.of[stream]);
    return harmed;
}

static int64_t harmed_now(struct db *db, int64_t least_commit)
{
    struct db_view *view = db_view_new(db);
    int64_t harmed = count_harmed(view, least_commit);
    db_view_free(view);
    return harmed;
}

static struct error first_finding(const char *path, enum scan_depth depth)
{
    struct error finding = {0}, error;
    struct scan scan = {path, scan_keep_first, &finding, .depth = depth};
    cr_assert(scan_open(&scan, &error) == OK, "%s", error.message);
    if (scan.unsound_records > 0)
        scan_keep_first(&finding, "A record does not match its checksum");
    scan_close(&scan);
    return finding;
}

static struct db *open_db(const char *folder)
{
    struct db *db;
    struct error error;
    cr_assert(db_open(folder, &db, &error) == OK, "%s", error.message);
    return db;
}

static void commit_nothing(struct db *db)
{
    struct error error;
    cr_assert(db_commit(db, &(struct write_batch){0}, &error) == OK, "%s", error.message);
}

static void cut_power(void *context)
{
    struct run *run = context;
    if (!run->loses_power || pick(run, POWER_POINT_EVERY) != 0)
        return;
    char *folder = trial_folder("outage"), *path = folder_store_path(folder);
    disk_rebuild(folder, pick(run, OUTAGE_COUNT), run->tally->points++);
    struct error finding = first_finding(path, SCAN_ALL);
    cr_assert(run->spoil.offset > 0 || !finding.code, "The check finds: %s", finding.message);
    struct db *db = open_db(folder);
    commit_nothing(db);
    cr_assert(harmed_now(db, run->confirmed) <= (run->spoil.offset ? MOST_HARMED_BY_A_FLIP : 0));
    db_close(db);
    free(path);
    free(folder);
}

static void begin(struct run *run, struct tally *tally, int64_t seed)
{
    *run = (struct run){.spoiler.dice.random = seed, .tally = tally, .folder = trial_folder("db")};
    run->path = folder_store_path(run->folder);
    trial_describe("seed %" PRId64, seed);
    disk_watch(run->folder, (struct disk_plan){.on_point = cut_power, .context = run});
    run->db = open_db(run->folder);
}

static void finish(struct run *run)
{
    disk_unwatch();
    free(run->path);
    free(run->folder);
}

/* Damage */

static int try_case(void *context)
{
    struct run *run = context;
    struct error error;
    bool loses_power = run->spoil.kind == SPOIL_FLIP && pick(run, POWER_CASE_EVERY) == 0;
    if (!loses_power)
        disk_freeze();
    spoil_apply(&run->spoiler, &run->spoil, run->path);
    bool found = first_finding(run->path, SCAN_ALL).code;
    cr_assert(found || !run->spoil.must_be_found, "The check has passed a stale page");
    if (db_open(run->folder, &run->db, &error) != OK) {
        cr_assert(found && spoil_may_refuse(&run->spoiler, &run->spoil), "%s", error.message);
        run->tally->refused++;
        return EXIT_SUCCESS;
    }
    struct db_view *early = db_view_new(run->db);
    int64_t harmed_early = count_harmed(early, run->confirmed);

    *trial_complaints() = (struct complaints){0};
    run->loses_power = loses_power;
    commit_nothing(run->db);
    run->loses_power = false;
    run->tally->mended += trial_complaints()->advised;
    cr_assert(found || !trial_complaints()->advised, "The check has passed what needs mending");
    int64_t harmed = harmed_now(run->db, run->confirmed);
    cr_assert(run->spoil.kind != SPOIL_FLIP || harmed <= MOST_HARMED_BY_A_FLIP,
              "A flip has harmed %" PRId64 " streams", harmed);
    run->tally->harmed += harmed;

    /* All that was there is deleted, and what is written instead must be whole. */
    for (int i = 0; i < 5; i++) {
        commit(run, 1, 20, true);
        if (i == 2) {
            cr_assert(count_harmed(early, 0) <= harmed_early, "A reader's pages are reused");
            db_view_release(early);
        }
        cr_assert(harmed_now(run->db, run->confirmed) == 0, "New blocks are harmed");
    }
    error = first_finding(run->path, SCAN_TREES);
    cr_assert(!error.code, "The trees are still damaged: %s", error.message);
    return EXIT_SUCCESS;
}

/* The child has changed the file, unseen by this process's disk. */
static void restore(const struct run *run)
{
    const struct version *version = run->spoiler.versions;
    FILE *file = fopen(run->path, "we");
    cr_assert(fwrite(version->bytes, 1, version->size, file) == version->size && fclose(file) == 0);
}

void trial_trees(int64_t first, int64_t end)
{
    struct tally *tally = trial_shared_memory(sizeof(*tally));
    struct run run;
    for (int64_t seed = first; seed < end; seed++) {
        begin(&run, tally, seed);
        for (int i = 0; i < 2 * KEPT_VERSIONS; i++) {
            commit(&run, i == 0 ? 1 : 1 + pick(&run, 40), 100, i % 5 == 4);
            spoiler_note_version(&run.spoiler, run.path);
        }
        db_close(run.db);
        spoiler_survey(&run.spoiler, run.path);
        for (int i = 0; i < CASES_PER_SEED; i++, tally->cases++) {
            run.spoil = spoil_pick(&run.spoiler, i % 3 == 2 ? SPOIL_STALE : SPOIL_FLIP);
            trial_describe("seed %" PRId64 ", byte %" PRId64 ", mask %d", seed, run.spoil.offset,
                           run.spoil.mask);
            int code = trial_fork(try_case, &run);
            cr_assert(code == EXIT_SUCCESS, "It ended with %d", code);
            restore(&run);
        }
        spoiler_free(&run.spoiler);
        finish(&run);
    }
    printf("Damaged trees: %" PRId64 " flipped bytes and stale pages. %" PRId64
           " were refused and %" PRId64 " mended, through %" PRId64
           " losses of power. They harmed %" PRId64 " streams in all, of %d in each store\n",
           tally->cases, tally->refused, tally->mended, tally->points, tally->harmed, STREAMS);
    munmap(tally, sizeof(*tally));
}

/* Holes */

static int64_t size_on_disk(const char *path)
{
    struct stat status;
    cr_assert(stat(path, &status) == 0);
    return status.st_blocks * S_BLKSIZE;
}

static void return_space(struct run *run)
{
    struct error error;
    int64_t before = size_on_disk(run->path);
    db_allocate_ahead(run->db, 0);
    for (bool more = true; more;)
        cr_assert(db_return_space(run->db, &more, &error) == OK, "%s", error.message);
    run->tally->returned += max(before - size_on_disk(run->path), 0);
}

void trial_holes(int64_t first, int64_t end)
{
    struct tally tally = {0};
    struct run run;
    for (int64_t seed = first; seed < end; seed++) {
        begin(&run, &tally, seed);
        for (int round = 0; round < HOLE_ROUNDS; round++) {
            run.loses_power = false;
            commit(&run, 1, 400, false);
            struct db_view *reader = db_view_new(run.db);
            if (round % 3 == 1)
                count_harmed(reader, run.confirmed);
            commit(&run, 1, 1, true);
            run.loses_power = true;
            return_space(&run);
            cr_assert(count_harmed(reader, 0) == 0, "A reader's pages are gone");
            db_view_free(reader);
            commit(&run, 50, 100, false);
            if (round % 3 == 2) {
                db_close(run.db);
                run.db = open_db(run.folder);
            }
        }
        run.loses_power = false;
        db_close(run.db);
        finish(&run);
    }
    cr_assert(tally.returned > 0);
    printf("Holes: %" PRId64 " losses of power while %" PRId64
           " MiB were given back and used again. Nothing was lost\n",
           tally.points, tally.returned / MIB);
}
