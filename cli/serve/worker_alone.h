/* The command `functions-worker`. */
#pragma once

/* Becomes the worker, or returns an exit code. */
int worker_run_alone(char **arguments);
