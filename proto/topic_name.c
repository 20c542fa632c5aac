#include "proto/topic_name.h"

#include "base/text.h"

#define PERSISTENT PERSISTENT_SCHEME
#define NON_PERSISTENT "non-" PERSISTENT_SCHEME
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

static struct short_text descriptor_of(struct hash_range range, int64_t id)
{
    return text_short("%04x-%04x-%" PRId64, range.first, range.last, id);
}

/* Only the one spelling is taken, so that a segment has one name. */
static bool read_descriptor(const char *text, struct topic_name *name)
{
    char *rest;
    name->range.first = strtol(text, &rest, 16);
    name->range.last = strtol(rest + (*rest == '-'), &rest, 16);
    name->partition = (int)clamp(strtoll(rest + (*rest == '-'), NULL, 10), 0, INT32_MAX);
    return name->range.first <= name->range.last &&
           text_equal(text, descriptor_of(name->range, name->partition).text);
}

static enum err parse_segment(const char *text, struct arena *arena, struct topic_name *name,
                              struct error *error)
{
    const char *path = topic_name_path(text), *end = strrchr(text, '/');
    if (end < path ||
        topic_name_parse(arena_format(arena, SCALABLE_SCHEME "%.*s", (int)(end - path), path),
                         arena, name, error) != OK ||
        !read_descriptor(end + 1, name))
        return invalid("Topic", text,
                       "must be like " SEGMENT_SCHEME "<tenant>/<namespace>/<topic>/0000-ffff-0",
                       error);
    name->full = arena_copy(arena, text);
    return OK;
}

enum err topic_name_parse(const char *text, struct arena *arena, struct topic_name *name,
                          struct error *error)
{
    TRY(name_check_text("Topic", text, error));
    if (text_after(text, SEGMENT_SCHEME))
        return parse_segment(text, arena, name, error);
    const char *prefix = strstr(text, "://") ? ""
                         : strchr(text, '/') ? PERSISTENT
                                             : PERSISTENT "public/default/";
    char *full = arena_allocate(arena, strlen(prefix) + strlen(text) + 1);
    stpcpy(stpcpy(full, prefix), text);
    TRY(name_check_text("Topic", full, error));

    const char *scalable = text_after(full, SCALABLE_SCHEME);
    const char *persistent = scalable ?: text_after(full, PERSISTENT);
    const char *path = persistent ? persistent : text_after(full, NON_PERSISTENT);
    if (!path)
        return invalid("Topic", text,
                       "must start with " PERSISTENT ", " NON_PERSISTENT " or " SCALABLE_SCHEME,
                       error);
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
        .scalable = scalable != NULL,
    };
    const char *suffix = scalable ? NULL : find_partition(second + 1, &name->partition);
    if (suffix)
        name->base = arena_text(arena, full, suffix - full);
    return OK;
}

char *topic_name_of_partition(const char *base, int64_t partition)
{
    return text_format("%s" PARTITION "%" PRId64, base, partition);
}

char *topic_name_of_segment(const char *base, struct hash_range range, int64_t id)
{
    return text_format(SEGMENT_SCHEME "%s/%s", topic_name_path(base),
                       descriptor_of(range, id).text);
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
