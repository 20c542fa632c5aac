/* What an operator is told of a damaged store: the file, the cause and the way to recover. */
#pragma once

#include "base/error.h"

#define RECOVERY_ADVICE                                                                      \
    "`geminga store check` lists the damage. To recover, restore a backup, or keep what is " \
    "sound with `geminga store salvage`"

/* `cause` may be the error's own message. */
enum err damage_error(const char *path, const char *cause, struct error *error);
_Noreturn void damage_stop(const char *path, const char *cause);
