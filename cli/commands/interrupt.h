// Ctrl-C and SIGTERM, for a command that must not stop just anywhere.
#pragma once

namespace reprieve {

// While one exists, the first of those signals is only noted. A second ends the process as usual.
class Interrupt {
 public:
  Interrupt();
  Interrupt(const Interrupt&) = delete;
  Interrupt& operator=(const Interrupt&) = delete;
  ~Interrupt();

  static bool came();
};

}  // namespace reprieve
