#include "server/certificates.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <ctime>
#include <functional>
#include <nlohmann/json.hpp>
#include <utility>

#include "kube/client/list.h"
#include "server/log.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

// Runs `reload` now, and then each second on a thread, which logs each distinct failure once.
std::jthread keep_reloading(std::function<void()> reload) {
  reload();
  return std::jthread([reload = std::move(reload)](const std::stop_token& stop) {
    for (std::string last_error; sleep_for(std::chrono::seconds(1), stop);) {
      try {
        reload();
        last_error.clear();
      } catch (const std::runtime_error& error) {
        if (std::exchange(last_error, error.what()) == error.what()) continue;
        log_error("bad certificate files; the old ones stay", {{"error", error.what()}});
      }
    }
  });
}

auto secret_keys(Material& material) {
  return std::array{std::pair{"ca.crt", &material.bundle},
                    std::pair{"ca.key", &material.ca_key},
                    std::pair{"next-ca.crt", &material.next_ca.certificate},
                    std::pair{"next-ca.key", &material.next_ca.key},
                    std::pair{"tls.crt", &material.serving.certificate},
                    std::pair{"tls.key", &material.serving.key}};
}

Material read_material(Json secret) {
  Material material;
  for (const auto& [key, text] : secret_keys(material))
    *text = from_base64(secret["data"][key].text());
  return material;
}

std::string secret_patch(Material material, std::string_view version) {
  nlohmann::json patch{{"metadata", {{"resourceVersion", version}}}};
  for (const auto& [key, text] : secret_keys(material)) {
    patch["data"][key] = text->empty() ? nlohmann::json() : nlohmann::json(to_base64(*text));
  }
  return patch.dump();
}

void show_expiry(Metrics& metrics, const char* which, const std::string& certificate) {
  metrics.set({"reprieve_certificate_expiry_timestamp_seconds",
               "When a certificate in use expires.",
               {{"certificate", which}}},
              static_cast<double>(validity_of(certificate).until));
}

class CertificateKeeper {
 public:
  CertificateKeeper(Api& api, SecretSettings settings, ServingIdentity& identity, Metrics& metrics)
      : api_(api), settings_(std::move(settings)), identity_(identity), metrics_(metrics) {
    watch(only_named(core_path("secrets", settings_.secret.ns), settings_.secret.name));
    if (settings_.webhook_configuration.empty()) return;
    for (const char* kind : {"mutatingwebhookconfigurations", "validatingwebhookconfigurations"}) {
      configurations_.push_back(group_path("admissionregistration.k8s.io/v1", kind));
      watch(only_named(configurations_.back(), settings_.webhook_configuration));
    }
  }

  void run(const std::stop_token& stop) {
    const int64_t shortest_life =
        std::min(settings_.rotation.serving_lifetime, settings_.rotation.ca_lifetime);
    const Clock::duration interval = std::min<Clock::duration>(shortest_life * 50ms, 60s);
    const Call terms{.timeout = 5s, .attempts = 1, .stop = stop};
    std::string last_error;
    Clock::time_point due;
    // The sleep keeps a fight with another writer of caBundle from flooding the API server.
    do {
      if (!something_changed_.exchange(false) && Clock::now() <= due) continue;
      due = Clock::now() + interval;
      try {
        keep_secret(terms);
        bool published = true;
        for (const std::string& collection : configurations_)
          published &= publish(collection, terms);
        published_since_ = published ? published_since_.value_or(Clock::now())
                                     : std::optional<Clock::time_point>();
        last_error.clear();
      } catch (const std::runtime_error& error) {
        const auto* refusal = dynamic_cast<const ApiError*>(&error);
        const bool lost_race = refusal != nullptr && refusal->status() == 409;
        due = Clock::now() + (lost_race ? 0s : 1s);
        if (!lost_race && !stop.stop_requested() &&
            std::exchange(last_error, error.what()) != error.what()) {
          log_warning("cannot keep the certificates", {{"error", error.what()}});
        }
      }
    } while (sleep_for(200ms, stop));
  }

 private:
  void watch(const std::string& path) {
    const auto wake = [this](auto...) { something_changed_ = true; };
    watches_.push_back(start_following(
        api_, path, {.changed = wake, .deleted = wake, .listed = wake, .lists_after_break = true}));
  }

  void keep_secret(const Call& terms) {
    const std::string path = core_path("secrets", settings_.secret.ns, settings_.secret.name);
    const auto secret = api_.find_or_create(terms.at(path), "v1", "Secret", settings_.secret.name);
    const Material stored = read_material(secret);
    const Time now = api_.now();
    // A lost Secret is written back from memory, so that the CA does not change.
    const Material& known = signing_authority(stored, now).key.empty() && !material_.ca_key.empty()
                                ? material_
                                : stored;
    const auto settling =
        std::min<Clock::duration>(settings_.rotation.ca_lifetime * 1000ms / 12, 60s);
    const bool trusted = known.bundle == material_.bundle && published_since_ &&
                         Clock::now() - *published_since_ >= settling;
    Material next = rotate(known, settings_.rotation, now, trusted);
    if (next != stored) {
      // If the write is refused, what is stored still serves until it expires.
      if (!identity_.context() && can_serve(stored, settings_.rotation, now)) adopt(stored);
      const std::string patch = secret_patch(next, secret["metadata"]["resourceVersion"].text());
      api_.send(terms.write("PATCH", path, patch, kMergePatch));
      log_info("certificates written", {{"secret", settings_.secret.text()}});
    }
    adopt(std::move(next));
  }

  void adopt(Material material) {
    if (material.bundle != material_.bundle) published_since_.reset();
    material_ = std::move(material);
    identity_.use(material_.serving);
    show_expiry(metrics_, "ca", material_.bundle);
  }

  // True if the configuration had the bundle already, or does not exist.
  bool publish(const std::string& collection, const Call& terms) {
    const std::string path = collection + '/' + url_escape(settings_.webhook_configuration);
    const auto configuration = api_.find(terms.at(path));
    // Helm creates the configuration after the Deployment, and someone may remove it for good. That
    // must not hold up a new CA until the old one expires.
    if (!configuration) return true;
    const std::string bundle = to_base64(material_.bundle);
    auto patch = nlohmann::json::array();
    patch.push_back({{"op", "replace"},
                     {"path", "/metadata/resourceVersion"},
                     {"value", configuration["metadata"]["resourceVersion"].text()}});
    size_t index = 0;
    configuration["webhooks"].each([&](Json webhook) {
      if (webhook["clientConfig"]["caBundle"].text() != bundle) {
        patch.push_back({{"op", "add"},
                         {"path", "/webhooks/" + std::to_string(index) + "/clientConfig/caBundle"},
                         {"value", bundle}});
      }
      ++index;
    });
    if (patch.size() == 1) return true;
    api_.send(terms.write("PATCH", path, patch.dump(), kJsonPatch));
    log_info("caBundle written", {{"configuration", path}});
    return false;
  }

  Api& api_;
  const SecretSettings settings_;
  ServingIdentity& identity_;
  Metrics& metrics_;
  std::vector<std::string> configurations_;  // Their collections.
  Material material_;
  // Since when both configurations have been seen with the present bundle.
  std::optional<Clock::time_point> published_since_;
  std::atomic<bool> something_changed_ = false;
  std::vector<std::jthread> watches_;
};

}  // namespace

ServingIdentity::ServingIdentity(Metrics& metrics, const std::string& client_ca_file)
    : metrics_(metrics) {
  if (client_ca_file.empty()) return;
  client_ca_follower_ = keep_reloading([this, client_ca_file] {
    const std::string text = read_named_file(client_ca_file);
    // An empty file must not switch the requirement off.
    if (split_bundle(text).empty())
      throw InputError(printable(client_ca_file) + ": not whole PEM certificates");
    const std::lock_guard lock(mutex_);
    if (!pair_.key.empty()) install(pair_, text);
    client_ca_ = text;
  });
}

void ServingIdentity::install(const KeyPair& pair, const std::string& client_ca) {
  if (context_ && pair == pair_ && client_ca == client_ca_) return;
  context_ = make_server_context(pair, client_ca);
  pair_ = pair;
  const Time expires = validity_of(pair.certificate).until;
  show_expiry(metrics_, "serving", pair.certificate);
  log_info("certificate loaded", {{"expires", format_time(expires)}});
  if (expires < std::time(nullptr)) log_error("the certificate has expired");
}

void ServingIdentity::use(const KeyPair& pair) {
  const std::lock_guard lock(mutex_);
  install(pair, client_ca_);
}

std::shared_ptr<SSL_CTX> ServingIdentity::context() const {
  const std::lock_guard lock(mutex_);
  return context_;
}

void ServingIdentity::follow_files(const std::string& certificate_file,
                                   const std::string& key_file) {
  pair_follower_ = keep_reloading([=, this] {
    try {
      use({read_named_file(certificate_file), read_named_file(key_file)});
    } catch (const CertificateError& error) {
      throw InputError(printable(certificate_file + " and " + key_file + ": " + error.what()));
    }
  });
}

std::jthread keep_certificates(Api& api, const SecretSettings& settings, ServingIdentity& identity,
                               Metrics& metrics) {
  for (const std::string& name : settings.rotation.names) {
    if (!is_valid_name(name))
      throw InputError("--tls-dns-name: " + excerpt(name) + " is not a DNS name or an IP address");
  }
  return std::jthread([&api, settings, &identity, &metrics](const std::stop_token& stop) {
    CertificateKeeper(api, settings, identity, metrics).run(stop);
  });
}

}  // namespace reprieve
