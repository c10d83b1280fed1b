// What a replica writes on the Lease while it leads, and what it learns there from the last leader.
#pragma once

#include <mutex>

#include "kube/client/lease.h"
#include "kube/objects/lease_object.h"

namespace reprieve {

// Any thread may call.
class LeaderNotes {
 public:
  // For Leadership::notes.
  LeaseNotes next(Json stored, Time now);
  // `report` has no count between terms.
  void set(std::string trouble, const NodeReport& report);

  Time holds_back_until() const;
  // When the Lease had been renewed, before the last write. 0 if it never was.
  Time last_led() const;

 private:
  mutable std::mutex mutex_;
  std::string trouble_;
  NodeReport report_;
  Time last_led_ = 0;
};

}  // namespace reprieve
