// The client's connections to the API server, by libcurl.

#include <curl/curl.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <iomanip>
#include <mutex>
#include <sstream>

#include "base/text.h"
#include "kube/client/client.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

// libcurl would take the common name of a certificate that names no host. Go does not.
int require_host_names(int trusted, X509_STORE_CTX* chain) {
  if (trusted == 0 || X509_STORE_CTX_get_error_depth(chain) > 0) return trusted;
  const std::unique_ptr<GENERAL_NAMES, void (*)(GENERAL_NAMES*)> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(X509_STORE_CTX_get_current_cert(chain),
                                                   NID_subject_alt_name, nullptr, nullptr)),
      GENERAL_NAMES_free);
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const int type = sk_GENERAL_NAME_value(names.get(), i)->type;
    if (type == GEN_DNS || type == GEN_IPADD) return 1;
  }
  X509_STORE_CTX_set_error(chain, X509_V_ERR_HOSTNAME_MISMATCH);
  return 0;
}

CURLcode verify_as_go_does(CURL*, void* context, void*) {
  SSL_CTX_set_verify(static_cast<SSL_CTX*>(context), SSL_VERIFY_PEER, require_host_names);
  return CURLE_OK;
}

int keep_from_plugins(void*, curl_socket_t socket, curlsocktype) {
  fcntl(socket, F_SETFD, FD_CLOEXEC);
  return CURL_SOCKOPT_OK;
}

// libcurl looks for the system's CAs only where the distribution that built it keeps them.
std::string system_roots_file() {
  if (std::string named = environment_variable("SSL_CERT_FILE"); !named.empty()) return named;
  for (const char* file : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
                           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"}) {
    std::error_code unknown;
    if (std::filesystem::exists(file, unknown)) return file;
  }
  return "";
}

constexpr Clock::duration kQuietTime = 250ms;
constexpr size_t kMostIdleConnections = 64;

// The text of `299 - "text"`.
std::string warning_text(const std::string& header) {
  std::string text;
  std::istringstream(header.substr(std::min(header.find('"'), header.size()))) >> std::quoted(text);
  return printable(text);
}

// Runs a request that libcurl has been given, and reads its answer. It ends at the deadline, and at
// once on the call's stop.
class Transfer {
 public:
  // `error` is the error buffer of `easy`.
  Transfer(CURLM* multi, CURL* easy, const char* error, const Call& call, ServerClock& clock)
      : multi_(multi), easy_(easy), error_(error), call_(call), clock_(clock) {
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, &pass_to<&Transfer::take_header>);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, this);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, &pass_to<&Transfer::take_body>);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, this);
    curl_multi_add_handle(multi, easy);
  }
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() { curl_multi_remove_handle(multi_, easy_); }

  ApiReply run(Clock::time_point deadline) {
    const std::stop_callback on_stop(call_.stop, [this] { curl_multi_wakeup(multi_); });
    while (!call_.stop.stop_requested()) {
      const auto before = Clock::now();
      if (before >= deadline) return failed("it did not answer in time");
      int count = 0;
      if (const CURLMcode code = curl_multi_perform(multi_, &count); code != CURLM_OK) {
        return failed(curl_multi_strerror(code));
      }
      if (thrown_) std::rethrow_exception(thrown_);
      if (const CURLMsg* done = curl_multi_info_read(multi_, &count)) {
        return finish(done->data.result);
      }
      if (before >= quiet_at_) {
        quiet_at_ = Clock::time_point::max();
        call_.quiet();
      }
      const auto wait = std::chrono::ceil<std::chrono::milliseconds>(
          std::clamp<Clock::duration>(std::min(deadline, quiet_at_) - Clock::now(), 0s, 1min));
      curl_multi_poll(multi_, nullptr, 0, static_cast<int>(wait.count()), nullptr);
    }
    return failed("the request was stopped");
  }

 private:
  // No exception may pass through libcurl.
  template <bool (Transfer::*take)(std::string_view)>
  static size_t pass_to(char* data, size_t, size_t size, void* self) {
    auto& transfer = *static_cast<Transfer*>(self);
    try {
      const bool more = (transfer.*take)({data, size});
      if (transfer.call_.quiet && transfer.reply_.status == 200) {
        transfer.quiet_at_ = Clock::now() + kQuietTime;
      }
      if (more) return size;
    } catch (...) {
      transfer.thrown_ = std::current_exception();
    }
    return CURL_WRITEFUNC_ERROR;
  }

  long info(CURLINFO which) const {
    long value = 0;
    curl_easy_getinfo(easy_, which, &value);
    return value;
  }

  const char* header(const char* name, size_t index = 0) const {
    curl_header* found = nullptr;
    const bool has = curl_easy_header(easy_, name, index, CURLH_HEADER, -1, &found) == CURLHE_OK;
    return has ? found->value : nullptr;
  }

  bool take_header(std::string_view line) {
    if (!trimmed(line).empty() || reply_.status >= 200) return true;
    reply_.status = static_cast<int>(info(CURLINFO_RESPONSE_CODE));
    // Other answers may be a load balancer's or a proxy's, with its own clock.
    const bool from_api_server = reply_.status / 100 == 2 || reply_.status == 404;
    if (const char* date = header("Date"); date != nullptr && from_api_server) {
      clock_.note(curl_getdate(date, nullptr), asked_, Clock::now());
    }
    if (const char* wait = header("Retry-After")) reply_.retry_after = canonical_integer(wait);
    for (size_t i = 0; const char* warning = header("Warning", i); ++i) {
      reply_.answer.warnings.push_back(warning_text(warning));
    }
    if (call_.accepted && reply_.status == 200) call_.accepted();
    return true;
  }

  bool take_body(std::string_view piece) {
    if (!call_.receive || reply_.status != 200) {
      return reply_.answer.body.append(piece).size() <= kLargestObject;
    }
    reply_.final = true;
    hung_up_ = hung_up_ || !call_.receive(piece);
    return !hung_up_;
  }

  ApiReply failed(const std::string& cause, bool final = false) const {
    return {.answer = {.body = cause}, .final = final || reply_.final};
  }

  ApiReply finish(CURLcode code) {
    if (code == CURLE_OK || hung_up_) return std::move(reply_);
    if (reply_.answer.body.size() > kLargestObject)
      return failed("its answer is over 64 MiB", true);
    const std::string cause = printable(*error_ != 0 ? error_ : curl_easy_strerror(code));
    if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
        code == CURLE_SSL_CERTPROBLEM) {
      return failed("TLS: " + cause, true);
    }
    const long socks = info(CURLINFO_PROXY_ERROR);
    return failed(cause, info(CURLINFO_HTTP_CONNECTCODE) == 407 || socks == CURLPX_USER_REJECTED ||
                             socks == CURLPX_NO_AUTH);
  }

  CURLM* multi_;
  CURL* easy_;
  const char* error_;
  const Call& call_;
  ServerClock& clock_;
  const Clock::time_point asked_ = Clock::now();
  Clock::time_point quiet_at_ = Clock::time_point::max();
  ApiReply reply_;
  bool hung_up_ = false;
  std::exception_ptr thrown_;
};

}  // namespace

// One connection, for one thread at a time. It connects when it is first used, and again if it
// must.
class Client::Session {
 public:
  Session(const ClusterConfig& config, KeyPair certificate)
      : config_(config), certificate_(std::move(certificate)) {
    static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
    multi_.reset(curl_multi_init());
    easy_.reset(curl_easy_init());
    if (kStarted != CURLE_OK || !multi_ || !easy_) throw ApiError(0, "libcurl cannot start");
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_QUICK_EXIT, 1L);  // Or a stop would wait for a name to be looked up.
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_USERAGENT, "reprieve/" REPRIEVE_VERSION);
    set(CURLOPT_CONNECTTIMEOUT, 15L);
    set(CURLOPT_SOCKOPTFUNCTION, keep_from_plugins);
    if (config.compress) set(CURLOPT_ACCEPT_ENCODING, "gzip");
    choose_route();
    choose_trust();
  }

  // Load balancers silently drop connections that are idle for long.
  bool can_serve(const Login& login) const {
    return certificate_ == login.client && Clock::now() - last_used_ <= 30s;
  }

  ApiReply exchange(const Call& call, const std::string& token, Clock::time_point deadline,
                    ServerClock& clock) {
    const Lines headers = headers_for(call, token);
    set(CURLOPT_URL, (base_url_ + call.path).c_str());
    set(CURLOPT_HTTPHEADER, headers.get());
    set(CURLOPT_CUSTOMREQUEST, std::string(call.method).c_str());
    if (call.method == "GET") {
      set(CURLOPT_HTTPGET, 1L);
    } else {
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(call.body.size()));
      set(CURLOPT_POSTFIELDS, call.body.c_str());
    }
    ApiReply reply = Transfer(multi_.get(), easy_.get(), error_.data(), call, clock).run(deadline);
    last_used_ = Clock::now();
    return reply;
  }

 private:
  using Lines = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

  // A TLS option that libcurl ignored would leave the connection less safe than was asked for.
  template <typename Value>
  void set(CURLoption option, Value value) {
    if (const CURLcode code = curl_easy_setopt(easy_.get(), option, value); code != CURLE_OK) {
      throw ApiError(0, std::string("libcurl refuses an option: ") + curl_easy_strerror(code));
    }
  }

  void set_pem(CURLoption option, std::string pem) {
    curl_blob blob{pem.data(), pem.size(), CURL_BLOB_COPY};
    if (!pem.empty()) set(option, &blob);
  }

  void choose_route() {
    const Address& server = config_.server;
    base_url_ = server.scheme + "://" + server.authority() + server.path;
    // libcurl takes the TLS name from the URL, so the URL has that name and CONNECT_TO the address.
    if (server.scheme == "https" && !config_.tls_server_name.empty()) {
      base_url_ = fmt::format("https://{}:{}{}", url_host(config_.tls_server_name), server.port,
                              server.path);
      connect_to_.reset(curl_slist_append(nullptr, ("::" + server.host_and_port()).c_str()));
      set(CURLOPT_CONNECT_TO, connect_to_.get());
    }
    std::string proxy_url;
    if (const auto& proxy = config_.proxy) {
      // Go leaves names to a SOCKS proxy, which libcurl calls socks5h.
      proxy_url = (proxy->scheme == "socks5" ? "socks5h" : proxy->scheme) + "://" + proxy->login +
                  proxy->host_and_port();
    }
    // Even when empty, these keep libcurl from reading the environment.
    set(CURLOPT_PROXY, proxy_url.c_str());
    set(CURLOPT_NOPROXY, "");
    set(CURLOPT_SOCKS5_AUTH, long{CURLAUTH_BASIC});
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  }

  void choose_trust() {
    struct Hop {
      CURLoption version, verify_chain, verify_name, roots, roots_file, roots_folder, chain, key;
    };
    const bool system_roots = config_.ca_pem.empty() && !config_.insecure;
    const std::string file = system_roots ? system_roots_file() : "";
    const std::string folder = system_roots ? environment_variable("SSL_CERT_DIR") : "";
    // As in kubectl, an https proxy is held to the cluster's settings.
    for (const Hop& hop :
         {Hop{CURLOPT_SSLVERSION, CURLOPT_SSL_VERIFYPEER, CURLOPT_SSL_VERIFYHOST,
              CURLOPT_CAINFO_BLOB, CURLOPT_CAINFO, CURLOPT_CAPATH, CURLOPT_SSLCERT_BLOB,
              CURLOPT_SSLKEY_BLOB},
          Hop{CURLOPT_PROXY_SSLVERSION, CURLOPT_PROXY_SSL_VERIFYPEER, CURLOPT_PROXY_SSL_VERIFYHOST,
              CURLOPT_PROXY_CAINFO_BLOB, CURLOPT_PROXY_CAINFO, CURLOPT_PROXY_CAPATH,
              CURLOPT_PROXY_SSLCERT_BLOB, CURLOPT_PROXY_SSLKEY_BLOB}}) {
      set(hop.version, long{CURL_SSLVERSION_TLSv1_2});
      set(hop.verify_chain, config_.insecure ? 0L : 1L);
      set(hop.verify_name, config_.insecure ? 0L : 2L);
      // Left at their defaults, these would add the system's roots to the cluster's.
      set(hop.roots_file, file.empty() ? nullptr : file.c_str());
      set(hop.roots_folder, folder.empty() ? nullptr : folder.c_str());
      set_pem(hop.roots, config_.ca_pem);
      set_pem(hop.chain, certificate_.certificate);
      set_pem(hop.key, certificate_.key);
    }
    if (!config_.insecure) set(CURLOPT_SSL_CTX_FUNCTION, verify_as_go_does);
  }

  Lines headers_for(const Call& call, const std::string& token) const {
    Lines lines(curl_slist_append(nullptr, "Accept: application/json"), curl_slist_free_all);
    if (!lines) throw std::bad_alloc();
    // An empty value removes the header that libcurl would add.
    const auto add = [&](const std::string& name, std::string_view value) {
      const std::string line = name + ": " + std::string(value);
      if (curl_slist_append(lines.get(), line.c_str()) == nullptr) throw std::bad_alloc();
    };
    add("Host", config_.server.authority());
    add("Expect", "");
    add("Content-Type", call.body.empty() ? "" : call.content_type);
    if (!config_.basic_login.empty()) {
      add("Authorization", "Basic " + to_base64(config_.basic_login));
    } else {
      add("Authorization", token.empty() ? "" : "Bearer " + token);
    }
    for (const auto& [name, value] : config_.impersonation_headers) add(name, value);
    return lines;
  }

  const ClusterConfig& config_;
  const KeyPair certificate_;  // The client's, if any.
  Clock::time_point last_used_;
  std::string base_url_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  Lines connect_to_{nullptr, curl_slist_free_all};
  // The multi handle holds the connection, and can be woken from another thread.
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_{nullptr, curl_multi_cleanup};
  std::unique_ptr<CURL, void (*)(CURL*)> easy_{nullptr, curl_easy_cleanup};
};

ApiReply Client::attempt(const Call& call, const Login& login, Clock::time_point deadline) {
  std::shared_ptr<Session> session;
  std::unique_lock lock(mutex_);
  std::erase_if(idle_, [&](const auto& each) { return !each->can_serve(login); });
  if (!idle_.empty()) {
    session = std::move(idle_.back());
    idle_.pop_back();
  }
  lock.unlock();
  if (!session) session = std::make_shared<Session>(config_, login.client);
  ApiReply reply = session->exchange(call, login.token, deadline, clock_);
  lock.lock();
  if (reply.status != 0 && idle_.size() < kMostIdleConnections) idle_.push_back(std::move(session));
  return reply;
}

}  // namespace reprieve
