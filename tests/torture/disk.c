#include "tests/torture/disk.h"

#include "base/file.h"
#include "base/map.h"
#include "tests/torture/trial.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define SECTOR 512
#define PAGE 4096

struct bytes {
    VEC(uint8_t) list;
};

struct unsynced {
    int64_t offset;
    struct bytes bytes;
    bool abandoned; /* by a sync that failed */
};

/* A file or a folder. It is held open, so that its inode number is never another's. */
struct node {
    ino_t inode;
    int held;
    bool is_folder, is_journal;
    struct bytes durable;
    VEC(struct unsynced) unsynced;
    struct map names; /* that are durable */
};

/* The calls below have no other way to their state. */
static struct {
    char *folder;
    bool watching, failed, killed;
    struct disk_plan plan;
    struct disk_call call;
    void (*meanwhile)(void *context);
    void *meanwhile_context;
    enum sabotage sabotage;
    int64_t calls;
    struct map nodes; /* by inode */
} disk;

/* The model */

static struct node *node_at(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    struct node *node = map_get_id(&disk.nodes, (int64_t)status.st_ino);
    if (node)
        return node;
    node = allocate(sizeof(*node));
    *node = (struct node){status.st_ino, (int)syscall(SYS_openat, AT_FDCWD, path, O_PATH),
                          .is_folder = S_ISDIR(status.st_mode)};
    map_put_id(&disk.nodes, (int64_t)status.st_ino, node);
    return node;
}

static struct short_text path_of(int file)
{
    return text_short("/proc/self/fd/%d", file);
}

/* Lock files hold nothing that outlasts a process. */
static bool matters(const char *name)
{
    return *name != '.' && !strstr(name, "lock");
}

static struct map names_in(const struct node *folder)
{
    struct map names = {0};
    DIR *listing = opendir(path_of(folder->held).text);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        char *path = text_format("%s/%s", path_of(folder->held).text, entry->d_name);
        if (matters(entry->d_name))
            map_put(&names, entry->d_name, node_at(path));
        free(path);
    }
    if (listing)
        closedir(listing);
    return names;
}

static void overlay(struct bytes *file, int64_t offset, const uint8_t *bytes, int64_t size)
{
    INVARIANT(bytes && size > 0);
    int64_t growth = offset + size - (int64_t)file->list.count;
    if (growth > 0) {
        vec_reserve(&file->list, growth);
        memset(file->list.items + file->list.count, 0, growth);
        file->list.count += growth;
    }
    memcpy(file->list.items + offset, bytes, size);
}

/* What a failed sync abandoned must not come back over a later write. */
static void make_durable(struct node *node, size_t index)
{
    struct unsynced write = node->unsynced.items[index];
    int64_t size = write.bytes.list.count;
    overlay(&node->durable, write.offset, write.bytes.list.items, size);
    for (struct unsynced *older = node->unsynced.items; older < node->unsynced.items + index;
         older++) {
        int64_t from = max(write.offset, older->offset);
        int64_t to = min(write.offset + size, older->offset + older->bytes.list.count);
        if (from < to)
            overlay(&older->bytes, from - older->offset,
                    write.bytes.list.items + (from - write.offset), to - from);
    }
    vec_free(&write.bytes.list);
    vec_remove(&node->unsynced, index, 1);
}

void disk_sabotage(enum sabotage which)
{
    disk.sabotage = which;
}

static bool is_sabotaged(const struct node *node, enum sabotage which)
{
    which = node->is_folder ? SABOTAGE_FOLDERS : node->is_journal ? SABOTAGE_JOURNAL : which;
    return disk.sabotage == which || disk.sabotage == SABOTAGE_ALL;
}

static void sync_node(struct node *node, enum sabotage which)
{
    if (is_sabotaged(node, which))
        return;
    if (node->is_folder) {
        map_clear(&node->names, NULL);
        node->names = names_in(node);
    }
    for (size_t i = 0; i < node->unsynced.count;)
        if (node->unsynced.items[i].abandoned)
            i++;
        else
            make_durable(node, i);
}

/* Outages */

struct loss {
    enum outage outage;
    uint64_t seed;
    struct world dice;
};

static bool survives(struct loss *loss)
{
    return loss->outage == OUTAGE_KEEPS_ALL ||
           (loss->outage != OUTAGE_DROPS_ALL &&
            world_random(&loss->dice, loss->outage == OUTAGE_TEARS_LITTLE ? 30 : 2));
}

static bool sector_survives(struct loss *loss, int64_t at, int64_t size)
{
    int64_t chosen = (int64_t)(loss->seed % ((size + SECTOR - 1) / SECTOR));
    return loss->outage == OUTAGE_LOSES_SECTOR ? at / SECTOR != chosen
           : loss->outage == OUTAGE_LOSES_REST ? at / SECTOR < chosen
                                               : survives(loss);
}

static void put(int file, const uint8_t *bytes, int64_t size, int64_t offset)
{
    cr_assert(size == 0 || syscall(SYS_pwrite64, file, bytes, size, offset) == size);
}

static void write_content(const struct node *node, struct loss *loss, int file)
{
    put(file, node->durable.list.items, node->durable.list.count, 0);
    bool backwards = loss->outage != OUTAGE_KEEPS_ALL && world_random(&loss->dice, 2);
    for (size_t i = 0, count = node->unsynced.count; i < count; i++) {
        const struct unsynced *write = &node->unsynced.items[backwards ? count - 1 - i : i];
        const uint8_t *bytes = write->bytes.list.items;
        int64_t size = write->bytes.list.count, from = 0;
        for (int64_t at = 0, part; at < size; at += part) {
            part = loss->outage == OUTAGE_DROPS_SOME
                       ? size
                       : min(size - at, SECTOR - (write->offset + at) % SECTOR);
            if (sector_survives(loss, at, size))
                continue;
            put(file, bytes + from, at - from, write->offset + from);
            from = at + part;
        }
        put(file, bytes + from, size - from, write->offset + from);
    }
}

struct rebuilding {
    const struct node *folder;
    struct map now;
    const char *path;
    struct loss *loss;
};

static void rebuild_folder(const struct node *folder, const char *path, struct loss *loss);

static void rebuild_name(void *context, const char *key, size_t size)
{
    const struct rebuilding *job = context;
    const struct node *node =
        map_get_bytes(survives(job->loss) ? &job->now : &job->folder->names, key, size);
    char *path = text_format("%s/%.*s", job->path, (int)size, key);
    if (node && node->is_folder) {
        cr_assert(mkdir(path, 0777) == 0);
        rebuild_folder(node, path, job->loss);
    } else if (node) {
        int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        write_content(node, job->loss, file);
        cr_assert(close(file) == 0);
    }
    free(path);
}

static void rebuild_removed_name(void *context, const char *key, size_t size)
{
    if (!map_get_bytes(&((const struct rebuilding *)context)->now, key, size))
        rebuild_name(context, key, size);
}

static void rebuild_folder(const struct node *folder, const char *path, struct loss *loss)
{
    struct rebuilding job = {folder, names_in(folder), path, loss};
    map_each_name(&job.now, rebuild_name, &job);
    map_each_name(&folder->names, rebuild_removed_name, &job);
    map_clear(&job.now, NULL);
}

void disk_rebuild(const char *folder, enum outage outage, uint64_t seed)
{
    rebuild_folder(node_at(disk.folder), folder, &(struct loss){outage, seed, {.random = seed}});
}

/* Watching */

static void adopt(struct node *node)
{
    char *content;
    size_t size;
    struct error error;
    if (node->is_folder) {
        node->names = names_in(node);
        map_each(struct node, child, &node->names)
            adopt(child);
        return;
    }
    cr_assert(file_read(path_of(node->held).text, &content, &size, &error) == OK);
    node->durable = (struct bytes){{(uint8_t *)content, size, size}};
}

void disk_watch(const char *folder, struct disk_plan plan)
{
    disk.folder = text_copy(folder);
    disk.plan = plan;
    disk.sabotage = SABOTAGE_NONE;
    disk.calls = 0;
    disk.failed = false;
    adopt(node_at(folder));
    disk.watching = true;
}

static void node_free(void *memory)
{
    struct node *node = memory;
    char *actual;
    size_t size;
    struct error error;
    if (!node->is_folder) {
        const struct bytes *expected = &node->durable;
        vec_each(write, &node->unsynced)
            overlay(&node->durable, write->offset, write->bytes.list.items,
                    write->bytes.list.count);
        cr_assert(file_read(path_of(node->held).text, &actual, &size, &error) == OK);
        cr_assert(size == expected->list.count &&
                      (size == 0 || memcmp(actual, expected->list.items, size) == 0),
                  "A file was written by a call that the disk does not wrap");
        free(actual);
    }
    close(node->held);
    vec_free(&node->durable.list);
    vec_each(write, &node->unsynced)
        vec_free(&write->bytes.list);
    vec_free(&node->unsynced);
    map_clear(&node->names, NULL);
    free(node);
}

void disk_unwatch(void)
{
    disk_freeze();
    map_clear(&disk.nodes, node_free);
    free(disk.folder);
}

void disk_freeze(void)
{
    disk.watching = false;
}

void disk_lose_power(enum outage outage, uint64_t seed)
{
    bool watching = disk.watching;
    disk.watching = false;
    SCRATCH_TEXT(left) = trial_folder("left");
    disk_rebuild(left, outage, seed);
    map_clear(&disk.nodes, node_free);
    trial_move_files(left, disk.folder);
    adopt(node_at(disk.folder));
    disk.watching = watching;
}

void disk_kill(void)
{
    disk.killed = true;
}

void disk_revive(void)
{
    disk.killed = false;
}

void disk_meanwhile(void (*meanwhile)(void *context), void *context)
{
    disk.meanwhile = meanwhile;
    disk.meanwhile_context = context;
}

bool disk_is_watching(void)
{
    return disk.watching;
}

struct disk_call disk_call(void)
{
    return disk.call;
}

int64_t disk_calls(void)
{
    return disk.calls;
}

bool disk_has_failed(void)
{
    return disk.failed;
}

/* The calls */

static bool is_watched_path(const char *path)
{
    return disk.watching && (text_after(path, disk.folder) || text_after(path, "/proc/self/cwd"));
}

static bool names_journal(const char *path)
{
    return strstr(path, "/geminga.journal") != NULL;
}

static struct node *watched_node(int file)
{
    char path[PATH_MAX];
    ssize_t size = disk.watching ? readlink(path_of(file).text, path, sizeof(path) - 1) : -1;
    path[max(size, 0)] = '\0';
    if (!is_watched_path(path))
        return NULL;
    struct node *node = node_at(path_of(file).text);
    node->is_journal = names_journal(path);
    return node;
}

/* Returns whether the process lives to make the call. */
static bool point(struct disk_call call)
{
    if (disk.killed)
        return false;
    disk.call = call;
    disk.watching = false;
    if (disk.plan.on_point)
        disk.plan.on_point(disk.plan.context);
    disk.watching = true;
    if (disk.meanwhile)
        disk.meanwhile(disk.meanwhile_context);
    return !disk.killed;
}

static bool fails(void)
{
    if (disk.killed || ++disk.calls != disk.plan.failing_call)
        return false;
    disk.failed = true;
    errno = EIO;
    return true;
}

static bool is_refused(struct disk_call call)
{
    bool refused = !point(call) || fails();
    errno = refused ? EIO : errno;
    return refused;
}

/* The bytes are a copy by now, which the real disk would not take directly. */
static void write_really(int file, int flags, const struct unsynced *write)
{
    cr_assert(!(flags & O_DIRECT) || fcntl(file, F_SETFL, flags & ~O_DIRECT) == 0);
    put(file, write->bytes.list.items, write->bytes.list.count, write->offset);
    cr_assert(!(flags & O_DIRECT) || fcntl(file, F_SETFL, flags) == 0);
}

static ssize_t write_at(struct node *node, int file, const struct iovec *parts, int count,
                        int64_t offset)
{
    int flags = fcntl(file, F_GETFL);
    ssize_t size = 0, grain = flags & O_DIRECT ? PAGE : SECTOR;
    for (const struct iovec *part = parts; part < parts + count; part++) {
        size += (ssize_t)part->iov_len;
        cr_assert(!(flags & O_DIRECT) ||
                      ((uintptr_t)part->iov_base | part->iov_len | offset) % PAGE == 0,
                  "A direct write is not aligned");
    }
    struct disk_call call = {CALL_WRITE, .on_journal = node->is_journal};
    if (!point(call) || size == 0)
        return size;
    bool failing = fails();
    if (failing && disk.plan.failure == FAILURE_CLEAN)
        return -1;
    struct unsynced write = {.offset = offset};
    for (int i = 0; i < count; i++)
        vec_append(&write.bytes.list, parts[i].iov_base, parts[i].iov_len);
    bool is_short = failing && size >= 2 * grain;
    if (is_short)
        write.bytes.list.count = size = size / 2 / grain * grain;
    write_really(file, flags, &write);
    vec_push(&node->unsynced, write);
    if (failing)
        return is_short ? size : -1;
    if (flags & O_DSYNC && point((struct disk_call){CALL_SYNC, node->is_journal, offset}) &&
        !is_sabotaged(node, SABOTAGE_HEADERS))
        make_durable(node, node->unsynced.count - 1);
    return size;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */

ssize_t pwrite(int file, const void *bytes, size_t size, off_t offset)
{
    struct node *node = watched_node(file);
    return node ? write_at(node, file, &(struct iovec){(void *)bytes, size}, 1, offset)
                : syscall(SYS_pwrite64, file, bytes, size, offset);
}

ssize_t writev(int file, const struct iovec *parts, int count)
{
    struct node *node = watched_node(file);
    if (!node)
        return syscall(SYS_writev, file, parts, count);
    ssize_t written = write_at(node, file, parts, count, lseek(file, 0, SEEK_CUR));
    if (written > 0)
        lseek(file, written, SEEK_CUR);
    return written;
}

ssize_t write(int file, const void *bytes, size_t size)
{
    return writev(file, &(struct iovec){(void *)bytes, size}, 1);
}

/* A hole is an unsynced write of zeros. Setting space aside changes no byte, and is slow, so
 * a disk that is not watched refuses it. */
int fallocate(int file, int mode, off_t offset, off_t size)
{
    struct stat status;
    if (!disk.watching && !(mode & FALLOC_FL_PUNCH_HOLE)) {
        errno = EOPNOTSUPP;
        return -1;
    }
    struct node *node = mode & FALLOC_FL_PUNCH_HOLE ? watched_node(file) : NULL;
    if (node && is_refused((struct disk_call){.kind = CALL_HOLE}))
        return -1;
    if (node && fstat(file, &status) == 0 && offset < status.st_size) {
        size_t count = min(size, status.st_size - offset);
        vec_push(&node->unsynced,
                 (struct unsynced){offset, .bytes = {{allocate_zeroed(count), count, count}}});
    }
    return (int)syscall(SYS_fallocate, file, mode, offset, size);
}

ssize_t pread(int file, void *bytes, size_t size, off_t offset)
{
    return watched_node(file) && fails() ? -1 : syscall(SYS_pread64, file, bytes, size, offset);
}

/* Nothing here outlasts the test, so the real disk is spared. */
static int sync_file(int file, enum sabotage which)
{
    struct node *node = watched_node(file);
    if (!node ||
        !point((struct disk_call){CALL_SYNC, node->is_journal,
                                  node->unsynced.count > 0 ? node->unsynced.items[0].offset : -1}))
        return 0;
    if (fails()) {
        vec_each(write, &node->unsynced)
            write->abandoned = true;
        return -1;
    }
    sync_node(node, which);
    return 0;
}

int fsync(int file)
{
    return sync_file(file, SABOTAGE_OBJECTS);
}

int fdatasync(int file)
{
    return sync_file(file, SABOTAGE_PAGES);
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    if (is_watched_path(path) &&
        (flags & O_CREAT
             ? is_refused((struct disk_call){CALL_CREATE, .on_journal = names_journal(path)})
             : fails()))
        return -1;
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int rename(const char *from, const char *to)
{
    return is_watched_path(to) && is_refused((struct disk_call){.kind = CALL_OTHER})
               ? -1
               : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlink(const char *path)
{
    if (is_watched_path(path) &&
        is_refused((struct disk_call){access(path, F_OK) == 0 ? CALL_REMOVE : CALL_OTHER,
                                      .on_journal = names_journal(path)}))
        return -1;
    return unlinkat(AT_FDCWD, path, 0);
}

int mkdir(const char *path, mode_t mode)
{
    return is_watched_path(path) && is_refused((struct disk_call){.kind = CALL_OTHER})
               ? -1
               : mkdirat(AT_FDCWD, path, mode);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
