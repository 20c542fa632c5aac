#include "base/libcurl.h"

#include <dlfcn.h>
#include <pthread.h>

static struct libcurl functions;
static bool loaded;

static void load(void)
{
#if GEMINGA_STATIC
    loaded = true;
#define X(name) functions.name = curl_##name;
#else
    void *library = dlopen(platform.libcurl, RTLD_LAZY);
    loaded = library;
#define X(name) loaded = loaded && (functions.name = dlsym(library, "curl_" #name));
#endif
    LIBCURL_FUNCTIONS(X)
#undef X
    loaded = loaded && functions.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

const struct libcurl *libcurl_load(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!loaded)
        error_format(error, ERR_SYSTEM, "This needs libcurl, and %s cannot be loaded",
                     platform.libcurl);
    return loaded ? &functions : NULL;
}
