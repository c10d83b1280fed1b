#include "certs/x509.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <cctype>
#include <ctime>
#include <utility>

namespace reprieve {
namespace {

using Bio = std::shared_ptr<BIO>;
using Certificate = std::shared_ptr<X509>;
using Key = std::shared_ptr<EVP_PKEY>;

void require(bool ok, const std::string& otherwise) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  if (!ok) throw CertificateError(reason != nullptr ? otherwise + ": " + reason : otherwise);
}

// A failure left in OpenSSL's queue would be blamed on this thread's next TLS call.
bool quietly(bool result) {
  ERR_clear_error();
  return result;
}

Bio reader(const std::string& text) {
  return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
}

// Empty if any is damaged, as in a file that is half written.
std::vector<Certificate> read_certificates(const std::string& pem) {
  const Bio source = reader(pem);
  std::vector<Certificate> all;
  while (X509* next = PEM_read_bio_X509(source.get(), nullptr, nullptr, nullptr))
    all.emplace_back(next, X509_free);
  if (!quietly(ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE)) all.clear();
  return all;
}

Certificate read_certificate(const std::string& pem) {
  const auto all = read_certificates(pem);
  return all.empty() ? nullptr : all.front();
}

Key read_key(const std::string& pem) {
  const auto no_password = [](char*, int, int, void*) { return -1; };
  Key key(PEM_read_bio_PrivateKey(reader(pem).get(), nullptr, no_password, nullptr), EVP_PKEY_free);
  ERR_clear_error();
  return key;
}

template <typename Write>
std::string written(Write write) {
  const Bio sink(BIO_new(BIO_s_mem()), BIO_free);
  require(write(sink.get()) == 1, "cannot write PEM");
  char* data = nullptr;
  const auto size = static_cast<size_t>(BIO_get_mem_data(sink.get(), &data));
  return {data, size};
}

std::string pem_of(const Certificate& certificate) {
  return written([&](BIO* sink) { return PEM_write_bio_X509(sink, certificate.get()); });
}

bool is_ip_address(const std::string& name) {
  const std::shared_ptr<ASN1_STRING> address(a2i_IPADDRESS(name.c_str()), ASN1_STRING_free);
  return quietly(address != nullptr);
}

KeyPair issue(const std::string& common_name, const KeyPair* issuer, Validity validity,
              const std::vector<std::pair<int, std::string>>& extensions) {
  const Key key(EVP_EC_gen("P-256"), EVP_PKEY_free);
  const Certificate certificate(X509_new(), X509_free);
  const std::shared_ptr<BIGNUM> serial(BN_new(), BN_free);
  require(key && certificate && serial &&
              BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1,
          "cannot make a key");
  const Certificate signer =
      issuer != nullptr ? read_certificate(issuer->certificate) : certificate;
  const Key signing_key = issuer != nullptr ? read_key(issuer->key) : key;
  require(signer && signing_key, "cannot read the CA");
  X509* made = certificate.get();

  X509_set_version(made, X509_VERSION_3);
  BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made));
  ASN1_TIME_set(X509_getm_notBefore(made), validity.from);
  ASN1_TIME_set(X509_getm_notAfter(made), validity.until);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(common_name.c_str()), -1, -1,
                             0);
  X509_set_issuer_name(made, X509_get_subject_name(signer.get()));
  X509_set_pubkey(made, key.get());
  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer.get(), made, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const std::shared_ptr<X509_EXTENSION> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()), X509_EXTENSION_free);
    require(extension && X509_add_ext(made, extension.get(), -1) == 1, "cannot add " + value);
  }
  require(X509_sign(made, signing_key.get(), EVP_sha256()) > 0, "cannot sign");
  return {pem_of(certificate), written([&](BIO* sink) {
            return PEM_write_bio_PrivateKey(sink, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
          })};
}

int64_t seconds_of(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return timegm(&parts);
}

}  // namespace

KeyPair make_authority(Validity validity) {
  return issue("reprieve-ca-" + std::to_string(validity.until), nullptr, validity,
               {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                {NID_key_usage, "critical,keyCertSign"},
                {NID_subject_key_identifier, "hash"}});
}

bool is_valid_name(const std::string& name) {
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '.'; };
  return is_ip_address(name) ||
         (!name.empty() && name.front() != '.' && std::ranges::all_of(name, allowed));
}

KeyPair make_serving_pair(const KeyPair* issuer, const std::vector<std::string>& names,
                          Validity validity) {
  std::string alternatives;
  for (const std::string& name : names) {
    require(is_valid_name(name), '"' + name + "\" is not a DNS name or an IP address");
    alternatives += alternatives.empty() ? "" : ",";
    alternatives += (is_ip_address(name) ? "IP:" : "DNS:") + name;
  }
  return issue("reprieve", issuer, validity,
               {{NID_basic_constraints, "critical,CA:FALSE"},
                {NID_key_usage, "critical,digitalSignature"},
                {NID_ext_key_usage, "serverAuth"},
                {NID_subject_key_identifier, "hash"},
                {NID_authority_key_identifier, "keyid:always"},
                {NID_subject_alt_name, alternatives}});
}

Validity validity_of(const std::string& certificate) {
  const Certificate read = read_certificate(certificate);
  require(read != nullptr, "not a whole PEM certificate");
  return {seconds_of(X509_get0_notBefore(read.get())), seconds_of(X509_get0_notAfter(read.get()))};
}

std::vector<std::string> split_bundle(const std::string& bundle) {
  std::vector<std::string> texts;
  for (const Certificate& each : read_certificates(bundle)) texts.push_back(pem_of(each));
  return texts;
}

std::string_view fault_of(const KeyPair& pair) {
  const Certificate certificate = read_certificate(pair.certificate);
  const Key key = read_key(pair.key);
  if (!certificate) return "the certificate is not whole PEM";
  if (!key) return "the key is not whole PEM, or has a passphrase";
  const bool matches = quietly(X509_check_private_key(certificate.get(), key.get()) == 1);
  return matches ? "" : "the key does not match the certificate";
}

bool is_signed_by(const std::string& certificate, const std::string& issuer) {
  const Certificate child = read_certificate(certificate);
  const Certificate parent = read_certificate(issuer);
  return quietly(child && parent && X509_verify(child.get(), X509_get0_pubkey(parent.get())) == 1);
}

bool covers_names(const std::string& certificate, const std::vector<std::string>& names) {
  const Certificate read = read_certificate(certificate);
  return quietly(read && std::ranges::all_of(names, [&](const std::string& name) {
                   return X509_check_host(read.get(), name.data(), name.size(), 0, nullptr) == 1 ||
                          X509_check_ip_asc(read.get(), name.c_str(), 0) == 1;
                 }));
}

std::shared_ptr<SSL_CTX> make_server_context(const KeyPair& pair, const std::string& client_ca) {
  const std::string fault(fault_of(pair));
  require(fault.empty(), fault);
  const auto chain = read_certificates(pair.certificate);
  const Key key = read_key(pair.key);

  std::shared_ptr<SSL_CTX> shared(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX* context = shared.get();
  require(context != nullptr && SSL_CTX_use_certificate(context, chain.front().get()) == 1 &&
              SSL_CTX_use_PrivateKey(context, key.get()) == 1,
          "cannot use the certificate");
  for (size_t i = 1; i < chain.size(); ++i) SSL_CTX_add1_chain_cert(context, chain[i].get());
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
  // The API server keeps its connections and never resumes a session.
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  if (!client_ca.empty()) {
    const auto authorities = read_certificates(client_ca);
    require(!authorities.empty(), "the client CA is not whole PEM");
    for (const auto& each : authorities)
      X509_STORE_add_cert(SSL_CTX_get_cert_store(context), each.get());
    // As in Go, which Kubernetes' users expect: an intermediate CA can be the one trusted.
    X509_STORE_set_flags(SSL_CTX_get_cert_store(context), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
  return shared;
}

}  // namespace reprieve
