/* HdrHistogram's interval log, version 1.3, as its HistogramLogReader and its plotters read it. */
#pragma once

#include "base/histogram.h"

#include <stdio.h>

void hdr_log_begin(FILE *log, int64_t wall_us);

/* `from_us` counts from the log's beginning. */
void hdr_log_add(FILE *log, int64_t from_us, int64_t length_us, const struct histogram *histogram);
