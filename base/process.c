#include "base/process.h"

#include "base/core.h"

#include <sys/resource.h>

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

struct process_usage process_usage(void)
{
    struct rusage used;
    getrusage(RUSAGE_SELF, &used);
    return (struct process_usage){
        seconds_of(used.ru_utime) + seconds_of(used.ru_stime),
        (double)platform_resident_bytes(),
    };
}
