#pragma once

#include "broker/config/topic_pattern.h"
