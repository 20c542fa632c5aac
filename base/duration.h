/* Lengths of time, for people. */
#pragma once

#include "base/text.h"

/* Its two largest units, as in "7d", "1h 30m" or "2s 500ms". Less than nothing is "0s". */
struct short_text text_of_duration(int64_t ms);
