/* `geminga perf`: a load generator with pulsar-perf's flags and output. Each returns an exit code.
 */
#pragma once

int perf_produce(char **arguments);
int perf_consume(char **arguments);
int perf_read(char **arguments);
