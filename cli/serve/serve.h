/* `geminga serve`. Returns an exit code. */
#pragma once

int serve(char **arguments);
