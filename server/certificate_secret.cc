#include "server/certificate_secret.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "kube/client/watch.h"
#include "server/log.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

constexpr std::array kConfigurations{
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"};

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

Call short_call(std::string path, const std::stop_token& stop, std::string_view patch_type = {},
                std::string patch = {}) {
  return {.path = std::move(path),
          .method = patch_type.empty() ? "GET" : "PATCH",
          .body = std::move(patch),
          .content_type = patch_type,
          .timeout = 5s,
          .attempts = 1,
          .stop = stop};
}

}  // namespace

CertificateKeeper::CertificateKeeper(Api& api, SecretSettings settings, ServingIdentity& identity,
                                     Metrics& metrics)
    : api_(api), settings_(std::move(settings)), identity_(identity), metrics_(metrics) {
  for (const std::string& name : settings_.rotation.names) {
    if (!is_valid_name(name))
      throw InputError("--tls-dns-name: " + excerpt(name) + " is not a DNS name or an IP address");
  }
  std::vector watched{only_named(core_path("secrets", settings_.secret.ns), settings_.secret.name)};
  if (!settings_.webhook_configuration.empty()) {
    for (const char* collection : kConfigurations) {
      watched.push_back(only_named(collection, settings_.webhook_configuration));
    }
  }
  for (const std::string& path : watched) {
    threads_.emplace_back([this, path](const std::stop_token& stop) {
      const auto on_change = [this](Json) { wake(); };
      follow(api_, path,
             {.changed = on_change,
              .deleted = on_change,
              .listed = [this] { wake(); },
              .lists_after_break = true},
             stop);
    });
  }
  threads_.emplace_back([this](const std::stop_token& stop) { run(stop); });
}

void CertificateKeeper::wake() {
  const std::lock_guard lock(mutex_);
  something_changed_ = true;
  woken_.notify_one();
}

void CertificateKeeper::run(const std::stop_token& stop) {
  const int64_t shortest_life =
      std::min(settings_.rotation.serving_lifetime, settings_.rotation.ca_lifetime);
  const Clock::duration interval = std::min<Clock::duration>(shortest_life * 50ms, 60s);
  std::string last_error;
  // The pause keeps a fight with another writer of caBundle from becoming a flood.
  do {
    Clock::duration wait = interval;
    try {
      keep_secret(stop);
      bool published = true;
      if (!settings_.webhook_configuration.empty()) {
        for (const char* collection : kConfigurations)
          published = publish(collection, stop) && published;
      }
      published_since_ =
          published ? published_since_.value_or(Clock::now()) : std::optional<Clock::time_point>();
      last_error.clear();
    } catch (const std::runtime_error& error) {
      const auto* refusal = dynamic_cast<const ApiError*>(&error);
      const bool lost_race = refusal != nullptr && refusal->status() == 409;
      wait = lost_race ? 0s : 1s;
      if (!lost_race && !stop.stop_requested() &&
          std::exchange(last_error, error.what()) != error.what()) {
        log_warning("cannot keep the certificates", {{"error", error.what()}});
      }
    }
    std::unique_lock lock(mutex_);
    woken_.wait_for(lock, stop, wait, [&] { return std::exchange(something_changed_, false); });
  } while (sleep_for(200ms, stop));
}

void CertificateKeeper::keep_secret(const std::stop_token& stop) {
  const std::string path = core_path("secrets", settings_.secret.ns, settings_.secret.name);
  auto body = api_.find(short_call(path, stop));
  if (!body) {
    api_.create_empty(path, "v1", "Secret", settings_.secret.name, stop);
    body = api_.send(short_call(path, stop)).body;
  }
  JsonParser parser;
  const Json secret = parser.parse(*body);
  const Material stored = read_material(secret);
  const Time now = api_.now();
  // A lost Secret is written back from memory, so that the CA does not change.
  const Material& known =
      signing_authority(stored, now).key.empty() && !material_.ca_key.empty() ? material_ : stored;
  const auto settling =
      std::min<Clock::duration>(settings_.rotation.ca_lifetime * 1000ms / 12, 60s);
  const bool trusted = known.bundle == material_.bundle && published_since_ &&
                       Clock::now() - *published_since_ >= settling;
  Material next = rotate(known, settings_.rotation, now, trusted);
  if (next != stored) {
    // If the write is refused, what is stored still serves until it expires.
    if (!identity_.context() && can_serve(stored, settings_.rotation, now)) adopt(stored);
    api_.send(short_call(path, stop, kMergePatch,
                         secret_patch(next, secret["metadata"]["resourceVersion"].text())));
    log_info("certificates written", {{"secret", settings_.secret.text()}});
  }
  adopt(std::move(next));
}

void CertificateKeeper::adopt(Material material) {
  if (material.bundle != material_.bundle) published_since_.reset();
  material_ = std::move(material);
  identity_.use(material_.serving);
  metrics_.certificate_expires("ca", validity_of(material_.bundle).until);
}

bool CertificateKeeper::publish(const std::string& collection, const std::stop_token& stop) {
  const std::string path = collection + '/' + url_escape(settings_.webhook_configuration);
  const auto body = api_.find(short_call(path, stop));
  // Helm creates it after the Deployment, and an operator may remove it for good: that must not
  // hold up a new CA until the old one expires.
  if (!body) return true;
  JsonParser parser;
  const Json configuration = parser.parse(*body);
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
  api_.send(short_call(path, stop, kJsonPatch, patch.dump()));
  log_info("caBundle written", {{"configuration", path}});
  return false;
}

}  // namespace reprieve
