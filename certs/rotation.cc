#include "certs/rotation.h"

#include <algorithm>
#include <utility>

namespace reprieve {
namespace {

// Certificates start early, for API servers whose clocks are behind.
constexpr int64_t kBackdating = 3600;

bool is_due(const std::string& certificate, int64_t now) {
  const Validity validity = validity_of(certificate);
  const int64_t life = std::max<int64_t>(validity.until - validity.from - kBackdating, 0);
  return now >= validity.until - life / 3;
}

bool is_usable(const KeyPair& pair, int64_t now) {
  return fault_of(pair).empty() && now < validity_of(pair.certificate).until;
}

}  // namespace

KeyPair signing_authority(const Material& material, int64_t now) {
  for (const std::string& certificate : split_bundle(material.bundle)) {
    KeyPair pair{certificate, material.ca_key};
    if (is_usable(pair, now)) return pair;
  }
  return {};
}

bool can_serve(const Material& material, const RotationSettings& settings, int64_t now) {
  const std::string& serving = material.serving.certificate;
  return is_usable(material.serving, now) && covers_names(serving, settings.names) &&
         is_signed_by(serving, signing_authority(material, now).certificate);
}

Material rotate(Material material, const RotationSettings& settings, int64_t now,
                bool bundle_is_trusted) {
  const auto new_authority = [&] {
    return make_authority({now - kBackdating, now + settings.ca_lifetime});
  };
  KeyPair authority = signing_authority(material, now);
  KeyPair& next = material.next_ca;
  if (!is_usable(next, now)) next = {};
  const bool next_is_trusted =
      bundle_is_trusted && material.bundle.find(next.certificate) != std::string::npos;
  if (!next.key.empty() && (next_is_trusted || authority.key.empty())) {
    authority = std::exchange(next, {});
  } else if (authority.key.empty()) {
    authority = new_authority();
  } else if (next.key.empty() && is_due(authority.certificate, now)) {
    next = new_authority();
  }

  std::string bundle = authority.certificate + next.certificate;
  for (const std::string& old : split_bundle(material.bundle)) {
    if (bundle.find(old) == std::string::npos && now < validity_of(old).until) bundle += old;
  }
  material.bundle = std::move(bundle);
  material.ca_key = authority.key;

  const std::string& serving = material.serving.certificate;
  const int64_t until =
      std::min(now + settings.serving_lifetime, validity_of(authority.certificate).until);
  if (!can_serve(material, settings, now) ||
      (is_due(serving, now) && until > validity_of(serving).until)) {
    material.serving = make_serving_pair(&authority, settings.names, {now - kBackdating, until});
  }
  return material;
}

}  // namespace reprieve
