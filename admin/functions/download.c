/* A download sends a package's entries one by one, as fast as the client takes them. */
#include "admin/functions/internal.h"

#include "admin/router/entry_task.h"
#include "base/log.h"

struct download {
    struct http_task task;
    struct package *package;
    struct cursor *cursor;
    int64_t seq;
    int fetches;
};

static enum http_progress step(struct http_task *task, struct http_response *part)
{
    struct download *download = container_of(task, struct download, task);
    int64_t end = managed_ledger_end(download->package->ml);
    const struct entry *entry = &(struct entry){.data = slice_of_text("")};
    struct error error;
    if (end > 0 && entry_fetch(download->cursor, download->seq, end, &download->fetches, &entry,
                               &error) != OK) {
        log_error("Cannot send %s: %s", download->package->name, error.message);
        if (download->seq > 0)
            return HTTP_BROKEN;
        *part = http_error(&error);
        return HTTP_DONE;
    }
    if (!entry)
        return HTTP_WAITING;
    size_t size = entry->data.size;
    *part =
        (struct http_response){200, "application/octet-stream", allocate(size + 1), .size = size};
    memcpy(part->body, entry->data.data, size);
    download->cursor->wanted = ++download->seq;
    return download->seq < end ? HTTP_MORE : HTTP_DONE;
}

static void release(struct http_task *task)
{
    struct download *download = container_of(task, struct download, task);
    cursor_delete(download->cursor);
    package_release(download->package);
    free(download);
}

enum err package_download(struct request *request, struct package *package)
{
    struct managed_ledger *ml = package->ml;
    /* Entries are readable once they are committed, when their upload is answered too. */
    request->response.repeat = ml && managed_ledger_committed(ml) < managed_ledger_end(ml);
    if (request->response.repeat)
        return OK;
    TRY(package_retain(package, request->error));
    struct download *download = allocate(sizeof(*download));
    *download = (struct download){{.step = step, .release = release},
                                  package,
                                  .cursor = entry_cursor_new(ml, &download->task)};
    return reply_later(request, &download->task);
}
