#include "base/platform/platform.h"

#include <ctype.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/magic.h>
#include <malloc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/vfs.h>
#include <unistd.h>

const struct platform platform = {"libcurl.so.4", true, INT32_MAX};

bool platform_allocate(int file, int64_t allocated, int64_t more)
{
    return fallocate(file, FALLOC_FL_KEEP_SIZE, allocated, more) == 0;
}

bool platform_punch_hole(int file, int64_t offset, int64_t size)
{
    return fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size) == 0;
}

void platform_bypass_cache(int file)
{
    fcntl(file, F_SETFL, O_DIRECT);
}

bool platform_sync_data(int file)
{
    return fdatasync(file) == 0;
}

void platform_read_ahead(int file, int64_t offset, int64_t size)
{
    posix_fadvise(file, offset, size, POSIX_FADV_WILLNEED);
}

void platform_uncache(int file)
{
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
}

struct file_system platform_file_system(const char *path)
{
    struct statfs status;
    switch (statfs(path, &status) == 0 ? (uint32_t)status.f_type : 0) {
    case NFS_SUPER_MAGIC:
        return (struct file_system){"NFS", true};
    case CIFS_SUPER_MAGIC:
    case SMB2_SUPER_MAGIC:
        return (struct file_system){"SMB", true};
    case AFS_FS_MAGIC:
        return (struct file_system){"AFS", true};
    case V9FS_MAGIC:
        return (struct file_system){"9P", false};
    case FUSE_SUPER_MAGIC:
        return (struct file_system){"FUSE or virtiofs", false};
    default:
        return (struct file_system){0};
    }
}

FILE *platform_open_mounts(void)
{
    return fopen("/proc/self/mountinfo", "re");
}

size_t platform_unsent_bytes(int socket)
{
    int count;
    return ioctl(socket, TIOCOUTQ, &count) == 0 ? (size_t)count : 0;
}

void platform_stop_pacing(int socket)
{
    static const char unpaced[] = "reno";
    setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, unpaced, strlen(unpaced));
}

const char *platform_called_path(void)
{
    return (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
}

int64_t platform_resident_bytes(void)
{
    char pages[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    const char *resident = file && fgets(pages, sizeof(pages), file) ? strchr(pages, ' ') : NULL;
    if (file)
        fclose(file);
    return resident ? strtoll(resident, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

static bool card_says(const char *card, const char *attribute, const char *line)
{
    char text[PATH_MAX + NAME_MAX];
    snprintf(text, sizeof(text), "%s/%s", card, attribute);
    FILE *file = fopen(text, "re");
    bool says = file && fgets(text, sizeof(text), file) && strcmp(text, line) == 0;
    if (file)
        fclose(file);
    return says;
}

int platform_network_cards(void)
{
    glob_t cards = {0};
    int count = 0;
    if (glob("/sys/class/net/*", 0, NULL, &cards) != 0)
        return 0;
    for (size_t i = 0; i < cards.gl_pathc; i++) {
        char card[PATH_MAX];
        count += realpath(cards.gl_pathv[i], card) && !strstr(card, "/virtual/") &&
                 card_says(card, "type", "1\n") && !card_says(card, "operstate", "down\n");
    }
    globfree(&cards);
    return count;
}

bool platform_rations_cpu(void)
{
    FILE *file = fopen("/sys/fs/cgroup/cpu.max", "re");
    bool rationed = file && isdigit(fgetc(file));
    if (file)
        fclose(file);
    return rationed;
}

void platform_sleep_exactly(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
}

void *platform_map_huge(size_t size)
{
    const size_t huge = 2 << 20;
    char *wide =
        mmap(NULL, size + huge, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (wide == MAP_FAILED)
        return NULL;
    size_t before = -(uintptr_t)wide % huge;
    munmap(wide, before);
    munmap(wide + before + size, huge - before);
    madvise(wide + before, size, MADV_HUGEPAGE);
    return wide + before;
}

void memory_tune(void)
{
#ifdef __GLIBC__
    /* Message buffers come and go by the megabyte; unmapping each costs a fault per page. One
     * arena, because malloc_trim() leaves the top of any other untouched. */
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    mallopt(M_ARENA_MAX, 1);
#endif
}

void memory_release(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
