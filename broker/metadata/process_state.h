/* How a long-running process, such as compaction or offload, has gone since the start. */
#pragma once

enum process_state {
    PROCESS_NOT_RUN,
    PROCESS_RUNNING,
    PROCESS_SUCCESS,
    PROCESS_ERROR,
};
