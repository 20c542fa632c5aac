/* The log has one line for each event, on standard error. Any thread may write to it. */
#pragma once

#include "base/core.h"

void log_line(const char *level, const char *format, ...) PRINTF(2, 3);

#define log_info(...) log_line("INFO", __VA_ARGS__)
#define log_warn(...) log_line("WARN", __VA_ARGS__)
#define log_error(...) log_line("ERROR", __VA_ARGS__)

/* Logs and ends the process at once, as a crash would: nothing more is written or confirmed. */
#define log_fatal(...) (log_line("FATAL", __VA_ARGS__), _Exit(EXIT_FAILURE))
