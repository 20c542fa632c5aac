/* The rates that all the namespaces of one resource group share. */
#pragma once

#include "broker/dispatch/throttle.h"

struct resource_group {
    struct throttle publish, dispatch;
};
