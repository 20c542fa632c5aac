#include "tests/support/world.h"

#include "base/file.h"
#include "broker/policy/policy.h"
#include "broker/settings/listeners.h"
#include "broker/settings/pulsar_keys.h"
#include "broker/settings/sources.h"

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

    json_t *defaults = policies_from_settings(&settings);
    expect_int(json_int_at(json_object_get(defaults, "backlogSizeQuota"), "limitSize"), GIB / 2);
    json_decref(defaults);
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
        {"tlsFactoryClassName=com.acme.Tls", "tlsFactoryClassName cannot be honoured"},
        {"brokerClientTlsFactoryClassName=com.acme.Tls", "no Java plugins"},
        {"jsseProvider=BCJSSE", "jsseProvider cannot be honoured"},
        {"brokerClientJcaProvider=BCFIPS", "TLS comes from OpenSSL"},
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
                              "journalSyncData=true", "PULSAR_PREFIX_ownPlugin=x"),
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

Test(settings, escapes_and_lone_keys_are_read_as_java_reads_them)
{
    struct settings settings;
    struct error error;
    expect_int(read_conf("superUserRoles=j\\u00fcrgen,\\uD83D\\ude00\\,\\x\\ty\n"
                         "proxyRoles=a\nproxyRoles\nmax\\u0054enants\t7\nown.plugin\\_key=\\\\u",
                         &settings, &error),
               OK);
    expect_text(settings.access.super_user_roles, "j\xc3\xbcrgen,\xf0\x9f\x98\x80,x\ty");
    expect_text(settings.access.proxy_roles, "");
    expect_int(settings.max_tenants, 7);
    settings_free(&settings);
}

Test(settings, a_wrong_address_to_advertise_is_passed_over_even_once_it_is_copied_into_the_file)
{
    struct settings settings;
    struct error error;
    expect_int(load("advertisedListeners=pulsar://127.0.0.1:6650",
                    VARIABLES("PULSAR_PREFIX_advertisedListeners=pulsar://127.0.0.1:6650"), NULL,
                    &settings, &error),
               OK);
    expect_text(settings.advertised_listeners, "");
    settings_free(&settings);
}

static void expect_no_start(const char *conf, char **environment, char *assignment,
                            const char *cause)
{
    struct settings settings;
    struct error error;
    cr_assert(load(conf, environment, assignment, &settings, &error) != OK, "%s", cause);
    expect_contains(error.message, cause);
    settings_free(&settings);
}

Test(settings, a_lost_protection_stops_the_start_from_any_source)
{
    char *cases[][2] = {
        {"authenticationEnabled=\"true\"", "quotes"},
        {"authenticationEnabled='true'", "quotes"},
        {"authenticationEnabled=yes", "true or false"},
        {"authenticationEnabled=", "not empty"},
        {"authenticationEnabled=true # on", "comment"},
        {"anonymousUserRole=\"\"", "quotes"},
        {"anonymousUserRole= # nobody", "comment"},
        {"superUserRoles=j\xfcrgen", "not UTF-8"},
        {"authenticatonEnabled=true", "Did you mean authenticationEnabled?"},
        {"AuthenticationEnabled=true", "Did you mean authenticationEnabled?"},
        {"authentication.enabled=true", "Did you mean authenticationEnabled?"},
        {"authorisationEnabled=true", "Did you mean authorizationEnabled?"},
        {"PULSAR_AUTHENTICATION_ENABLED=true", "Did you mean authenticationEnabled?"},
        {"PULSAR_PREFIXauthorizationEnabled=true", "Did you mean authorizationEnabled?"},
        {"PULSAR_PERFIX_tokenAudience=us", "Did you mean tokenAudience?"},
        {"authorizationProvider=com.example.Stricter", "not 'com.example.Stricter'"},
        {"authenticationProviders=token", "nobody would have to log in"},
        {"tokenPublicKey=file:///key", "nobody would have to log in"},
        {"authenticateMetricsEndpoint=true", "needs authenticationEnabled"},
        {"tlsRequireTrustedClientCertOnConnect=true", "needs brokerServicePortTls"},
        {"tlsEnabled=TRUE", "tlsEnabled cannot be honoured"},
        {"replicationTlsEnabled=true", "set brokerClientTlsEnabled"},
        {"tlsTrustStore=/trust.jks", "need tlsEnabledWithKeyStore"},
        {"brokerClientTlsKeyStore=/key.jks", "need brokerClientTlsEnabledWithKeyStore"},
        {"brokerClientTlsCiphers=TLS_AES_128_GCM_SHA256", "cannot be honoured"},
        {"brokerInterceptors=audit", "no Java plugins"},
        {"maxSameAddressProducersPerTopic=2", "no such limit"},
        {"httpMaxRequestHeaderSize=4096", "cannot be lowered"},
        {"s3ManagedLedgerOffloadRole=arn", "no role is assumed"},
        {"managedLedgerOffloadDriver=azureblob", "aws-s3 or filesystem"},
        {"brokerMaxConnections=few", "whole number"},
        {"maxTenants=many", "whole number"},
        {"defaultRetentionTimeInMinutes=5", "both be 0 or neither"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        char *line = cases[i][0], *prefixed = text_format("PULSAR_PREFIX_%s", line);
        expect_no_start(line, NULL, NULL, cases[i][1]);
        expect_no_start("", NULL, line, cases[i][1]);
        expect_no_start("", VARIABLES(line), NULL, cases[i][1]);
        if (!text_after(line, "PULSAR_")) {
            expect_no_start("", VARIABLES(prefixed), NULL, cases[i][1]);
            expect_no_start(line, VARIABLES(prefixed), NULL, cases[i][1]);
        }
        free(prefixed);
    }
}

Test(settings, a_line_that_hides_a_protection_stops_the_start)
{
    const char *cases[][2] = {
        {"export authenticationEnabled=true", "must start a line"},
        {"- authenticationEnabled: true", "must start a line"},
        {"statusFilePath=C:\\pulsar\\\nauthenticationEnabled=true", "must start a line"},
        {"authenticationEnabled", "not empty"},
        {"PULSAR_PREFIX_authenticationEnabled=true", "Did you mean authenticationEnabled?"},
        {"broker.authorizationEnabled=true", "Did you mean authorizationEnabled?"},
        {"enableAuthentication=true", "Did you mean authenticationEnabled?"},
        {"brokerInterceptor=audit", "Did you mean brokerInterceptors?"},
        {"superUserRoles=\\u00f", "four hex digits"},
        {"superUserRoles=a\\u0000b", "four hex digits"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        expect_no_start(cases[i][0], NULL, NULL, cases[i][1]);
    expect_no_start("authenticationEnabled=false", VARIABLES("authenticationProviders=token"), NULL,
                    "nobody would have to log in");
    expect_no_start("", VARIABLES("PULSAR_EXTRA_OPTS=-Xmx1g -DauthenticationEnabled=true"), NULL,
                    "Set authenticationEnabled as a variable");
}

Test(settings, harmless_variables_and_a_switch_that_is_off_on_purpose_start)
{
    struct settings settings;
    struct error error;
    cr_assert(load("tlsEnabled=true\ntlsEnabled=false\nmanagedLedgerCacheEvictionFrequency=100\n"
                   "s3ManagedLedgerOffloadBucket=b\nmanagedLedgerOffloadBucket=\n"
                   "managedLedgerOffloadServiceEndpoint=http://s3\njournalSyncData=FALSE",
                   VARIABLES("authenticationProviders=token", "authenticationEnabled =false",
                             "AUTHENTICATION_ENABLED=true", "TLS_ENABLED=true", "CLUSTER_NAME=a b",
                             "PULSAR_MEM=\"-Xmx1g\"", "PULSAR_TLS_ENABLED=true", "PULSAR_PREFIX_=1",
                             "PULSAR_TOKEN_AUDIENCE=us", "PF_authenticationEnabled=true",
                             "CLIENT_PREFIX_authPlugin=x", "PULSAR_PREFIX_webServiceUrl=http://a",
                             "PULSAR_PORT=tcp://10.0.0.1:6650", "OPTS=authenticationEnabled=true",
                             "PULSAR_GC=-DauthorizationEnabled=false -Xss1m"),
                   NULL, &settings, &error) == OK,
              "%s", error.message);
    expect_text(settings.remote.offload_bucket, "b");
    expect_text(settings.remote.offload_endpoint, "http://s3");
    expect_int(settings.ignored.list.count, 1);
    expect_text(settings.ignored.list.items[0], "webServiceUrl");
    settings_free(&settings);
}

Test(settings, the_defaults_of_pulsar_5_are_no_changes)
{
    struct settings settings;
    struct error error;
    cr_assert(read_conf("dispatcherMaxReadBatchSize=500\nmanagedLedgerInfoCompressionType=LZ4\n"
                        "tlsFactoryClassName=default\nbrokerClientTlsFactoryClassName=\n"
                        "jsseProvider=\nenableShadowTopics=false\nhttpMaxResponseHeaderSize=8192\n"
                        "brokerCloseInactiveTopicsEnabled=true",
                        &settings, &error) == OK,
              "%s", error.message);
    expect_int(settings.ignored.list.count, 1);
    expect_text(settings.ignored.list.items[0], "brokerCloseInactiveTopicsEnabled");
    cr_assert(settings.access.authenticate_original && settings.remote.verify_host);
    settings_free(&settings);
}

Test(settings, the_listener_internal_is_the_brokers_own_unless_it_is_advertised)
{
    const char *cases[][2] = {
        {"", "pulsar://broker:6650"},
        {"out:pulsar://far:1", "pulsar://broker:6650"},
        {"out:pulsar://far:1,internal:pulsar://near:2", "pulsar://near:2"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct settings settings;
        struct error error;
        SCRATCH_TEXT(conf) = text_format(
            "advertisedAddress=broker\ninternalListenerName=internal\nadvertisedListeners=%s",
            cases[i][0]);
        expect_int(read_conf(conf, &settings, &error), OK);
        struct listeners listeners;
        listeners_init(&listeners, &settings);
        cr_assert(listeners.internal == listeners_find(&listeners, "internal"));
        expect_text(listeners.internal->urls[SCHEME_PULSAR], cases[i][1]);
        listeners_free(&listeners);
        settings_free(&settings);
    }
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
