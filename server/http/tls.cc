#include "server/http/tls.h"

#include <openssl/ssl.h>

#include "server/http/peer.h"

namespace reprieve {
namespace {

// OpenSSL calls this before and after each use of the socket.
long count_read(BIO* socket, int operation, const char*, size_t wanted, int, long, int result,
                size_t* got) {  // NOLINT(*-non-const-parameter): OpenSSL sets the signature.
  if (operation == BIO_CB_READ && !Peer::current().may_read(wanted)) {
    BIO_clear_retry_flags(socket);
    return -1;
  }
  if (operation == (BIO_CB_READ | BIO_CB_RETURN) && result > 0) Peer::current().received(*got);
  return result;
}

void await_handshake(const SSL*, int event, int) {
  if (event == SSL_CB_HANDSHAKE_DONE) Peer::current().handshake_done();
}

// SSL_set_SSL_CTX() brings the certificate, the ciphers and the trusted CAs, but no other setting.
void adopt(SSL* session, SSL_CTX* context) {
  SSL_set_SSL_CTX(session, context);
  SSL_set_min_proto_version(session, SSL_CTX_get_min_proto_version(context));
  SSL_set_options(session, SSL_CTX_get_options(context));
  SSL_set_num_tickets(session, SSL_CTX_get_num_tickets(context));
  SSL_set_verify(session, SSL_CTX_get_verify_mode(context), nullptr);
}

void begin_session(const SSL* begun, int event, int) {
  if (event != SSL_CB_HANDSHAKE_START) return;
  auto* session = const_cast<SSL*>(begun);
  adopt(session, Peer::current().service().tls().get());
  SSL_set_info_callback(session, await_handshake);
  BIO_set_callback_ex(SSL_get_rbio(session), count_read);
}

}  // namespace

void hand_sessions_to_peers(SSL_CTX* listening) {
  SSL_CTX_set_session_cache_mode(listening, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(listening, SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_info_callback(listening, begin_session);
}

}  // namespace reprieve
