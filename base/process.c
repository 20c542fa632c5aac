#include "base/process.h"

#include "base/core.h"

#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

struct process_usage process_usage(void)
{
    struct rusage used;
    getrusage(RUSAGE_SELF, &used);
    char pages[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    const char *resident = file && fgets(pages, sizeof(pages), file) ? strchr(pages, ' ') : NULL;
    if (file)
        fclose(file);
    return (struct process_usage){
        seconds_of(used.ru_utime) + seconds_of(used.ru_stime),
        resident ? strtod(resident, NULL) * (double)sysconf(_SC_PAGESIZE) : 0,
    };
}
