#include "cli/admin/download.h"

#include "base/file.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static atomic_bool interrupted;

static void on_interrupt(UNUSED int number)
{
    interrupted = true;
}

struct destination {
    FILE *file;
    int failure; /* an errno */
};

static bool on_part(void *context, struct slice part)
{
    struct destination *destination = context;
    if (fwrite(part.data, 1, part.size, destination->file) != part.size)
        destination->failure = errno;
    return !destination->failure;
}

static enum err cannot_write(struct call *call, const char *path, int number)
{
    return error_set(call->error, ERR_SYSTEM, "Cannot write %s: %s", path, strerror(number));
}

/* Closes the file. */
static enum err receive(struct call *call, const char *request, const char *path, FILE *file)
{
    if (!file)
        return cannot_write(call, path, errno);
    struct destination destination = {.file = file};
    call->rest.stream = (struct reply_stream){on_part, &destination};
    call->rest.cancel = &interrupted;
    enum err err = call_send(call, request);
    call->rest.stream = (struct reply_stream){0};
    if (fclose(file) != 0 && !destination.failure)
        destination.failure = errno;
    if (destination.failure)
        return cannot_write(call, path, destination.failure);
    return interrupted ? error_set(call->error, ERR_SYSTEM, "Interrupted") : err;
}

enum err download(struct call *call, const char *request, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return receive(call, request, path, fopen(path, "we"));

    TRY(file_make_parents(path, call->error));
    signal(SIGINT, on_interrupt);
    signal(SIGTERM, on_interrupt);
    signal(SIGXFSZ, SIG_IGN);
    /* It is the target of a link that is replaced, and not the link. */
    SCRATCH_TEXT(target) = realpath(path, NULL) ?: text_copy(path);
    const char *draft = call_format(call, "%s.%d.tmp", target, (int)getpid());
    enum err err = receive(call, request, path, fopen(draft, "wxe"));
    if (!err && rename(draft, target) != 0)
        err = cannot_write(call, path, errno);
    if (err)
        unlink(draft);
    return err;
}
