/* CI compiles this file, and it has never been run. */
#include "base/platform/platform.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <mach-o/dyld.h>
#include <mach/mach.h>
#include <malloc/malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syslimits.h>
#include <unistd.h>

const struct platform platform = {"libcurl.4.dylib", false, OPEN_MAX};

static struct file_system kind_of(const struct statfs *status)
{
    if (strstr(status->f_fstypename, "fuse") || strstr(status->f_fstypename, "VirtIOFS"))
        return (struct file_system){"FUSE or virtiofs", false};
    return (struct file_system){status->f_flags & MNT_LOCAL ? NULL : "a network volume", true};
}

/* The system's fsync() leaves the data in the drive's cache. This one replaces it in the whole
 * program, and so in LMDB too, which is linked in for that reason. LMDB calls it between a commit's
 * pages and its header, where no other code could. */
int fsync(int file)
{
    if (fcntl(file, F_FULLFSYNC) == 0)
        return 0;
    /* A network or FUSE volume may lack the request, and its server then answers for the drive. A
     * local disk that lacks it must fail, since nothing else would keep the promise. */
    int failure = errno;
    struct statfs status;
    if ((failure == ENOTSUP || failure == ENOTTY || failure == EINVAL) &&
        fstatfs(file, &status) == 0 && kind_of(&status).name)
        return ((int (*)(int))dlsym(RTLD_NEXT, "fsync"))(file);
    errno = failure;
    return -1;
}

bool platform_allocate(int file, int64_t allocated, int64_t more)
{
    (void)allocated; /* The system counts from the file's last block by itself. */
    fstore_t request = {
        .fst_flags = F_ALLOCATEALL, .fst_posmode = F_PEOFPOSMODE, .fst_length = more};
    return fcntl(file, F_PREALLOCATE, &request) == 0;
}

bool platform_punch_hole(int file, int64_t offset, int64_t size)
{
    return fcntl(file, F_PUNCHHOLE, &(fpunchhole_t){.fp_offset = offset, .fp_length = size}) == 0;
}

void platform_bypass_cache(int file)
{
    fcntl(file, F_NOCACHE, 1);
}

bool platform_sync_data(int file)
{
    return fsync(file) == 0;
}

void platform_read_ahead(int file, int64_t offset, int64_t size)
{
    fcntl(file, F_RDADVISE, &(struct radvisory){offset, (int)size});
}

void platform_uncache(int file)
{
    struct stat status;
    void *map = fstat(file, &status) == 0
                    ? mmap(NULL, (size_t)status.st_size, PROT_NONE, MAP_SHARED, file, 0)
                    : MAP_FAILED;
    if (map == MAP_FAILED)
        return;
    msync(map, (size_t)status.st_size, MS_INVALIDATE);
    munmap(map, (size_t)status.st_size);
}

struct file_system platform_file_system(const char *path)
{
    struct statfs status;
    return statfs(path, &status) == 0 ? kind_of(&status) : (struct file_system){0};
}

FILE *platform_open_mounts(void)
{
    return NULL;
}

size_t platform_unsent_bytes(int socket)
{
    int count;
    socklen_t size = sizeof(count);
    return getsockopt(socket, SOL_SOCKET, SO_NWRITE, &count, &size) == 0 ? (size_t)count : 0;
}

/* The system paces nothing on loopback. */
void platform_stop_pacing(int socket)
{
    (void)socket;
}

const char *platform_called_path(void)
{
    static char path[PATH_MAX];
    return _NSGetExecutablePath(path, &(uint32_t){sizeof(path)}) == 0 ? path : NULL;
}

int64_t platform_resident_bytes(void)
{
    mach_task_basic_info_data_t info;
    mach_msg_type_number_t count = MACH_TASK_BASIC_INFO_COUNT;
    kern_return_t status =
        task_info(mach_task_self(), MACH_TASK_BASIC_INFO, (task_info_t)&info, &count);
    return status == KERN_SUCCESS ? (int64_t)info.resident_size : 0;
}

int platform_network_cards(void)
{
    return 0;
}

bool platform_rations_cpu(void)
{
    return false;
}

void platform_sleep_exactly(void)
{
    pthread_set_qos_class_self_np(QOS_CLASS_USER_INTERACTIVE, 0);
}

void *platform_map_huge(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* The system's allocator keeps freed memory as it is. */
void memory_tune(void)
{
}

void memory_release(void)
{
    malloc_zone_pressure_relief(NULL, 0);
}
