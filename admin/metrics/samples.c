/* Prometheus's text format. */
#include "admin/metrics/internal.h"

void write_type(const char *name, FILE *out)
{
    bool counts = text_ends_with(name, "_total") && !strstr(name, "_active_");
    fprintf(out, "# TYPE %s %s\n", name, counts ? "counter" : "gauge");
}

void write_label(const char *name, const char *value, FILE *out)
{
    fprintf(out, "%s=\"", name);
    for (size_t plain; *value; value += plain) {
        plain = strcspn(value, "\"\\\n");
        fwrite(value, 1, plain, out);
        if (value[plain])
            fprintf(out, "\\%c", value[plain] == '\n' ? 'n' : value[plain]);
        plain += value[plain] != '\0';
    }
    fputc('"', out);
}

void begin_sample(const struct long_reply *reply, const char *name)
{
    fputs(name, reply->out);
    write_label("{cluster", reply->broker->settings->cluster_name, reply->out);
}
