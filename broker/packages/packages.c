#include "broker/packages/packages.h"

#include "base/text.h"
#include "storage/losses.h"

#define ENTRY_SIZE (256 * KIB)

/* A salvage makes a topic of a managed ledger that has lost its record. Consumers pass over
 * markers, and the fillers of lost entries have one flag more. */
#define ENTRY_FLAGS ENTRY_MARKER

static bool is_published(const struct package *package)
{
    return map_get(&package->packages->by_name, package->name) == package;
}

static void save(const struct package *package)
{
    json_t *record = json_pack("{ss}", "name", package->name);
    if (is_published(package)) {
        json_put_int(record, "size", package->size);
        json_put_int(record, "entries", (package->size + ENTRY_SIZE - 1) / ENTRY_SIZE);
        json_put(record, "metadata", json_incref(package->metadata));
    }
    record_save(package->packages->store, RECORD_PACKAGE, package->id, record);
}

static struct package *package_new(struct packages *packages, const char *name, int64_t id)
{
    struct package *package = allocate(sizeof(*package));
    *package = (struct package){packages, text_copy(name), id, .references = 1};
    if (!map_get_id(store_losses(packages->store), id))
        package->ml = managed_ledger_find(packages->store, id);
    if (package->ml) {
        managed_ledger_config(package->ml)->name = package->name;
        managed_ledger_config(package->ml)->retained = true;
    }
    return package;
}

static void package_free(void *memory)
{
    struct package *package = memory;
    json_decref(package->metadata);
    vec_free(&package->tail);
    free(package->name);
    free(package);
}

void package_release(struct package *package)
{
    if (--package->references > 0)
        return;
    store_erase_owner(package->packages->store, package->id);
    store_delete_record(package->packages->store, RECORD_PACKAGE, package->id);
    package_free(package);
}

static bool load(void *context, int64_t id, const char *name, json_t *record)
{
    struct packages *packages = context;
    struct package *package = package_new(packages, name, id);
    if (!json_object_get(record, "size") || map_get(&packages->by_name, name)) {
        package_release(package);
        return true;
    }
    package->size = json_int_at(record, "size");
    package->metadata = json_incref(json_object_get(record, "metadata"));
    map_put(&packages->by_name, name, package);
    return true;
}

enum err packages_open(struct packages *packages, struct store *store, struct error *error)
{
    *packages = (struct packages){.store = store};
    return records_load(store, RECORD_PACKAGE, load, packages, error);
}

void packages_close(struct packages *packages)
{
    map_clear(&packages->by_name, package_free);
}

json_t *packages_list(const struct packages *packages, const char *prefix)
{
    json_auto_t *names = json_array();
    map_each(struct package, package, &packages->by_name) {
        const char *rest = text_after(package->name, prefix);
        if (rest)
            json_array_append_new(names, json_stringn(rest, strcspn(rest, "@")));
    }
    return json_sorted(json_without_repeats(names));
}

int64_t packages_size(const struct packages *packages)
{
    int64_t size = 0;
    map_each(struct package, package, &packages->by_name)
        size += package->size;
    return size;
}

/* Uploading */

static enum err check_name(const struct packages *packages, const char *name, bool replaces,
                           struct error *error)
{
    bool taken = map_get(&packages->by_name, name);
    if (taken && !replaces)
        return error_set(error, ERR_CONFLICT,
                         "Package '%.600s' metadata already exists. Delete it, or choose another "
                         "version",
                         name);
    if (!taken && map_count(&packages->by_name) >= MOST_PACKAGES)
        return error_set(error, ERR_INVALID, "Package limit reached: the broker keeps at most %d",
                         MOST_PACKAGES);
    return OK;
}

static enum err check_room(struct store *store, int64_t size, struct error *error)
{
    if (store_room(store, DISK_FOR_NEW) < size)
        return error_set(error, ERR_DISK_FULL, "The broker's disk has no room for the package");
    return OK;
}

enum err package_begin(struct packages *packages, const char *name, bool replaces,
                       int64_t expected_size, struct package **begun, struct error *error)
{
    TRY(check_name(packages, name, replaces, error));
    TRY(check_room(packages->store, max(expected_size, 1), error));
    *begun = package_new(packages, name, managed_ledger_id(managed_ledger_create(packages->store)));
    (*begun)->replaces = replaces;
    save(*begun);
    return OK;
}

static enum err store_tail(struct package *package, struct error *error)
{
    if (package->tail.count == 0)
        return OK;
    TRY(check_room(package->packages->store, package->tail.count, error));
    managed_ledger_append(package->ml, &(struct entry_info){.flags = ENTRY_FLAGS},
                          slice_of(package->tail.items, package->tail.count));
    package->size += (int64_t)package->tail.count;
    package->tail.count = 0;
    return OK;
}

enum err package_append(struct package *package, struct slice bytes, struct error *error)
{
    if (package->size + (int64_t)(package->tail.count + bytes.size) > LARGEST_PACKAGE)
        return error_set(error, ERR_TOO_LARGE, "A package may have at most %" PRId64 " bytes",
                         LARGEST_PACKAGE);
    while (bytes.size > 0) {
        size_t size = min(bytes.size, ENTRY_SIZE - package->tail.count);
        vec_append(&package->tail, bytes.data, size);
        bytes = slice_from(bytes, size);
        if (package->tail.count == ENTRY_SIZE)
            TRY(store_tail(package, error));
    }
    return OK;
}

enum err package_publish(struct package *package, json_t *metadata, struct error *error)
{
    TRY(check_name(package->packages, package->name, package->replaces, error));
    TRY(store_tail(package, error));
    TRY(package_set_metadata(package, metadata, error));
    vec_free(&package->tail);
    struct package *old = map_get(&package->packages->by_name, package->name);
    if (old)
        package_delete(old);
    package->references++;
    map_put(&package->packages->by_name, package->name, package);
    save(package);
    return OK;
}

/* A published package */

static bool is_whole(const struct package *package)
{
    struct managed_ledger *ml = package->ml;
    if (!ml || managed_ledger_first(ml) > 0 || managed_ledger_size(ml) != package->size)
        return false;
    for (int64_t seq = 0; seq < managed_ledger_end(ml); seq++)
        if (managed_ledger_info(ml, seq).flags != ENTRY_FLAGS)
            return false;
    return true;
}

enum err package_retain(struct package *package, struct error *error)
{
    if (!is_whole(package))
        return error_set(
            error, ERR_DAMAGED,
            "Package '%.600s' has lost bytes to damage. Delete it, and upload it again",
            package->name);
    package->references++;
    return OK;
}

enum err package_set_metadata(struct package *package, json_t *metadata, struct error *error)
{
    TRY(record_admit(package->packages->store, DISK_FOR_NEW, "A package's metadata", metadata,
                     error));
    json_replace(&package->metadata, json_incref(metadata));
    save(package);
    return OK;
}

void package_delete(struct package *package)
{
    map_remove(&package->packages->by_name, package->name);
    save(package);
    package_release(package);
}
