#include "proto/topic_name.h"

#include "base/text.h"

#define PERSISTENT "persistent://"
#define NON_PERSISTENT "non-persistent://"
#define PARTITION "-partition-"
#define SYSTEM_NAMESPACE "pulsar/system/"
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-=:."

static enum err invalid(const char *kind, const char *name, const char *reason, struct error *error)
{
    return error_set(error, ERR_INVALID_NAME, "%s name is not valid: '%.200s' %s", kind, name,
                     reason);
}

enum err name_check_text(const char *kind, const char *name, struct error *error)
{
    if (name[strspn(name, " \t\r\n")] == '\0')
        return invalid(kind, name, "is blank", error);
    if (strlen(name) > LONGEST_NAME)
        return invalid(kind, name, text_short("is over %d bytes long", LONGEST_NAME).text, error);
    if (!text_is_utf8(name))
        return invalid(kind, name, "is not UTF-8", error);
    return OK;
}

enum err name_check(const char *kind, const char *name, struct error *error)
{
    TRY(name_check_text(kind, name, error));
    if (name[strspn(name, NAME_LETTERS)] != '\0')
        return invalid(kind, name, "may hold only letters, digits and _-=:.", error);
    return OK;
}

/* Returns where the partition suffix of `local` starts, or NULL. */
static const char *find_partition(const char *local, int *partition)
{
    const char *suffix = NULL;
    for (const char *at = local; (at = strstr(at, PARTITION)); at++)
        suffix = at;
    int64_t number;
    const char *digits = suffix ? suffix + strlen(PARTITION) : "";
    if (!text_to_int(digits, &number) || number < 0 || number > INT32_MAX ||
        !text_equal(digits, text_short("%" PRId64, number).text))
        return NULL;
    *partition = (int)number;
    return suffix;
}

enum err topic_name_parse(const char *text, struct arena *arena, struct topic_name *name,
                          struct error *error)
{
    TRY(name_check_text("Topic", text, error));
    const char *prefix = strstr(text, "://") ? ""
                         : strchr(text, '/') ? PERSISTENT
                                             : PERSISTENT "public/default/";
    char *full = arena_allocate(arena, strlen(prefix) + strlen(text) + 1);
    stpcpy(stpcpy(full, prefix), text);
    TRY(name_check_text("Topic", full, error));

    const char *persistent = text_after(full, PERSISTENT);
    const char *path = persistent ? persistent : text_after(full, NON_PERSISTENT);
    if (!path)
        return invalid("Topic", text, "must start with " PERSISTENT " or " NON_PERSISTENT, error);
    const char *first = strchr(path, '/');
    const char *second = first ? strchr(first + 1, '/') : NULL;
    if (!second || strchr(second + 1, '/'))
        return invalid("Topic", text, "must be <topic> or <tenant>/<namespace>/<topic>", error);
    TRY(name_check("Tenant", arena_text(arena, path, first - path), error));
    TRY(name_check("Namespace", arena_text(arena, first + 1, second - first - 1), error));
    TRY(name_check_text("Topic", second + 1, error));

    *name = (struct topic_name){
        .full = full,
        .base = full,
        .namespace = arena_text(arena, path, second - path),
        .partition = -1,
        .persistent = persistent != NULL,
    };
    const char *suffix = find_partition(second + 1, &name->partition);
    if (suffix)
        name->base = arena_text(arena, full, suffix - full);
    return OK;
}

char *topic_name_of_partition(const char *base, int64_t partition)
{
    return text_format("%s" PARTITION "%" PRId64, base, partition);
}

bool topic_name_is_transaction_log(const char *base)
{
    return text_after(base, PERSISTENT SYSTEM_NAMESPACE "transaction_coordinator_assign") ||
           text_after(base, PERSISTENT SYSTEM_NAMESPACE "__transaction_log_") ||
           text_ends_with(base, "__transaction_pending_ack");
}

bool topic_name_is_internal(const char *base)
{
    static const char *const events[] = {"/__change_events", "/__transaction_buffer_snapshot",
                                         "/__transaction_buffer_snapshot_segments",
                                         "/__transaction_buffer_snapshot_indexes"};
    for (size_t i = 0; i < LENGTH(events); i++)
        if (text_ends_with(base, events[i]))
            return true;
    return topic_name_is_transaction_log(base);
}

bool topic_name_is_system(const char *base)
{
    return strstr(base, "://" SYSTEM_NAMESPACE) || topic_name_is_internal(base);
}
