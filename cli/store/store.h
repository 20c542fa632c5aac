/* `geminga store`: checking, salvaging, backing up and compacting a data folder. */
#pragma once

#include "cli/command.h"

extern const struct menu store_menu;
