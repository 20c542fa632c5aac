#include "storage/format/owner.h"

#include "base/bytes.h"

/* No id that is given out comes near this bit. */
#define NAMED (INT64_C(1) << 62)

#define MOST_DIGITS 18

enum rule {
    BY_NOBODY,
    BY_NAME,    /* its first field */
    BY_TOPIC,   /* its field "topic", if it has one */
    BY_VERSION, /* its first 8 bytes */
};

/* By the kinds of metadata in docs/storage.md. Any other kind is the broker's. */
static const enum rule rules[] = {
    [4] = BY_NAME,    /* a family */
    [5] = BY_NAME,    /* a topic */
    [6] = BY_TOPIC,   /* a subscription */
    [7] = BY_TOPIC,   /* a producer name */
    [8] = BY_NAME,    /* a schema version */
    [9] = BY_VERSION, /* a part of one */
    [11] = BY_TOPIC,  /* a transaction's acknowledgement */
    [12] = BY_TOPIC,  /* a transaction's entries */
    [14] = BY_TOPIC,  /* an offloaded object */
    [16] = BY_TOPIC,  /* a chunked message */
    [17] = BY_TOPIC,  /* a batch's numbering */
    [30] = BY_TOPIC,  /* a segment */
    [31] = BY_NAME,   /* a group of consumers, or a member */
};

/* The hash is FNV-1a. */
static struct owner named(struct slice value)
{
    static const char start[] = "{\"name\":\"";
    size_t from = sizeof(start) - 1, end = from;
    if (value.size < from || memcmp(value.data, start, from) != 0)
        return (struct owner){.id = OWNER_BROKER};
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (bool escaped = false; end < value.size && (escaped || value.data[end] != '"'); end++) {
        escaped = !escaped && value.data[end] == '\\';
        hash = (hash ^ value.data[end]) * UINT64_C(0x100000001b3);
    }
    return (struct owner){NAMED | (int64_t)(hash >> 2), slice_of(value.data + from, end - from)};
}

/* A quote inside a text is escaped, and a client's properties have only texts as their values. */
static int64_t topic_in(struct slice value)
{
    static const char field[] = ",\"topic\":";
    const uint8_t *at = value.data, *end = at + value.size;
    int64_t id = OWNER_BROKER;
    while (id == OWNER_BROKER && (at = memmem(at, end - at, field, sizeof(field) - 1))) {
        at += sizeof(field) - 1;
        for (int digits = 0; digits < MOST_DIGITS && at < end && *at >= '0' && *at <= '9'; digits++)
            id = 10 * id + (*at++ - '0');
    }
    return id;
}

static struct owner owner_of_metadata(int64_t kind, struct slice value)
{
    enum rule rule = (uint64_t)kind < LENGTH(rules) ? rules[kind] : BY_NOBODY;
    if (rule == BY_NAME)
        return named(value);
    if (rule == BY_VERSION && value.size >= 8)
        return (struct owner){.id = (int64_t)bytes_peek(value.data, 8)};
    return (struct owner){.id = rule == BY_TOPIC ? topic_in(value) : OWNER_BROKER};
}

static struct slice loss_name(struct slice value)
{
    if (value.size < LOSS_HEAD)
        return (struct slice){0};
    return slice_of(value.data + LOSS_HEAD,
                    min(bytes_peek(value.data + 1, 2), value.size - LOSS_HEAD));
}

struct slice loss_remains(struct slice value)
{
    return slice_from(value, min(LOSS_HEAD + loss_name(value).size, value.size));
}

struct owner owner_of(struct key key, struct slice value)
{
    if (key.table == TABLE_RECORDS)
        return owner_of_metadata(key.major, value);
    if (key.table != TABLE_MANAGED_LEDGERS)
        return (struct owner){.id = key.major};
    if (key.major == MAJOR_LOSS)
        return (struct owner){key.minor, loss_name(value)};
    return (struct owner){.id = key.major == MAJOR_TALLY ? OWNER_BROKER : key.minor};
}
