/* How a long-running process, such as compaction or offload, has gone since the start. */
#pragma once

enum process_state {
    PROCESS_NOT_RUN,
    PROCESS_RUNNING,
    PROCESS_SUCCESS,
    PROCESS_ERROR,
};

static inline const char *process_state_name(enum process_state state)
{
    static const char *const names[] = {[PROCESS_NOT_RUN] = "NOT_RUN",
                                        [PROCESS_RUNNING] = "RUNNING",
                                        [PROCESS_SUCCESS] = "SUCCESS",
                                        [PROCESS_ERROR] = "ERROR"};
    return names[state];
}
