/* Shared by the files of broker/topic. */
#pragma once

#include "broker/topic/producer.h"

/* upkeep.c */
void upkeep_now(struct topic *topic);
void upkeep_soon(struct topic *topic);
void upkeep_after_commit(struct topic *topic);

/* quota.c */

/* OK if a send may be appended now; otherwise the error that a new producer gets. */
enum err quota_admission(struct topic *topic);
bool quota_wants_eviction(struct topic *topic);

/* This and retention_trim() return when they next have work, by store_now_ms(), or NEVER. */
int64_t quota_evict(struct topic *topic);

/* retention.c */
int64_t retention_trim(struct topic *topic);
void grace_enforce_cap(struct topic_host *host);
void grace_forget(struct topic *topic);

/* producer.c */
void producers_resume(struct topic *topic);
