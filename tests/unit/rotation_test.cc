#include "certs/rotation.h"

#include <doctest/doctest.h>

#include <algorithm>

namespace reprieve {
namespace {

constexpr int64_t kInstalled = 1'800'000'000;

constexpr int64_t on_day(int64_t day) { return kInstalled + day * 86400; }

// The serving certificate is due after 60 days, and the CA on day 200.
RotationSettings short_lives() {
  return {{"reprieve.ops.svc"}, int64_t{90} * 86400, int64_t{300} * 86400};
}

Material made_by_day(int64_t day) {
  return rotate(rotate({}, short_lives(), kInstalled, false), short_lives(), on_day(day), false);
}

// What a client that holds `bundle` makes of the serving certificate.
bool client_accepts(const std::string& bundle, const KeyPair& serving, int64_t now) {
  const auto current = [now](const std::string& certificate) {
    const Validity validity = validity_of(certificate);
    return validity.from <= now && now < validity.until;
  };
  return fault_of(serving).empty() && current(serving.certificate) &&
         std::ranges::any_of(split_bundle(bundle), [&](const std::string& authority) {
           return current(authority) && is_signed_by(serving.certificate, authority);
         });
}

TEST_CASE("certificates are replaced after two thirds of their life") {
  const struct {
    std::string name;
    int64_t last_day;
    int64_t now;
    bool trusted;
    bool new_serving;
    bool new_signer;
    size_t authorities;
  } rows[] = {
      {"nothing a second early", 0, on_day(60) - 1, true, false, false, 1},
      {"the serving certificate, on time", 0, on_day(60), true, true, false, 1},
      {"or after it has expired", 0, on_day(100), true, true, false, 1},
      {"not the CA a second early", 180, on_day(200) - 1, true, false, false, 1},
      {"a new CA first only joins the bundle", 180, on_day(200), true, false, false, 2},
      {"it waits until clients trust it", 200, on_day(201), false, false, false, 2},
      {"meanwhile the old one goes on signing", 200, on_day(270), false, true, false, 2},
      {"then it signs, and the old one stays", 200, on_day(201), true, true, true, 2},
      {"it signs untrusted once the old one ends", 200, on_day(300), false, true, true, 1},
      {"everything has expired", 200, on_day(1000), false, true, true, 1},
  };
  for (const auto& row : rows) {
    CAPTURE(row.name);
    const Material before = made_by_day(row.last_day);
    const Material after = rotate(before, short_lives(), row.now, row.trusted);
    CHECK((after.serving != before.serving) == row.new_serving);
    CHECK((after.ca_key != before.ca_key) == row.new_signer);
    CHECK(split_bundle(after.bundle).size() == row.authorities);
    CHECK(client_accepts(after.bundle, after.serving, row.now));
    CHECK(rotate(after, short_lives(), row.now, false) == after);
  }
}

TEST_CASE("damaged material is repaired with the least change") {
  const struct {
    std::string name;
    void (*damage)(Material&);
    bool new_serving;
    bool new_signer;
    size_t authorities;
  } rows[] = {
      {"no serving pair", [](Material& m) { m.serving = {}; }, true, false, 1},
      {"a key that does not match", [](Material& m) { m.serving.key = m.ca_key; }, true, false, 1},
      {"a pair from another CA", [](Material& m) { m.serving = made_by_day(0).serving; }, true,
       false, 1},
      {"no CA key: the old CA stays trusted", [](Material& m) { m.ca_key = ""; }, true, true, 2},
      {"half a bundle", [](Material& m) { m.bundle.resize(200); }, true, true, 1},
      {"a next CA that is no certificate", [](Material& m) { m.next_ca.key = "?"; }, false, false,
       1},
      {"a next CA that clients were never given only joins the bundle",
       [](Material& m) {
         m.next_ca = make_authority({kInstalled, on_day(400)});
       },
       false, false, 2},
  };
  const Material whole = made_by_day(0);
  for (const auto& row : rows) {
    CAPTURE(row.name);
    Material damaged = whole;
    row.damage(damaged);
    const Material after = rotate(damaged, short_lives(), on_day(1), true);
    CHECK((after.serving != whole.serving) == row.new_serving);
    CHECK((after.ca_key != whole.ca_key) == row.new_signer);
    CHECK(split_bundle(after.bundle).size() == row.authorities);
    CHECK(client_accepts(after.bundle, after.serving, on_day(1)));
  }
}

TEST_CASE("a new name gets a new serving certificate from the same CA") {
  RotationSettings settings = short_lives();
  settings.names.emplace_back("reprieve.example.com");
  const Material before = made_by_day(0);
  const Material after = rotate(before, settings, on_day(1), true);
  CHECK(covers_names(after.serving.certificate, settings.names));
  CHECK(after.bundle == before.bundle);
}

TEST_CASE("a client whose clock is an hour behind accepts a new certificate") {
  const Material material = made_by_day(0);
  CHECK(client_accepts(material.bundle, material.serving, kInstalled - 3600));
}

TEST_CASE("a serving certificate ends with its CA, and is not renewed in vain") {
  const Material late = made_by_day(250);
  CHECK(validity_of(late.serving.certificate).until == on_day(300));
  CHECK(rotate(late, short_lives(), on_day(299), false) == late);
}

TEST_CASE("over several CAs, a client or a replica that is one step behind never fails") {
  Material before = made_by_day(0);
  int signers = 1;
  for (int64_t day = 20; day <= 660; day += 20) {
    CAPTURE(day);
    const Material after = rotate(before, short_lives(), on_day(day), true);
    CHECK(client_accepts(before.bundle, after.serving, on_day(day)));
    CHECK(client_accepts(after.bundle, before.serving, on_day(day)));
    CHECK(split_bundle(after.bundle).size() <= 2);
    signers += after.ca_key == before.ca_key ? 0 : 1;
    before = after;
  }
  CHECK(signers == 4);
}

}  // namespace
}  // namespace reprieve
