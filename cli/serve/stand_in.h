/* A process in the place of one of Pulsar's other servers, so that a compose file which waits for
 * that server goes on to start the broker. */
#pragma once

/* Answers the probes of `role` until SIGTERM or Ctrl-C. Returns the exit code. */
int stand_in(const char *role);
