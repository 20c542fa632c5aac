/* `geminga client`, which is pulsar-client. */
#pragma once

#include "cli/common/command.h"

extern const struct menu client_menu;
