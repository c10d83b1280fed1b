// cpp-httplib, with its settings. A copy that the system has compiled keeps its own.
#pragma once

// The library holds each short query parameter of a line in 40 times its size, before any handler
// can refuse it. So this length times the connections must fit the chart's memory limit.
#define CPPHTTPLIB_MAX_LINE_LENGTH 2048
#define CPPHTTPLIB_HEADER_MAX_COUNT 64
#define CPPHTTPLIB_REQUEST_URI_MAX_LENGTH 512
// This buffer is on each connection's stack.
#define CPPHTTPLIB_RECV_BUFSIZ \
  size_t { 4096 }
// Peers ends idle connections, so they need not wake a hundred times a second to look.
#define CPPHTTPLIB_KEEPALIVE_TIMEOUT_CHECK_INTERVAL_USECOND 600'000'000

#include <httplib.h>
