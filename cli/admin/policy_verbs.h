/* The verbs that get, set and remove each policy. They follow from the broker's policy table. */
#pragma once

#include "cli/admin/call.h"

struct verbs {
    VEC(struct verb) list;
};

enum policy_group {
    NO_POLICIES,
    NAMESPACE_POLICIES,
    TOPIC_POLICIES,
    SCALABLE_POLICIES, /* those that only scalable topics have */
};

/* Adds the verbs of a group's policies. Their texts last as long as the call. */
void policy_verbs_add(struct call *call, enum policy_group group, struct verbs *verbs);

/* Quirks say where pulsar-admin's verbs for a policy depart from its row. Most policies have none.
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

    /* These optional functions replace the usual `run` of the verbs get- and set-. */
    enum err (*get)(struct call *call), (*set)(struct call *call);
};

extern const struct policy_quirks policy_quirks[];
