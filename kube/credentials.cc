#include "kube/credentials.h"

#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <ctime>

#include "kube/connection.h"
#include "kube/exec_plugin.h"
#include "policy/text.h"

namespace reprieve {
namespace {

// The kubelet replaces a token with a fifth of its life left, which is two minutes at the least.
constexpr Time kTokenFileLife = 30;

// Calls `visit` with each certificate, and says whether there was one.
template <typename Visit>
bool each_certificate(const std::string& pem, Visit visit) {
  const std::unique_ptr<BIO, int (*)(BIO*)> source(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  size_t count = 0;
  while (X509* certificate = PEM_read_bio_X509(source.get(), nullptr, nullptr, nullptr)) {
    visit(certificate, count++);
    X509_free(certificate);
  }
  return count > 0;
}

void use_client_certificate(SSL_CTX* context, const std::string& chain,
                            const std::string& key_pem) {
  each_certificate(chain, [&](X509* certificate, size_t position) {
    if (position == 0) SSL_CTX_use_certificate(context, certificate);
    if (position > 0) SSL_CTX_add1_chain_cert(context, certificate);
  });
  const std::unique_ptr<BIO, int (*)(BIO*)> source(
      BIO_new_mem_buf(key_pem.data(), static_cast<int>(key_pem.size())), BIO_free);
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(
      PEM_read_bio_PrivateKey(source.get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
  if (!key || SSL_CTX_use_PrivateKey(context, key.get()) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    throw InputError("the client certificate and key cannot be used: " + tls_error());
  }
}

std::shared_ptr<SSL_CTX> client_context(const ClusterConfig& config, const ExecCredential& login) {
  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_verify(context.get(), config.insecure ? SSL_VERIFY_NONE : SSL_VERIFY_PEER, nullptr);
  X509_STORE* roots = SSL_CTX_get_cert_store(context.get());
  X509_STORE_set_flags(roots, X509_V_FLAG_PARTIAL_CHAIN);  // Go trusts whatever is in the file.
  const auto trust = [&](X509* certificate, size_t) { X509_STORE_add_cert(roots, certificate); };
  if (config.ca_pem.empty()) {
    if (!config.insecure) SSL_CTX_set_default_verify_paths(context.get());
  } else if (!each_certificate(config.ca_pem, trust)) {
    throw InputError("the cluster's certificate authority holds no PEM certificate");
  }
  if (!login.certificate_pem.empty()) {
    use_client_certificate(context.get(), login.certificate_pem, login.key_pem);
  }
  return context;
}

}  // namespace

std::shared_ptr<const Identity> Credentials::current() {
  const std::lock_guard lock(mutex_);
  if (!identity_ || identity_->good_until < std::time(nullptr)) load();
  return identity_;
}

bool Credentials::renew(const std::shared_ptr<const Identity>& refused) {
  const std::lock_guard lock(mutex_);
  if (identity_ == refused) load();  // Else another thread has done it.
  return identity_->token != refused->token || identity_->tls != refused->tls;
}

void Credentials::load() {
  ExecCredential login{config_.token, config_.certificate_pem, config_.key_pem};
  bool new_certificate = false;
  if (!config_.token_file.empty()) {
    login.token = read_named_file(config_.token_file);
    login.expires = std::time(nullptr) + kTokenFileLife;
  } else if (config_.exec && login.token.empty() && login.certificate_pem.empty()) {
    login = run_exec_plugin(config_);
    new_certificate = !login.certificate_pem.empty();
  }
  login.token.erase(login.token.find_last_not_of(" \t\r\n") + 1);
  if (printable(login.token, 1U << 20U) != login.token) {
    throw InputError("the token has a control character in it");
  }
  auto tls = identity_ && !new_certificate ? identity_->tls : client_context(config_, login);
  identity_ = std::make_shared<Identity>(
      Identity{login.token, std::move(tls), login.expires.value_or(INT64_MAX)});
}

}  // namespace reprieve
