/* The segments of a run's scalable topics. They count among its partitions, and each that a split
 * or a merge adds is opened as it comes. */
#pragma once

#include "cli/common/run.h"

/* Asks for the layout of the topic that is next to be resolved, and for every change to it. */
void segments_watch(struct run *run);

/* Takes in a layout. Returns true if it is the first for that topic. */
bool segments_update(struct run *run, const CommandScalableTopicUpdate *update);

bool segment_is_sealed(const struct run *run, const char *topic);

/* Tells whether a producer has been closed or refused as those of a sealed segment are. The layout
 * that says so may come later, and the run fails if it does not. */
bool segment_may_be_sealed(struct run *run, const char *topic, ServerError cause);
