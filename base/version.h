#pragma once

#define GEMINGA_VERSION "0.1.0"

/* The release of Apache Pulsar whose protocol and admin API Geminga follows. */
#define PULSAR_VERSION "4.2.4"
