#include "base/json.h"
#include "base/quantity.h"
#include "broker/settings/settings.h"
#include "tests/support/world.h"

static void expect_count(const char *text, enum unit unit, unsigned rules, int64_t expected)
{
    struct error error;
    int64_t count;
    cr_assert_eq(quantity_parse(text, unit, rules, &count, &error), OK, "%s", error.message);
    cr_assert_eq(count, expected, "%s gave %" PRId64, text, count);
}

static void expect_fault(const char *text, enum unit unit, unsigned rules, const char *words)
{
    struct error error;
    cr_assert_eq(quantity_parse(text, unit, rules, &(int64_t){0}, &error), ERR_INVALID, "%s", text);
    cr_assert(strstr(error.message, words), "%s", error.message);
}

/* The console's test has the same rows: a unit, some spellings, and their count or their fault. */
Test(quantity, every_spelling_gives_its_count_or_names_its_fault)
{
    static const char *const units[] = {"",      "milliseconds", "seconds", "minutes",
                                        "bytes", "megabytes",    NULL};
    json_t *rows = json_load_file(FIXTURES "/quantities.json", 0, NULL), *row, *spelling;
    cr_assert(json_array_size(rows) > 0);
    size_t i, j;
    json_array_foreach(rows, i, row) {
        enum unit unit = text_choice(json_string_value(json_array_get(row, 0)), units);
        const json_t *expected = json_array_get(row, 2);
        json_array_foreach(json_array_get(row, 1), j, spelling) {
            const char *text = json_string_value(spelling);
            if (json_is_string(expected)) {
                expect_fault(text, unit, QUANTITY_LIMIT, json_string_value(expected));
                continue;
            }
            for (unsigned rules = 0; rules <= QUANTITY_PULSAR_FLAG; rules += QUANTITY_UNLABELLED)
                expect_count(text, unit, QUANTITY_LIMIT | rules, json_integer_value(expected));
        }
    }
    json_decref(rows);
}

Test(quantity, a_bare_number_counts_the_unit_that_its_name_tells)
{
    expect_count("60", UNIT_MINUTES, 0, 60);
    expect_count("1e3", UNIT_MEGABYTES, 0, 1000);
    expect_count("9223372036854775807", UNIT_BYTES, QUANTITY_UNLABELLED, INT64_MAX);
    expect_count("-1", UNIT_MINUTES, QUANTITY_UNLABELLED, -1);
    expect_fault("60", UNIT_MINUTES, QUANTITY_UNLABELLED, "does not say what it counts");
    expect_fault("1.5", UNIT_SECONDS, 0, "Expected a time");
    expect_fault("1K", UNIT_NONE, 0, "Expected a whole number");
    expect_fault("unlimited", UNIT_SECONDS, 0, "Expected a time");
}

Test(quantity, a_flag_of_pulsar_admin_keeps_its_meaning)
{
    expect_count("120", UNIT_MINUTES, QUANTITY_PULSAR_FLAG, 2);
    expect_count("3", UNIT_MILLISECONDS, QUANTITY_PULSAR_FLAG, 3000);
    expect_count("10M", UNIT_MINUTES, QUANTITY_PULSAR_FLAG, 10);
    expect_count("90s", UNIT_MINUTES, QUANTITY_PULSAR_FLAG, 1);
    expect_count("1500K", UNIT_MEGABYTES, QUANTITY_PULSAR_FLAG, 1);
    expect_count("-1", UNIT_MEGABYTES, QUANTITY_PULSAR_FLAG, -1);
    expect_fault("30s", UNIT_MINUTES, QUANTITY_PULSAR_FLAG, "at least 1m");
    expect_fault("-2", UNIT_MEGABYTES, QUANTITY_PULSAR_FLAG, "at least 1M");
    expect_fault("9000000000000000", UNIT_SECONDS, QUANTITY_PULSAR_FLAG, "is too large");
}

Test(quantity, settings_take_units)
{
    static const char *const lines[][2] = {
        {"defaultRetentionSizeInMB", "10GB"},     {"defaultRetentionTimeInMinutes", "1.5h"},
        {"backlogQuotaDefaultLimitGB", "512M"},   {"maxMessageSize", "1 MiB"},
        {"brokerShutdownTimeoutMs", "2 seconds"}, {"ttlDurationDefaultInSeconds", "unlimited"},
    };
    struct settings settings;
    struct error error;
    settings_init(&settings);
    for (size_t i = 0; i < LENGTH(lines); i++)
        cr_assert_eq(settings_set(&settings, lines[i][0], lines[i][1], &error), OK);
    expect_int(settings.retention_mb, 10240);
    expect_int(settings.retention_minutes, 90);
    cr_assert_float_eq(settings.quota_gb, 0.5, 1e-9);
    expect_int(settings.max_message_size, MIB);
    expect_int(settings.shutdown_timeout_ms, 2000);
    expect_int(settings.ttl_s, -1);
    cr_assert_eq(settings_set(&settings, "maxMessageSize", "2G", &error), ERR_INVALID);
    settings_free(&settings);
}

Test(quantity, is_written_for_people)
{
    cr_assert_str_eq(text_of_quantity(5400, UNIT_SECONDS).text, "90m");
    cr_assert_str_eq(text_of_quantity(10240, UNIT_MEGABYTES).text, "10G");
    cr_assert_str_eq(text_of_quantity(-1, UNIT_BYTES).text, "-1");
    cr_assert_str_eq(text_of_duration(MINUTES(90) + 1).text, "1h 30m");
    cr_assert_str_eq(text_of_duration(HOURS(24 * 14)).text, "14d");
    cr_assert_str_eq(text_of_duration(7).text, "7ms");
}
