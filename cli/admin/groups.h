/* `geminga admin`, which is pulsar-admin. Returns an exit code. */
#pragma once

int admin_command(char **arguments);
