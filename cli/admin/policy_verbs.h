/* The verbs that get, set and remove each policy. The broker's policy table gives their paths,
 * methods and summaries, so a row here holds only pulsar-admin's names for them. */
#pragma once

#include "cli/admin/call.h"

struct verbs {
    VEC(struct verb) list;
};

/* Their texts last as long as the call. */
void policy_verbs_add(struct call *call, bool on_topic, struct verbs *verbs);

/* A table of these ends with a row that has no policy. */
struct policy_names {
    const char *policy;
    /* What follows get-, set- and remove- at each level, with other forms after spaces. */
    const char *on_namespace, *on_topic;
    const struct flag *flags;       /* of set- */
    const struct flag *topic_flags; /* if they differ there */
    const char *remover;            /* if not "remove"; empty where Pulsar's namespaces have none */
    const char *summary;            /* if the policy's own covers only a part */
    enum output output, topic_output;
    const char *class;
    bool per_subscription; /* on a topic, --subscription narrows it */

    /* Optional: the `run` of those verbs. */
    enum err (*get)(struct call *call), (*set)(struct call *call);
};

extern const struct policy_names policy_names[];
