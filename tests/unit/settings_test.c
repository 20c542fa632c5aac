#include "tests/support/world.h"

#include "base/file.h"
#include "broker/config/policies.h"

static enum err read_conf(const char *text, struct settings *settings, struct error *error)
{
    struct world world;
    world_init(&world, 0);
    char *path = text_format("%s/conf", world.folder);
    expect_int(file_replace(path, text, error), OK);
    settings_init(settings);
    enum err err = settings_read(settings, path, error);
    free(path);
    world_destroy(&world);
    return err;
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
                        "backlogQuotaDefaultLimitGB=0.5",
                        &settings, &error) == OK,
              "%s", error.message);
    expect_int(settings.web_port, 1);
    expect_int(settings.broker_port, 2);
    expect_text(settings.cluster_name, "faraway");
    cr_assert(!settings.auto_topic_creation);
    expect_int(settings.max_message_size, 5 * MIB);
    expect_text(settings.ignored.list.items[0], "zookeeperServers");

    struct policies policies;
    expect_int(policies_from_settings(&settings, &policies, &error), OK);
    expect_int(policies.size_quota.bytes, GIB / 2);
    settings_free(&settings);
}

Test(settings, a_mistake_is_named_with_its_line)
{
    const char *cases[][2] = {
        {"\n\nwebServicePort=http",
         "line 3: webServicePort must be a whole number from 0 to 65535"},
        {"webServicePort=65536", "not '65536'"},
        {"a=\\\nb\nallowAutoTopicCreation=yes",
         "line 3: allowAutoTopicCreation must be true or false"},
        {"allowAutoTopicCreationType=x", "must be non-partitioned or partitioned"},
        {"webServicePort", "key=value"},
        {"webServicPort=1", "Did you mean webServicePort?"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct settings settings;
        struct error error;
        expect_int(read_conf(cases[i][0], &settings, &error), ERR_INVALID);
        expect_contains(error.message, cases[i][1]);
        settings_free(&settings);
    }
}
