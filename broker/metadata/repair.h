/* The broker's records in an inspection: whether each fits the others, as a start requires. */
#pragma once

#include "storage/inspect/inspection.h"

/* Reports what does not fit, and leaves records that a broker can start from. Whatever is lost is
 * rebuilt so that it keeps the messages beneath it. */
void metadata_repair(struct inspection *inspection);
