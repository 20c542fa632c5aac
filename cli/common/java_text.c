#include "cli/common/java_text.h"

#include "base/json_scan.h"
#include "base/text.h"

#define HEX_ROW 16

static void print_scalar(const json_t *value, FILE *out)
{
    if (json_is_real(value))
        fputs(text_of_real(json_real_value(value), false).text, out);
    else
        json_dumpf(value ? value : json_null(), out, JSON_ENCODE_ANY);
}

static void print_indented(const json_t *value, int depth, FILE *out)
{
    const char *key, *separator = "";
    const json_t *member;
    if (json_is_array(value)) {
        fputc('[', out);
        for (size_t i = 0; i < json_array_size(value); i++) {
            fputs(i > 0 ? ", " : " ", out);
            print_indented(json_array_get(value, i), depth, out);
        }
        fputs(" ]", out);
    } else if (json_object_size(value) > 0) {
        fputc('{', out);
        json_object_foreach((json_t *)value, key, member) {
            json_auto_t *name = json_string(key);
            fprintf(out, "%s\n%*s", separator, depth + 2, "");
            print_scalar(name, out);
            fputs(" : ", out);
            print_indented(member, depth + 2, out);
            separator = ",";
        }
        fprintf(out, "\n%*s}", depth, "");
    } else if (json_is_object(value)) {
        fputs("{ }", out);
    } else {
        print_scalar(value, out);
    }
}

void print_jackson(const json_t *value, FILE *out)
{
    print_indented(value, 0, out);
}

void print_java_entries(const json_t *value, FILE *out)
{
    const char *key, *separator = "";
    const json_t *member;
    json_object_foreach((json_t *)value, key, member) {
        fprintf(out, "%s%s=", separator, key);
        print_java(member, out);
        separator = ", ";
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        fputs(i > 0 ? ", " : "", out);
        print_java(json_array_get(value, i), out);
    }
}

void print_java(const json_t *value, FILE *out)
{
    if (json_is_object(value) || json_is_array(value)) {
        fputc(json_is_array(value) ? '[' : '{', out);
        print_java_entries(value, out);
        fputc(json_is_array(value) ? ']' : '}', out);
    } else if (json_is_string(value)) {
        fwrite(json_string_value(value), 1, json_string_length(value), out);
    } else {
        print_scalar(value, out);
    }
}

void print_java_text(struct slice json, FILE *out)
{
    SCRATCH_ARENA(arena);
    char first = json_scan_first(json);
    if (!json_scan_is_container(json)) {
        struct slice text = first == '"' ? json_scan_string(json, &arena) : json;
        fwrite(text.data, 1, text.size, out);
        return;
    }
    const char *separator = "";
    fputc(first, out);
    json_scan_each(member, json) {
        fputs(separator, out);
        if (first == '{') {
            print_java_text(member.name, out);
            fputc('=', out);
        }
        print_java_text(member.value, out);
        separator = ", ";
    }
    fputc(first == '{' ? '}' : ']', out);
}

/* Writes a row's bytes in hex, and returns them as characters. */
static struct short_text print_hex_row(struct slice rest, bool capitals, FILE *out)
{
    struct short_text characters = {0};
    for (size_t i = 0; i < HEX_ROW; i++) {
        if (i >= rest.size) {
            fputs("   ", out);
            continue;
        }
        fprintf(out, capitals ? " %02X" : " %02x", rest.data[i]);
        characters.text[i] = (char)(rest.data[i] >= ' ' && rest.data[i] < 127 ? rest.data[i] : '.');
    }
    return characters;
}

void print_hex_table(struct slice bytes, FILE *out)
{
    static const char rule[] =
        "+--------+-------------------------------------------------+----------------+";
    if (bytes.size == 0)
        return;
    fprintf(out,
            "         +-------------------------------------------------+\n"
            "         |  0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f |\n%s\n",
            rule);
    for (size_t at = 0; at < bytes.size; at += HEX_ROW) {
        fprintf(out, "|%08zx|", at);
        fprintf(out, " |%-16s|\n", print_hex_row(slice_from(bytes, at), false, out).text);
    }
    fputs(rule, out);
}

void print_hex_lines(struct slice bytes, FILE *out)
{
    for (size_t at = 0; at < bytes.size; at += HEX_ROW) {
        fprintf(out, "%08zX", at);
        fprintf(out, " %s\n", print_hex_row(slice_from(bytes, at), true, out).text);
    }
}
