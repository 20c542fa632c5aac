/* Writes JSON as YAML. */
#include "admin/setup/setup.h"

#include <stdio.h>
#include <yaml.h>

/* Whether some reader of YAML would take it, without quotes, for anything but text. */
static bool needs_quotes(const char *text)
{
    static const char *const words[] = {"",   "~",  "null", "true", "false", "yes",
                                        "no", "on", "off",  "<<",   NULL};
    return text_choice(text, words) >= 0 || text_to_real(text, &(double){0});
}

static void emit(yaml_emitter_t *emitter, yaml_event_t *event, bool initialised)
{
    INVARIANT(initialised && yaml_emitter_emit(emitter, event));
}

static void emit_scalar(yaml_emitter_t *emitter, const char *text, bool quoted)
{
    yaml_event_t event;
    emit(emitter, &event,
         yaml_scalar_event_initialize(&event, NULL, NULL, (const yaml_char_t *)text, -1, true, true,
                                      quoted ? YAML_SINGLE_QUOTED_SCALAR_STYLE
                                             : YAML_ANY_SCALAR_STYLE));
}

static void emit_value(yaml_emitter_t *emitter, json_t *value)
{
    yaml_event_t event;
    const char *key;
    size_t index;
    json_t *item;
    if (json_is_object(value)) {
        emit(emitter, &event,
             yaml_mapping_start_event_initialize(&event, NULL, NULL, true, YAML_ANY_MAPPING_STYLE));
        json_object_foreach(value, key, item) {
            emit_scalar(emitter, key, needs_quotes(key));
            emit_value(emitter, item);
        }
        emit(emitter, &event, yaml_mapping_end_event_initialize(&event));
    } else if (json_is_array(value)) {
        emit(emitter, &event,
             yaml_sequence_start_event_initialize(
                 &event, NULL, NULL, true,
                 json_depth(value) == 1 ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE));
        json_array_foreach(value, index, item)
            emit_value(emitter, item);
        emit(emitter, &event, yaml_sequence_end_event_initialize(&event));
    } else if (json_is_string(value)) {
        emit_scalar(emitter, json_string_value(value), needs_quotes(json_string_value(value)));
    } else {
        char *text = json_to_text(value);
        emit_scalar(emitter, text, false);
        free(text);
    }
}

char *setup_to_yaml(json_t *exported)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    yaml_emitter_t emitter;
    yaml_event_t event;
    INVARIANT(out && yaml_emitter_initialize(&emitter));
    yaml_emitter_set_output_file(&emitter, out);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    emit(&emitter, &event, yaml_stream_start_event_initialize(&event, YAML_UTF8_ENCODING));
    emit(&emitter, &event, yaml_document_start_event_initialize(&event, NULL, NULL, NULL, true));
    emit_value(&emitter, exported);
    emit(&emitter, &event, yaml_document_end_event_initialize(&event, true));
    emit(&emitter, &event, yaml_stream_end_event_initialize(&event));
    yaml_emitter_delete(&emitter);
    fclose(out);
    return text;
}
