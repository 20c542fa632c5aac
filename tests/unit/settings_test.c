#include "tests/support/world.h"

#include "base/file.h"
#include "broker/config/listeners.h"
#include "broker/config/policies.h"
#include "broker/config/pulsar_keys.h"
#include "broker/config/sources.h"

#define VARIABLES(...) ((char *[]){__VA_ARGS__, NULL})

static enum err load(const char *conf, char **environment, char *assignment,
                     struct settings *settings, struct error *error)
{
    struct world world;
    world_init(&world, 0);
    char *path = text_format("%s/conf", world.folder);
    expect_int(file_replace(path, conf, error), OK);
    struct texts assignments = {.list = {.items = &assignment, .count = assignment != NULL}};
    settings_init(settings);
    enum err err =
        settings_load(settings, &(struct setting_sources){path, environment, &assignments}, error);
    free(path);
    world_destroy(&world);
    return err;
}

static enum err read_conf(const char *text, struct settings *settings, struct error *error)
{
    return load(text, NULL, NULL, settings, error);
}

Test(settings, a_file_is_read_as_java_reads_it)
{
    struct settings settings;
    struct error error;
    cr_assert(read_conf("\xef\xbb\xbf"
                        "webServicePort = 1\r\n"
                        "  # a comment that ends in \\\n"
                        "clusterName: far\\\n    away\r"
                        "\n! another\n"
                        "allowAutoTopicCreation=FALSE \n"
                        "maxMessageSize=1\nmaxMessageSize=\n"
                        "zookeeperServers=a:2181\nbindAddresses=\nbrokerServicePort 2\n"
                        "zookeeperServers=b\ntokenAudience=a\\:b\\\\\n"
                        "backlogQuotaDefaultLimitGB=0.5",
                        &settings, &error) == OK,
              "%s", error.message);
    expect_int(settings.web_port, 1);
    expect_int(settings.broker_port, 2);
    expect_text(settings.cluster_name, "faraway");
    cr_assert(!settings.auto_topic_creation);
    expect_int(settings.max_message_size, 5 * MIB);
    expect_text(settings.ignored.list.items[0], "zookeeperServers");
    expect_int(settings.ignored.list.count, 1);
    expect_text(settings.access.audience, "a:b\\");

    struct policies policies;
    expect_int(policies_from_settings(&settings, &policies, &error), OK);
    expect_int(policies.size_quota.bytes, GIB / 2);
    settings_free(&settings);
}

Test(settings, a_mistake_is_named_with_its_line)
{
    const char *cases[][2] = {
        {"\n\nwebServicePort=http",
         "line 3: webServicePort must be a whole number from -1 to 65535"},
        {"webServicePort=65536", "not '65536'"},
        {"a=\\\nb\nallowAutoTopicCreation=yes",
         "line 3: allowAutoTopicCreation must be true or false"},
        {"allowAutoTopicCreationType=x", "must be non-partitioned or partitioned"},
        {"webServicePort", "key=value"},
        {"webServicPort=1", "Did you mean webServicePort?"},
        {"\nclusterName=a b", "line 2: "},
        {"advertisedAddress=host:6650", "line 1: advertisedAddress must be a host alone"},
        {"subscriptionTypesEnabled=Shard", "line 1: "},
        {"advertisedListeners=pulsar://host:6650", "line 1: advertisedListeners must be a list"},
        {"advertisedListeners=a:pulsar://host", "'a:pulsar://host' is not one"},
        {"advertisedListeners=a:pulsar://:1", "is not one"},
        {"advertisedListeners=a:ftp://host:1", "is not one"},
        {"advertisedListeners=a:pulsar://h:1,a:pulsar://h:2", "listener a two pulsar URLs"},
        {"bindAddresses=a:pulsar://0.0.0.0:65536", "line 1: bindAddresses must be a list"},
        {"advertisedListeners=a:pulsar://h:1\ninternalListenerName=b", "'b' is not advertised"},
        {"brokerServicePort=", "Give brokerServicePort or brokerServicePortTls"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct settings settings;
        struct error error;
        cr_assert(read_conf(cases[i][0], &settings, &error) != OK, "%s", cases[i][0]);
        expect_contains(error.message, cases[i][1]);
        settings_free(&settings);
    }
}

Test(settings, each_source_overrides_the_one_before)
{
    struct settings settings;
    struct error error;
    expect_int(load("maxTenants=1\nmaxTopicsPerNamespace=1\nmaxMessageSize=1\nwebServicePort=1",
                    VARIABLES("PULSAR_PREFIX_maxMessageSize= 3\r", "maxMessageSize=2",
                              "maxTopicsPerNamespace=2", "PULSAR_PREFIX_webServicePort=3", "HOME=/",
                              "journalSyncData=false", "PULSAR_PREFIX_ownPlugin=x"),
                    "webServicePort=4", &settings, &error),
               OK);
    expect_int(settings.max_tenants, 1);
    expect_int(settings.max_topics, 2);
    expect_int(settings.max_message_size, 3);
    expect_int(settings.web_port, 4);
    expect_int(settings.ignored.list.count, 2);
    expect_text(settings.ignored.list.items[0], "journalSyncData");
    expect_text(settings.ignored.list.items[1], "ownPlugin");
    settings_free(&settings);
}

Test(settings, a_wrong_variable_is_ignored_even_once_it_is_copied_into_the_file)
{
    struct settings settings;
    struct error error;
    expect_int(load("maxTenants=1\nadvertisedListeners=pulsar://127.0.0.1:6650",
                    VARIABLES("maxTenants=many", "PULSAR_PREFIX_maxTenant=2", "PULSAR_PREFIX_=1",
                              "PULSAR_PREFIX_advertisedListeners=pulsar://127.0.0.1:6650",
                              "defaultRetentionTimeInMinutes=5", "webServicePort="),
                    NULL, &settings, &error),
               OK);
    expect_int(settings.max_tenants, 1);
    expect_text(settings.advertised_listeners, "");
    expect_int(settings.retention_minutes, 0);
    expect_int(settings.web_port, 8080);
    settings_free(&settings);
}

Test(settings, a_variable_is_not_blamed_for_the_flag_that_overrides_it)
{
    struct settings settings;
    struct error error;
    expect_int(load("", VARIABLES("defaultRetentionSizeInMB=0"), "defaultRetentionSizeInMB=5",
                    &settings, &error),
               ERR_INVALID);
    settings_free(&settings);
}

Test(settings, listeners_are_advertised_as_written)
{
    struct settings settings;
    struct error error;
    expect_int(read_conf("advertisedAddress=broker\ninternalListenerName=in\n"
                         "advertisedListeners=out:pulsar://localhost:1/ , in: pulsar://[fd00::1]:2,"
                         "in:PULSAR+SSL://in:3,",
                         &settings, &error),
               OK);
    struct listeners listeners;
    listeners_init(&listeners, &settings);
    expect_text(listeners.own.urls[SCHEME_PULSAR], "pulsar://broker:6650");
    expect_text(listeners.internal->urls[SCHEME_PULSAR], "pulsar://[fd00::1]:2");
    expect_text(listeners.internal->urls[SCHEME_PULSAR_TLS], "pulsar+ssl://in:3");
    expect_text(listeners.internal->urls[SCHEME_HTTP], "http://broker:8080");
    cr_assert(!listeners.internal->keep_dialled_address);

    const struct advertised *out = listeners_find(&listeners, "out");
    expect_text(out->urls[SCHEME_PULSAR], "pulsar://localhost:1");
    cr_assert(out->keep_dialled_address);
    cr_assert(!listeners_find(&listeners, "other"));
    listeners_free(&listeners);
    settings_free(&settings);
}

Test(settings, only_whole_names_are_keys_of_pulsar)
{
    cr_assert(is_pulsar_key("zookeeperServers"));
    cr_assert(is_pulsar_key("journalSyncData"));
    const char *others[] = {"", " ", "zookeeper", "Servers", "PATH"};
    for (size_t i = 0; i < LENGTH(others); i++)
        cr_assert(!is_pulsar_key(others[i]), "%s", others[i]);
}
