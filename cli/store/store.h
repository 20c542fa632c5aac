/* `geminga store`: checking, salvaging, backing up and compacting a data folder. */
#pragma once

#include "cli/common/command.h"

extern const struct menu store_menu;
