#include "cli/commands/interrupt.h"

#include <atomic>
#include <csignal>

namespace reprieve {
namespace {

std::atomic<bool> interrupted = false;

void handle_signals_with(void (*handler)(int)) {
  std::signal(SIGINT, handler);
  std::signal(SIGTERM, handler);
}

void note_interrupt(int /*signal*/) {
  interrupted = true;
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
}

}  // namespace

Interrupt::Interrupt() { handle_signals_with(note_interrupt); }

Interrupt::~Interrupt() { handle_signals_with(SIG_DFL); }

bool Interrupt::came() { return interrupted; }

}  // namespace reprieve
