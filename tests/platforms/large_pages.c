/* Preloaded, this has LMDB make a store as it would on a system with pages of 16 KiB. */
#include <dlfcn.h>
#include <unistd.h>

long sysconf(int name)
{
    long (*real)(int) = dlsym(RTLD_NEXT, "sysconf");
    return name == _SC_PAGESIZE ? 16384 : real(name);
}
