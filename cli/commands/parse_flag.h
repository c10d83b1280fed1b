#pragma once

#include "base/text.h"

namespace reprieve {

// What `parse` makes of a flag's value. Its error names the flag.
template <typename Parse>
auto parse_flag(std::string_view flag, const std::string& text, Parse parse) {
  try {
    return parse(text);
  } catch (const InputError& error) {
    throw InputError(error.in(flag));
  }
}

}  // namespace reprieve
