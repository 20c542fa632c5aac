/* What this process has used of the machine. */
#pragma once

struct process_usage {
    double cpu_s, resident_bytes;
};

struct process_usage process_usage(void);
