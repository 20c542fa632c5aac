/* The settings of geo-replication and offload, and their rows in the setting table. */
#pragma once

#include "base/option.h"

struct remote_settings {
    /* How this broker logs in to other clusters, where a cluster's own data does not say. */
    char *auth_plugin, *auth_parameters;
    bool tls, verify_host;
    char *trust_file, *certificate_file, *key_file;

    int start_at;
    bool replicated_subscriptions;
    int64_t snapshot_every_ms, snapshot_timeout_s;

    char *offload_driver;
    char *offload_bucket, *offload_region, *offload_endpoint, *offload_folder;
    char *offload_key_id, *offload_secret;
    int64_t offload_part_bytes;
    int64_t offload_bytes, offload_s, offload_lag_ms;
};

enum {
    REPLICATE_FROM_LATEST,
    REPLICATE_FROM_EARLIEST
};

/* clang-format off */
#define REMOTE_SETTING_ROWS                                                                        \
    {SETTING("brokerClientAuthenticationPlugin", TEXT, remote.auth_plugin, ""),                    \
     .summary = "How to log in to other clusters: AuthenticationToken, Basic or Tls"},             \
    {SETTING("brokerClientAuthenticationParameters", TEXT, remote.auth_parameters, ""),            \
     .secret = true, .summary = "Its parameters, such as token:... or file:///..."},               \
    {SETTING("brokerClientTlsEnabled", BOOL, remote.tls, "false"),                                 \
     .summary = "Reach other clusters at their TLS URLs"},                                         \
    {SETTING("tlsHostnameVerificationEnabled", BOOL, remote.verify_host, "true"),                  \
     .summary = "Insist that another cluster's certificate names its host"},                       \
    {SETTING("brokerClientTrustCertsFilePath", TEXT, remote.trust_file, ""),                       \
     .summary = "The authorities to trust for other clusters. If empty, the system's"},            \
    {SETTING("brokerClientCertificateFilePath", TEXT, remote.certificate_file, ""),                \
     .summary = "The certificate to show to other clusters"},                                      \
    {SETTING("brokerClientKeyFilePath", TEXT, remote.key_file, ""),                                \
     .summary = "Its private key"},                                                                \
    {DYNAMIC("replicationStartAt", CHOICE, remote.start_at, "latest"),                             \
     .choices = (const char *const[]){"latest", "earliest", NULL},                                 \
     .summary = "Where a topic's replication to a new cluster begins"},                            \
    {SETTING("enableReplicatedSubscriptions", BOOL, remote.replicated_subscriptions, "true"),      \
     .summary = "Keep the subscriptions that ask for it in step across clusters"},                 \
    {SETTING("replicatedSubscriptionsSnapshotFrequencyMillis", INT, remote.snapshot_every_ms,      \
             "1000"), IN(MILLISECONDS), .min = 1, .max = INT32_MAX,                                \
     .summary = "How often clusters compare their positions, while messages flow"},                \
    {SETTING("replicatedSubscriptionsSnapshotTimeoutSeconds", INT, remote.snapshot_timeout_s,      \
             "30"), IN(SECONDS), .min = 1, .max = INT32_MAX,                                       \
     .summary = "How long one waits for the others' answers"},                                     \
                                                                                                   \
    {SETTING("managedLedgerOffloadDriver", TEXT, remote.offload_driver, ""),                       \
     .check = bucket_check_driver,                                                                 \
     .summary = "Where closed ledgers may be moved: aws-s3 or filesystem"},                        \
    {SETTING("s3ManagedLedgerOffloadBucket", TEXT, remote.offload_bucket, ""),                     \
     .alias = "managedLedgerOffloadBucket", .summary = "The bucket, for aws-s3"},                  \
    {SETTING("s3ManagedLedgerOffloadRegion", TEXT, remote.offload_region, ""),                     \
     .alias = "managedLedgerOffloadRegion",                                                        \
     .summary = "Its region. If empty, AWS_REGION, AWS_DEFAULT_REGION or us-east-1"},              \
    {SETTING("s3ManagedLedgerOffloadServiceEndpoint", TEXT, remote.offload_endpoint, ""),          \
     .alias = "managedLedgerOffloadServiceEndpoint",                                               \
     .summary = "The URL of an S3-compatible server. If empty, Amazon's"},                         \
    {SETTING("s3ManagedLedgerOffloadCredentialId", TEXT, remote.offload_key_id, ""),               \
     .secret = true, .summary = "The key that signs requests. If empty, AWS_ACCESS_KEY_ID"},       \
    {SETTING("s3ManagedLedgerOffloadCredentialSecret", TEXT, remote.offload_secret, ""),           \
     .secret = true, .summary = "Its secret"},                                                     \
    {SETTING("s3ManagedLedgerOffloadMaxBlockSizeInBytes", INT, remote.offload_part_bytes,          \
             "67108864"), IN(BYTES), .min = 5 * MIB, .max = GIB,                                   \
     .summary = "The largest part of an upload"},                                                  \
    {SETTING("fileSystemURI", TEXT, remote.offload_folder, ""),                                    \
     .summary = "The folder, for filesystem, as file:///path"},                                    \
    {SETTING("managedLedgerOffloadAutoTriggerSizeThresholdBytes", INT, remote.offload_bytes, "-1"),\
     IN(BYTES),                                                                                    \
     SIZE_OR_OFF, .summary = "Offload the ledgers beyond this many bytes of a topic. -1 is off"},  \
    {SETTING("managedLedgerOffloadThresholdInSeconds", INT, remote.offload_s, "-1"),               \
     IN(SECONDS), COUNT_OR_OFF,                                                                    \
     .summary = "Offload the ledgers that have been closed for this long. -1 is off"},             \
    {SETTING("managedLedgerOffloadDeletionLagMs", INT, remote.offload_lag_ms, "14400000"),         \
     IN(MILLISECONDS),                                                                             \
     SIZE_OR_OFF, .summary = "Keep the local copy for this long afterwards. -1 is for ever"}
/* clang-format on */
