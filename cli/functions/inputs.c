#include "cli/functions/inputs.h"

#include "base/text.h"
#include "proto/topic_pattern.h"

/* These are keyed by topic. A later one overrides an earlier one, as in the worker. */
static const char *const maps[] = {
    "customSerdeInputs", "customSchemaInputs", "topicToSerdeClassName",
    "topicToSchemaType", "inputSpecs",         NULL};

bool inputs_are_named_by(const char *key)
{
    return text_equal(key, "inputs") || text_equal(key, "topicsPattern") ||
           text_choice(key, maps) >= 0;
}

json_t *inputs_of(json_t *config)
{
    json_t *inputs = json_object(), *listed = json_object_get(config, "inputs"), *spec;
    const char *topic = text_given(json_text_at(config, "topicsPattern"));
    for (size_t i = 0; i < json_array_size(listed); i++)
        json_put(inputs, json_text_in(listed, i), json_false());
    if (topic)
        json_put(inputs, topic, json_true());
    for (const char *const *key = maps; *key; key++)
        json_object_foreach(json_object_get(config, *key), topic, spec)
            json_put(inputs, topic,
                     json_boolean(json_is_true(json_object_get(spec, "regexPattern"))));
    return inputs;
}

bool inputs_have_pattern(json_t *config)
{
    json_auto_t *inputs = inputs_of(config);
    const char *input;
    const json_t *is_pattern;
    json_object_foreach(inputs, input, is_pattern)
        if (json_is_true(is_pattern))
            return true;
    return false;
}

bool input_covers(const char *input, bool is_pattern, const char *topic)
{
    SCRATCH_ARENA(arena);
    struct error ignored;
    struct topic_name read, name;
    struct topic_pattern *pattern;
    if (topic_name_parse(input, &arena, &read, &ignored) != OK ||
        topic_name_parse(topic, &arena, &name, &ignored) != OK)
        return false;
    if (!is_pattern)
        return text_equal(read.base, name.base);
    /* The Java client takes a pattern's namespace from its full form, but matches it as written. */
    bool matches = false;
    if (!name.persistent || topic_name_is_internal(name.base) ||
        !text_equal(read.namespace, name.namespace) ||
        topic_pattern_compile(input, &pattern, &ignored) != OK)
        return false;
    enum err err = topic_pattern_match(pattern, name.base, &matches, &ignored);
    topic_pattern_free(pattern);
    return !err && matches;
}

bool inputs_cover(json_t *config, const char *topic)
{
    json_auto_t *inputs = inputs_of(config);
    const char *input;
    const json_t *is_pattern;
    json_object_foreach(inputs, input, is_pattern)
        if (input_covers(input, json_is_true(is_pattern), topic))
            return true;
    return false;
}
