/* The verbs that get, set and remove each policy. They follow from the broker's policy table. */
#pragma once

#include "cli/admin/call.h"

struct verbs {
    VEC(struct verb) list;
};

/* Their texts last as long as the call. */
void policy_verbs_add(struct call *call, bool on_topic, struct verbs *verbs);

/* Where pulsar-admin's verbs for a policy depart from what its row says. Most have no such entry.
 * The table ends with a row that has no policy. */
struct policy_quirks {
    const char *policy;
    const struct flag *flags;       /* of set-, besides those of the fields */
    const struct flag *topic_flags; /* on a topic, in place of all others */
    const char *remover; /* on a namespace, if not "remove"; empty where Pulsar has no such verb */
    const char *summary; /* if the policy's own covers only a part */
    enum output output, topic_output;
    const char *class;
    bool per_subscription; /* on a topic, --subscription narrows it */

    /* Optional: the `run` of those verbs. */
    enum err (*get)(struct call *call), (*set)(struct call *call);
};

extern const struct policy_quirks policy_quirks[];
