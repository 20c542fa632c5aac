#include "tests/torture/disk.h"

#include "base/file.h"
#include "base/map.h"
#include "tests/support/world.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define SECTOR 512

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
    bool is_folder;
    struct bytes durable;
    VEC(struct unsynced) unsynced;
    struct map names; /* that are durable */
};

/* The calls below have no other way to their state. */
static struct {
    char *folder;
    bool watching, failed;
    struct disk_plan plan;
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

static bool is_sabotaged(enum sabotage which)
{
    return disk.sabotage == which || disk.sabotage == SABOTAGE_ALL;
}

static void sync_node(struct node *node, enum sabotage which)
{
    if (is_sabotaged(node->is_folder ? SABOTAGE_FOLDERS : which))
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

static bool survives(struct world *dice, enum outage outage)
{
    return outage == OUTAGE_KEEPS_ALL ||
           (outage != OUTAGE_DROPS_ALL &&
            world_random(dice, outage == OUTAGE_TEARS_LITTLE ? 30 : 2));
}

static struct bytes content_after(const struct node *node, enum outage outage, struct world *dice)
{
    struct bytes content = {0};
    vec_reserve(&content.list, node->durable.list.count);
    if (node->durable.list.count > 0)
        overlay(&content, 0, node->durable.list.items, node->durable.list.count);
    bool backwards = outage != OUTAGE_KEEPS_ALL && world_random(dice, 2);
    for (size_t i = 0, count = node->unsynced.count; i < count; i++) {
        const struct unsynced *write = &node->unsynced.items[backwards ? count - 1 - i : i];
        int64_t size = write->bytes.list.count;
        for (int64_t at = 0, part; at < size; at += part) {
            part = outage == OUTAGE_DROPS_SOME
                       ? size
                       : min(size - at, SECTOR - (write->offset + at) % SECTOR);
            if (survives(dice, outage))
                overlay(&content, write->offset + at, write->bytes.list.items + at, part);
        }
    }
    return content;
}

struct rebuilding {
    const struct node *folder;
    struct map now;
    const char *path;
    enum outage outage;
    struct world *dice;
};

static void rebuild_folder(const struct node *folder, const char *path, enum outage outage,
                           struct world *dice);

static void rebuild_name(void *context, const char *key, size_t size)
{
    const struct rebuilding *job = context;
    const struct node *node = map_get_bytes(
        survives(job->dice, job->outage) ? &job->now : &job->folder->names, key, size);
    char *path = text_format("%s/%.*s", job->path, (int)size, key);
    if (node && node->is_folder) {
        cr_assert(mkdir(path, 0777) == 0);
        rebuild_folder(node, path, job->outage, job->dice);
    } else if (node) {
        struct bytes content = content_after(node, job->outage, job->dice);
        FILE *file = fopen(path, "we");
        cr_assert(fwrite(content.list.items, 1, content.list.count, file) == content.list.count &&
                  fclose(file) == 0);
        vec_free(&content.list);
    }
    free(path);
}

static void rebuild_removed_name(void *context, const char *key, size_t size)
{
    if (!map_get_bytes(&((const struct rebuilding *)context)->now, key, size))
        rebuild_name(context, key, size);
}

static void rebuild_folder(const struct node *folder, const char *path, enum outage outage,
                           struct world *dice)
{
    struct rebuilding job = {folder, names_in(folder), path, outage, dice};
    map_each_name(&job.now, rebuild_name, &job);
    map_each_name(&folder->names, rebuild_removed_name, &job);
    map_clear(&job.now, NULL);
}

void disk_rebuild(const char *folder, enum outage outage, uint64_t seed)
{
    rebuild_folder(node_at(disk.folder), folder, outage, &(struct world){.random = seed});
}

/* Watching */

void disk_watch(const char *folder, struct disk_plan plan)
{
    disk.folder = text_copy(folder);
    disk.plan = plan;
    disk.sabotage = SABOTAGE_NONE;
    disk.calls = 0;
    disk.failed = false;
    disk.watching = true;
}

static void node_free(void *memory)
{
    struct node *node = memory;
    char *actual;
    size_t size;
    struct error error;
    if (!node->is_folder) {
        struct bytes expected = content_after(node, OUTAGE_KEEPS_ALL, NULL);
        cr_assert(file_read(path_of(node->held).text, &actual, &size, &error) == OK);
        cr_assert(size == expected.list.count && memcmp(actual, expected.list.items, size) == 0,
                  "A file was written by a call that the disk does not wrap");
        vec_free(&expected.list);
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

static struct node *watched_node(int file)
{
    char path[PATH_MAX] = "";
    bool watched = disk.watching && readlink(path_of(file).text, path, sizeof(path) - 1) > 0 &&
                   is_watched_path(path);
    return watched ? node_at(path_of(file).text) : NULL;
}

static void point(void)
{
    disk.watching = false;
    if (disk.plan.on_point)
        disk.plan.on_point(disk.plan.context);
    disk.watching = true;
}

static bool fails(bool changes)
{
    if (changes)
        point();
    if (++disk.calls != disk.plan.failing_call)
        return false;
    disk.failed = true;
    errno = EIO;
    return true;
}

static ssize_t write_at(struct node *node, int file, const struct iovec *parts, int count,
                        int64_t offset)
{
    bool failing = fails(true);
    if (failing && disk.plan.failure == FAILURE_CLEAN)
        return -1;
    struct unsynced write = {.offset = offset};
    for (int i = 0; i < count; i++)
        vec_append(&write.bytes.list, parts[i].iov_base, parts[i].iov_len);
    bool is_short = failing && write.bytes.list.count >= 2 * SECTOR;
    if (is_short)
        write.bytes.list.count = write.bytes.list.count / 2 / SECTOR * SECTOR;
    ssize_t size = (ssize_t)write.bytes.list.count;
    cr_assert(syscall(SYS_pwrite64, file, write.bytes.list.items, size, offset) == size);
    vec_push(&node->unsynced, write);
    if (failing)
        return is_short ? size : -1;
    if (fcntl(file, F_GETFL) & O_DSYNC) {
        point();
        if (!is_sabotaged(SABOTAGE_HEADERS))
            make_durable(node, node->unsynced.count - 1);
    }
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

/* A hole is an unsynced write of zeros. Setting space aside changes no byte. */
int fallocate(int file, int mode, off_t offset, off_t size)
{
    struct stat status;
    struct node *node = mode & FALLOC_FL_PUNCH_HOLE ? watched_node(file) : NULL;
    if (node && fails(true))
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
    return watched_node(file) && fails(false) ? -1
                                              : syscall(SYS_pread64, file, bytes, size, offset);
}

/* Nothing here outlasts the test, so the real disk is spared. */
static int sync_file(int file, enum sabotage which)
{
    struct node *node = watched_node(file);
    if (node && fails(true)) {
        vec_each(write, &node->unsynced)
            write->abandoned = true;
        return -1;
    }
    if (node)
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
    if (is_watched_path(path) && fails(flags & O_CREAT))
        return -1;
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int rename(const char *from, const char *to)
{
    return is_watched_path(to) && fails(true) ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int unlink(const char *path)
{
    return is_watched_path(path) && fails(true) ? -1 : unlinkat(AT_FDCWD, path, 0);
}

int mkdir(const char *path, mode_t mode)
{
    return is_watched_path(path) && fails(true) ? -1 : mkdirat(AT_FDCWD, path, mode);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
