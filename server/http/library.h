// cpp-httplib, with its settings. A copy that the system has compiled keeps its own.
#pragma once

// Room for a bearer token. The library holds each short query parameter of a line in 40 times its
// size before any handler can refuse it, so this times the connections must fit the memory limit.
#define CPPHTTPLIB_MAX_LINE_LENGTH 4096
#define CPPHTTPLIB_HEADER_MAX_COUNT 64
#define CPPHTTPLIB_REQUEST_URI_MAX_LENGTH 512

#include <httplib.h>
