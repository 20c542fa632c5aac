#include "broker/filter/entry_filters.h"

#include "base/text.h"

#include <dlfcn.h>
#include <glob.h>

/* property-match */

#define WANTED_PREFIX "filter."

static bool has_property(const struct geminga_message *message, const char *key, const char *value)
{
    for (size_t i = 0; i < message->properties.count; i++)
        if (text_equal(message->properties.items[i].key, key))
            return text_equal(message->properties.items[i].value, value);
    return false;
}

static enum geminga_verdict match_properties(const struct geminga_subscription *subscription,
                                             const struct geminga_message *message)
{
    for (size_t i = 0; i < subscription->properties.count; i++) {
        const struct geminga_property *wanted = &subscription->properties.items[i];
        const char *key = text_after(wanted->key, WANTED_PREFIX);
        if (key && !has_property(message, key, wanted->value))
            return GEMINGA_REJECT;
    }
    return GEMINGA_ACCEPT;
}

static bool wants_properties(const struct geminga_subscription *subscription)
{
    for (size_t i = 0; i < subscription->properties.count; i++)
        if (text_after(subscription->properties.items[i].key, WANTED_PREFIX))
            return true;
    return false;
}

static const struct geminga_entry_filter property_match = {
    GEMINGA_ENTRY_FILTER_VERSION, "property-match", match_properties, wants_properties};

static enum geminga_verdict hold_back(UNUSED const struct geminga_subscription *subscription,
                                      UNUSED const struct geminga_message *message)
{
    return GEMINGA_RESCHEDULE;
}

static const struct geminga_entry_filter missing = {GEMINGA_ENTRY_FILTER_VERSION, "", hold_back,
                                                    NULL};

/* Plugins */

static enum err load(struct entry_filters *filters, const char *path, struct error *error)
{
    if (GEMINGA_STATIC)
        return error_set(error, ERR_INVALID,
                         "Cannot load the entry filter %s: the self-contained program takes no "
                         "plugins. The image, the Debian package and a build from source do",
                         path);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return error_set(error, ERR_INVALID, "Cannot load an entry filter: %s", dlerror());
    vec_push(&filters->libraries, library);
    const struct geminga_entry_filter *filter = dlsym(library, "geminga_entry_filter");
    if (!filter)
        return error_set(error, ERR_INVALID, "%s does not define geminga_entry_filter", path);
    if (filter->version < 1 || filter->version > GEMINGA_ENTRY_FILTER_VERSION)
        return error_set(error, ERR_INVALID,
                         "%s is built for version %" PRIu32
                         " of the entry filter header, and this broker has %d",
                         path, filter->version, GEMINGA_ENTRY_FILTER_VERSION);
    if (!filter->filter || !filter->name || !*filter->name || strpbrk(filter->name, ", \t"))
        return error_set(error, ERR_INVALID,
                         "%s needs a filter function, and a name without commas or spaces", path);
    if (map_get(&filters->by_name, filter->name))
        return error_set(error, ERR_INVALID, "%s is a second entry filter named %s", path,
                         filter->name);
    map_put(&filters->by_name, filter->name, (void *)filter);
    return OK;
}

enum err entry_filters_open(struct entry_filters *filters, const char *folder, struct error *error)
{
    map_put(&filters->by_name, property_match.name, (void *)&property_match);
    if (!*folder)
        return OK;
    glob_t found;
    SCRATCH_TEXT(pattern) = text_format("%s/*.so", folder);
    int status = glob(pattern, GLOB_ERR, NULL, &found);
    enum err err =
        status == GLOB_ABORTED
            ? error_set(error, ERR_INVALID, "entryFiltersDirectory: cannot read %s", folder)
            : OK;
    for (size_t i = 0; status == 0 && i < found.gl_pathc && !err; i++)
        err = load(filters, found.gl_pathv[i], error);
    globfree(&found);
    return err;
}

void entry_filters_close(struct entry_filters *filters)
{
    map_clear(&filters->by_name, NULL);
    vec_each(library, &filters->libraries)
        dlclose(*library);
    vec_free(&filters->libraries);
}

enum err entry_filters_choose(const struct entry_filters *filters, const char *names,
                              struct filter_chain *chain, struct error *error)
{
    enum err err = OK;
    chain->list.count = 0;
    while (*(names += strspn(names, ", \t"))) {
        size_t size = strcspn(names, ", \t");
        const struct geminga_entry_filter *filter = map_get_bytes(&filters->by_name, names, size);
        if (!filter)
            err = error_set(error, ERR_BAD_REQUEST, "Entry filter '%.*s' not found",
                            (int)min(size, 200), names);
        vec_push(&chain->list, filter ? filter : &missing);
        names += size;
    }
    return err;
}
