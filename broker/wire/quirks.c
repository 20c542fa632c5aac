#include "broker/wire/quirks.h"

enum brand {
    JAVA,
    CPP, /* and Python and Node, which are built on it */
    OLD_CPP,
    OLD_JAVA, /* before 2.8, or C++ of that age with a login, which says the same */
    GO,
    GEMINGA_TOOL,
    OTHER,
};

/* clang-format off */
static const struct quirks brands[] = {
    [JAVA] = {.hears_end_of_topic = true, .replicates_past_refusal = true,
              .races_seek_replies = true, .headroom = HEADROOM_ON_DEMAND},
    [CPP] = {.needs_whole_batches = true, .takes_long_lists = true,
             .refusal_has_send_id = true, .refusal_is_checksum_error = true},
    [OLD_CPP] = {.needs_whole_batches = true, .takes_long_lists = true,
                 .refusal_has_send_id = true, .refusal_is_checksum_error = true},
    [OLD_JAVA] = {.needs_whole_batches = true, .races_schema_replies = true,
                  .races_seek_replies = true, .refusal_ends_producer = true},
    [GO] = {.needs_whole_batches = true, .gives_first_id = true, .refusal_ends_producer = true},
    [GEMINGA_TOOL] = {0},
    [OTHER] = {.headroom = HEADROOM_ALWAYS},
};

static const struct {
    const char *prefix;
    enum brand brand;
} versions[] = {
    {"Pulsar-Java", JAVA},
    {"Pulsar Client", JAVA},     /* one that cannot find its own version */
    {"Pulsar-CPP", CPP},
    {"Pulsar-Go", GO},
    {"Pulsar Go", GO},           /* up to 0.15 */
    {"2.0.1-incubating", OTHER}, /* what older Rust clients all say */
};
/* clang-format on */

/* Older Java and C++ clients give a bare number. From 2.8 on, only Java has these flags. Before
 * that, only Java sends credentials even when they are empty. */
static enum brand brand_of_number(const CommandConnect *connect, const FeatureFlags *flags)
{
    if (flags->supports_broker_entry_metadata || flags->supports_partial_producer)
        return JAVA;
    char *rest;
    long major = strtol(connect->client_version, &rest, 10);
    bool early = major < 2 || (major == 2 && strtol(rest + (*rest == '.'), NULL, 10) < 8);
    return connect->has_auth_data && early ? OLD_JAVA : OLD_CPP;
}

static enum brand brand_of(const CommandConnect *connect)
{
    static const FeatureFlags none = FEATURE_FLAGS__INIT;
    const FeatureFlags *flags = connect->feature_flags ? connect->feature_flags : &none;
    const char *version = connect->client_version;
    for (size_t i = 0; i < LENGTH(versions); i++)
        if (text_after(version, versions[i].prefix))
            return versions[i].brand;
    if (*version >= '0' && *version <= '9')
        return brand_of_number(connect, flags);
    return text_after(version, "Geminga") && !flags->supports_repl_dedup_by_lid_and_eid
               ? GEMINGA_TOOL
               : OTHER;
}

const struct quirks *quirks_of(const CommandConnect *connect)
{
    return &brands[brand_of(connect)];
}
