/* Writes JSON as YAML. */
#include "admin/setup/setup.h"

#include <stdio.h>
#include <yaml.h>

/* Whether some reader of YAML would take `text`, without quotes, for anything but text. */
static bool needs_quotes(const char *text)
{
    static const char *const words[] = {"",   "~",  "null", "true", "false", "yes",
                                        "no", "on", "off",  "<<",   NULL};
    return text_choice(text, words) >= 0 || text_to_real(text, &(double){0});
}

/* Initialises an event of this kind from the arguments, and emits it. */
#define EMIT(emitter, kind, ...)                                           \
    do {                                                                   \
        yaml_event_t event;                                                \
        INVARIANT(yaml_##kind##_event_initialize(&event, ##__VA_ARGS__) && \
                  yaml_emitter_emit(emitter, &event));                     \
    } while (0)

static void emit_scalar(yaml_emitter_t *emitter, const char *text, bool quoted)
{
    EMIT(emitter, scalar, NULL, NULL, (const yaml_char_t *)text, -1, true, true,
         quoted ? YAML_SINGLE_QUOTED_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE);
}

static void emit_value(yaml_emitter_t *emitter, json_t *value)
{
    const char *key;
    size_t index;
    json_t *item;
    if (json_is_object(value)) {
        EMIT(emitter, mapping_start, NULL, NULL, true, YAML_ANY_MAPPING_STYLE);
        json_object_foreach(value, key, item) {
            emit_scalar(emitter, key, needs_quotes(key));
            emit_value(emitter, item);
        }
        EMIT(emitter, mapping_end);
    } else if (json_is_array(value)) {
        EMIT(emitter, sequence_start, NULL, NULL, true,
             json_depth(value) == 1 ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE);
        json_array_foreach(value, index, item)
            emit_value(emitter, item);
        EMIT(emitter, sequence_end);
    } else if (json_is_string(value)) {
        emit_scalar(emitter, json_string_value(value), needs_quotes(json_string_value(value)));
    } else {
        SCRATCH_TEXT(text) = json_to_text(value);
        emit_scalar(emitter, text, false);
    }
}

char *setup_to_yaml(json_t *exported)
{
    char *text;
    size_t size;
    FILE *out = text_open(&text, &size);
    yaml_emitter_t emitter;
    INVARIANT(yaml_emitter_initialize(&emitter));
    yaml_emitter_set_output_file(&emitter, out);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    EMIT(&emitter, stream_start, YAML_UTF8_ENCODING);
    EMIT(&emitter, document_start, NULL, NULL, NULL, true);
    emit_value(&emitter, exported);
    EMIT(&emitter, document_end, true);
    EMIT(&emitter, stream_end);
    yaml_emitter_delete(&emitter);
    fclose(out);
    return text;
}
