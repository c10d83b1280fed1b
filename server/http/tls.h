// Ties the TLS sessions that cpp-httplib makes to their Peer.
#pragma once

#include <openssl/types.h>

namespace reprieve {

// Each session of `listening` then takes its service's current certificate and client CA, and tells
// its Peer what it reads.
void hand_sessions_to_peers(SSL_CTX* listening);

}  // namespace reprieve
