// What one leader hands to the next on its Lease.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include "server/leading.h"

namespace reprieve {

TEST_CASE("until when the next leader holds its early taints back") {
  constexpr Time kTakesOver = 1'000'000;
  struct Row {
    std::string name;
    Time last_led;
    Time published;
    Time until;
  };
  const std::vector<Row> rows{
      {"as the last one said", -15, 200, 200},
      {"five minutes, if nobody led for over one", -61, -1000, 300},
      {"never longer than that", -15, 9000, 300},
  };
  for (const Row& row : rows) {
    INFO(row.name);
    JsonParser parser;
    LeaderNotes notes;
    notes.next(parser.parse(fmt::format(
                   R"({{"metadata":{{"annotations":{{"{}":"{}"}}}},"spec":{{"renewTime":"{}"}}}})",
                   kHoldsBackAnnotation, format_time(kTakesOver + row.published),
                   format_time(kTakesOver + row.last_led))),
               kTakesOver);
    CHECK_EQ(notes.handover().holds_back_until, kTakesOver + row.until);
  }
}

}  // namespace reprieve
