/* Stands in for Criterion, so that the simulator can run in a plain program that forks. */
#pragma once

#include "base/core.h"

#include <stdio.h>

_Noreturn void assertion_failed(const char *file, int line, const char *condition,
                                const char *format, ...) PRINTF(4, 5);

#define cr_assert(condition, ...) \
    ((condition) ? (void)0 : assertion_failed(__FILE__, __LINE__, #condition, " " __VA_ARGS__))
