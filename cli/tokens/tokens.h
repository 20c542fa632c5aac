/* `geminga tokens` has the verbs of `pulsar tokens`. It returns an exit code. */
#pragma once

int tokens_command(char **arguments);
