/* The man page and the shells' completion. Both are read from the commands' own help, so they
 * cannot fall behind it. Each returns an exit code. */
#pragma once

typedef int program_fn(char **arguments);

int manual_print(program_fn *program, char **arguments);
int completion_print(program_fn *program, char **arguments);
