/* What passes between the broker and whatever has started it: systemd, a container or a test. */
#pragma once

#include "broker/broker.h"

/* True in Geminga's image, which sets GEMINGA_CONTAINER. */
bool in_container(void);

/* Tells the supervisor that the broker is ready. Call it once the ports answer. */
void supervisor_announce(const struct broker *broker, const char *data_dir);

/* Leaves word for the image's health check of why the functions worker does not serve. NULL takes
 * it back. */
void supervisor_note_worker(const char *trouble);

/* Has SIGTERM raised once standard input has ended. Whatever comes there is thrown away. */
void supervisor_stop_with_stdin(void);
