/* Every figure that the broker reports. STATS(kind, ...) makes `struct kind` and its table,
 * `kind_figures()`. A FIGURE is a member of that struct and a row of that table: its type, its name
 * in C, its name in Pulsar's JSON, and whatever else of `struct figure` it needs.
 *
 * Counters run from the broker's start. A figure that nobody fills is one that Pulsar has and that
 * is always zero here. */

/* Parts of several kinds of stats */

STATS(outflow,
    FIGURE(double,  rate,       "msgRateOut")
    FIGURE(double,  throughput, "msgThroughputOut")
    FIGURE(int64_t, messages,   "msgOutCounter")
    FIGURE(int64_t, bytes,      "bytesOutCounter"))

STATS(drops,
    FIGURE(bool,    possible, NULL) /* on a non-persistent topic */
    FIGURE(double,  rate,     "msgDropRate",  .if_above = true)
    FIGURE(int64_t, messages, "msgDropCount", .if_above = true))

STATS(draining,
    FIGURE(int64_t, keys,    "drainingHashesCount")
    FIGURE(int64_t, entries, "drainingHashesUnackedMessages")
    FIGURE(int64_t, drained, "drainingHashesClearedTotal"))

STATS(bookkeeping,
    FIGURE(int64_t, acked_ranges,  "nonContiguousDeletedMessagesRanges")
    FIGURE(int64_t, acked_bytes,   "nonContiguousDeletedMessagesRangesSerializedSize")
    FIGURE(int64_t, delayed_bytes, "delayedMessageIndexSizeInBytes"))

STATS(last_activity,
    FIGURE(int64_t, acked_ms,      "lastAckedTimestamp",        MERGE_LARGEST)
    FIGURE(int64_t, dispatched_ms, "lastConsumedTimestamp",     MERGE_LARGEST)
    FIGURE(int64_t, flow_ms,       "lastConsumedFlowTimestamp", MERGE_LARGEST))

/* Clients */

STATS(client_stats,
    FIGURE(const char *, address,  "address")
    FIGURE(const char *, since,    "connectedSince")
    FIGURE(const char *, version,  "clientVersion")
    FIGURE(json_t *,     metadata, "metadata"))

STATS(publisher_stats,
    PART(client_stats,    client,           INLINE)
    FIGURE(const char *,  name,             "producerName")
    FIGURE(int64_t,       id,               "producerId")
    FIGURE(const char *,  access_mode,      "accessMode")
    FIGURE(double,        rate_in,          "msgRateIn")
    FIGURE(double,        throughput_in,    "msgThroughputIn")
    FIGURE(struct amount, average_size,     "averageMsgSize")
    FIGURE(double,        chunked_rate,     "chunkedMessageRate")
    FIGURE(bool,          supports_partial, "supportsPartialProducer")
    FIGURE(bool,          non_persistent,   NULL)
    FIGURE(double,        drop_rate,        "msgDropRate", .if_above = true))

STATS(consumer_stats,
    PART(client_stats,        client,              INLINE)
    FIGURE(const char *,      name,                "consumerName")
    FIGURE(const char *,      role,                "appId")
    PART(outflow,             out,                 INLINE)
    FIGURE(double,            redelivery_rate,     "msgRateRedeliver")
    FIGURE(double,            ack_rate,            "messageAckRate")
    FIGURE(double,            chunked_rate,        "chunkedMessageRate")
    FIGURE(int64_t,           permits,             "availablePermits")
    FIGURE(int64_t,           unacked,             "unackedMessages")
    FIGURE(bool,              blocked,             "blockedConsumerOnUnackedMsgs")
    PART(last_activity,       last,                INLINE)
    FIGURE(struct short_text, last_acked,          "lastAckedTime")
    FIGURE(struct short_text, last_dispatched,     "lastConsumedTime")
    FIGURE(int64_t,           first_dispatched_ms, "firstMessagesSentTimestamp", MERGE_EARLIEST)
    FIGURE(int64_t,           first_flow_ms,       "firstConsumedFlowTimestamp", MERGE_EARLIEST)
    FIGURE(int64_t,           messages_per_entry,  "avgMessagesPerEntry", MERGE_LARGEST)
    PART(draining,            draining,            INLINE))

/* Subscriptions. A load is the part of the stats that is quick to find, for metrics and sums. */

STATS(subscription_load,
    FIGURE(int64_t, consumers,       NULL)
    PART(outflow,   out,             INLINE)
    FIGURE(double,  redelivery_rate, "msgRateRedeliver")
    FIGURE(double,  ack_rate,        "messageAckRate")
    FIGURE(double,  expiry_rate,     "msgRateExpired")
    FIGURE(int64_t, expired,         "msgExpired", .alias = "totalMsgExpired")
    FIGURE(int64_t, backlog,         "msgBacklog")
    FIGURE(int64_t, undelayed,       "msgBacklogNoDelayed")
    FIGURE(int64_t, delayed,         "msgDelayed")
    FIGURE(int64_t, unacked,         "unackedMessages")
    FIGURE(bool,    blocked,         "blockedSubscriptionOnUnackedMsgs")
    PART(drops,     drops,           INLINE))

STATS(subscription_stats,
    FIGURE(const char *,    type,               "type", .otherwise = "None")
    PART(subscription_load, load,               INLINE)
    FIGURE(int64_t,         backlog_bytes,      "backlogSize")
    FIGURE(int64_t,         backlog_since_ms,   "earliestMsgPublishTimeInBacklog", MERGE_EARLIEST)
    FIGURE(int64_t,         in_replay,          "msgInReplay")
    FIGURE(bool,            durable,            "isDurable", .alias = "durable")
    FIGURE(bool,            replicated,         "isReplicated", .alias = "replicated")
    FIGURE(json_t *,        properties,         "subscriptionProperties")
    FIGURE(const char *,    active_consumer,    "activeConsumerName")
    FIGURE(const char *,    key_shared_mode,    "keySharedMode")
    FIGURE(bool,            out_of_order,       "allowOutOfOrderDelivery")
    FIGURE(json_t *,        recently_joined,    "consumersAfterMarkDeletePosition")
    PART(draining,          draining,           INLINE)
    FIGURE(double,          chunked_rate,       "chunkedMessageRate")
    PART(last_activity,     last,               INLINE)
    FIGURE(int64_t,         last_expired_ms,    "lastExpireTimestamp", MERGE_LARGEST)
    FIGURE(int64_t,         last_advanced_ms,   "lastMarkDeleteAdvancedTimestamp", MERGE_LARGEST)
    PART(bookkeeping,       bookkeeping,        INLINE)
    FIGURE(int64_t,         filter_processed,   "filterProcessedMsgCount")
    FIGURE(int64_t,         filter_accepted,    "filterAcceptedMsgCount")
    FIGURE(int64_t,         filter_rejected,    "filterRejectedMsgCount")
    FIGURE(int64_t,         filter_rescheduled, "filterRescheduledMsgCount")
    /* How often each limit on dispatch has held the subscription. */
    FIGURE(int64_t, by_own_messages,    "dispatchThrottledMsgEventsBySubscriptionLimit")
    FIGURE(int64_t, by_own_bytes,       "dispatchThrottledBytesEventsBySubscriptionLimit")
    FIGURE(int64_t, by_topic_messages,  "dispatchThrottledMsgEventsByTopicLimit")
    FIGURE(int64_t, by_topic_bytes,     "dispatchThrottledBytesEventsByTopicLimit")
    FIGURE(int64_t, by_broker_messages, "dispatchThrottledMsgEventsByBrokerLimit")
    FIGURE(int64_t, by_broker_bytes,    "dispatchThrottledBytesEventsByBrokerLimit"))

/* Topics */

STATS(topic_load,
    FIGURE(int64_t, topics,          NULL)
    FIGURE(int64_t, subscriptions,   NULL)
    FIGURE(int64_t, producers,       NULL)
    FIGURE(int64_t, consumers,       NULL)
    FIGURE(double,  rate_in,         "msgRateIn")
    FIGURE(double,  throughput_in,   "msgThroughputIn")
    FIGURE(int64_t, messages_in,     "msgInCounter")
    FIGURE(int64_t, bytes_in,        "bytesInCounter")
    PART(outflow,   out,             INLINE)
    FIGURE(int64_t, storage_bytes,   "storageSize")
    FIGURE(int64_t, backlog,         NULL) /* of its subscriptions and replicators together */
    FIGURE(int64_t, backlog_bytes,   "backlogSize")
    FIGURE(double,  backlog_age_s,   NULL, MERGE_NONE)
    FIGURE(int64_t, quota_bytes,     "backlogQuotaLimitSize", MERGE_LARGEST)
    FIGURE(int64_t, quota_s,         "backlogQuotaLimitTime", MERGE_LARGEST)
    FIGURE(int64_t, offloaded_bytes, "offloadedStorageSize")
    FIGURE(int64_t, offload_errors,  NULL))

STATS(compaction_stats,
    FIGURE(int64_t, removed,      "lastCompactionRemovedEventCount")
    FIGURE(int64_t, succeeded_ms, "lastCompactionSucceedTimestamp",    MERGE_LARGEST)
    FIGURE(int64_t, failed_ms,    "lastCompactionFailedTimestamp",     MERGE_LARGEST)
    FIGURE(int64_t, took_ms,      "lastCompactionDurationTimeInMills", MERGE_LARGEST))

STATS(topic_stats,
    PART(topic_load,       load,                 INLINE)
    FIGURE(struct amount,  average_size,         "averageMsgSize")
    FIGURE(int64_t,        oldest_age_s,         "oldestBacklogMessageAgeSeconds", MERGE_LARGEST)
    FIGURE(const char *,   oldest_subscription,  "oldestBacklogMessageSubscriptionName", MERGE_ALONG)
    FIGURE(int64_t,        backlog_since_ms,     "earliestMsgPublishTimeInBacklogs", MERGE_EARLIEST)
    FIGURE(int64_t,        created_ms,           "topicCreationTimeStamp", MERGE_EARLIEST)
    FIGURE(int64_t,        last_publish_ms,      "lastPublishTimeStamp", MERGE_LARGEST)
    FIGURE(int64_t,        pending_entries,      NULL)
    PART(bookkeeping,      bookkeeping,          INLINE)
    PART(drops,            drops,                INLINE)
    PART(compaction_stats, compaction,           "compaction")
    FIGURE(int64_t,        open_txns,            "ongoingTxnCount")
    FIGURE(int64_t,        aborted_txns,         "abortedTxnCount")
    FIGURE(int64_t,        committed_txns,       "committedTxnCount")
    FIGURE(int64_t,        times_throttled,      "publishRateLimitedTimes")
    FIGURE(int64_t,        evicted_messages,     "storageLimitEvictedMessages")
    FIGURE(int64_t,        evicted_bytes,        "storageLimitEvictedBytes")
    FIGURE(bool,           has_had_chunks,       "msgChunkPublished")
    FIGURE(int64_t,        offloaded_ledger_id,  "lastOffloadLedgerId", MERGE_LARGEST)
    FIGURE(int64_t,        offload_succeeded_ms, "lastOffloadSuccessTimeStamp", MERGE_LARGEST)
    FIGURE(int64_t,        offload_failed_ms,    "lastOffloadFailureTimeStamp", MERGE_LARGEST)
    FIGURE(int64_t,        system_bytes_in,      "systemTopicBytesInCounter")
    FIGURE(int64_t,        internal_bytes_out,   "bytesOutInternalCounter")
    FIGURE(const char *,   deduplication,        "deduplicationStatus", MERGE_NONE)
    FIGURE(int64_t,        waiting_publishers,   "waitingPublishers")
    FIGURE(bool,           has_epoch,            NULL)
    FIGURE(int64_t,        epoch,                "topicEpoch", MERGE_LARGEST, .if_above = true))

/* What goes to one other cluster, and what comes from it. */
STATS(replication_stats,
    FIGURE(const char *, cluster,            NULL)
    FIGURE(json_t *,     outbound,           INLINE) /* the connection, or the last error */
    FIGURE(bool,         connected,          "connected", MERGE_ALL)
    FIGURE(int64_t,      connected_count,    NULL)
    FIGURE(int64_t,      disconnected_count, NULL)
    FIGURE(double,       rate_out,           "msgRateOut")
    FIGURE(double,       throughput_out,     "msgThroughputOut")
    FIGURE(int64_t,      messages_out,       "msgOutCount")
    FIGURE(int64_t,      bytes_out,          "bytesOutCount")
    FIGURE(double,       expiry_rate,        "msgRateExpired")
    FIGURE(int64_t,      expired,            "msgExpiredCount")
    FIGURE(int64_t,      backlog,            "replicationBacklog")
    FIGURE(int64_t,      delay_s,            "replicationDelayInSeconds", MERGE_LARGEST)
    PART(drops,          drops,              INLINE)
    FIGURE(const char *, inbound_address,    "inboundConnection")
    FIGURE(const char *, inbound_since,      "inboundConnectedSince")
    FIGURE(double,       rate_in,            "msgRateIn")
    FIGURE(double,       throughput_in,      "msgThroughputIn")
    FIGURE(int64_t,      messages_in,        "msgInCount")
    FIGURE(int64_t,      bytes_in,           "bytesInCount"))

/* Internal stats, which are never merged */

STATS(ledger_stats,
    FIGURE(int64_t, id,               "ledgerId")
    FIGURE(int64_t, entries,          "entries") /* that are still stored */
    FIGURE(int64_t, bytes,            "size")
    FIGURE(bool,    offloaded,        "offloaded")
    FIGURE(bool,    under_replicated, "underReplicated")
    FIGURE(int64_t, closed_ms,        NULL)  /* 0 while it is open */
    FIGURE(bool,    trimmed,          NULL)) /* only its id is left */

STATS(managed_ledger_stats,
    FIGURE(int64_t,           entries_added,   "entriesAddedCounter")
    FIGURE(int64_t,           entries,         "numberOfEntries")
    FIGURE(int64_t,           bytes,           "totalSize")
    FIGURE(int64_t,           current_entries, "currentLedgerEntries")
    FIGURE(int64_t,           current_bytes,   "currentLedgerSize")
    FIGURE(struct short_text, current_created, "lastLedgerCreatedTimestamp")
    FIGURE(int64_t,           pending_entries, "pendingAddEntriesCount")
    FIGURE(struct position,   last_entry,      "lastConfirmedEntry")
    FIGURE(int64_t,           waiting_cursors, "waitingCursorsCount")
    FIGURE(const char *,      state,           "state")
    PART(ledger_stats,        compacted,       "compactedLedger")
    FIGURE(bool,              terminated,      NULL)
    FIGURE(int64_t,           created_ms,      NULL)
    FIGURE(int64_t,           backlog,         NULL)) /* of its durable cursors together */

STATS(cursor_stats,
    FIGURE(struct position, mark_delete,       "markDeletePosition")
    FIGURE(struct position, read,              "readPosition")
    FIGURE(int64_t,         acked_ranges,      "totalNonContiguousDeletedMessagesRange")
    FIGURE(int64_t,         consumed,          "messagesConsumedCounter")
    FIGURE(int64_t,         read_ahead,        "numberOfEntriesSinceFirstNotAckedMessage")
    FIGURE(int64_t,         pending_reads,     "pendingReadOps")
    FIGURE(bool,            waiting,           "waitingReadOp", .alias = "subscriptionHavePendingRead")
    FIGURE(bool,            reading_replay,    "subscriptionHavePendingReplayRead")
    FIGURE(bool,            active,            "active")
    FIGURE(int64_t,         ledger_id,         "cursorLedger")
    FIGURE(int64_t,         ledger_last_entry, "cursorLedgerLastEntry")
    FIGURE(const char *,    state,             "state")
    FIGURE(json_t *,        properties,        "properties")
    FIGURE(bool,            durable,           NULL)
    FIGURE(int64_t,         backlog,           NULL))
