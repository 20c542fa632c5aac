/* The log has one line for each event, on standard error. Any thread may write to it. */
#pragma once

#include "base/core.h"

void log_info(const char *format, ...) PRINTF(1, 2);
void log_warn(const char *format, ...) PRINTF(1, 2);
void log_error(const char *format, ...) PRINTF(1, 2);

/* Logs and ends the process at once, as a crash would: nothing more is written or confirmed. */
_Noreturn void log_fatal(const char *format, ...) PRINTF(1, 2);
