#include "dht/upkeep/reclaimer.hpp"

#include <cmath>
#include <utility>

namespace hivekad::dht {
namespace {

using namespace std::chrono_literals;

constexpr Duration kReclaimInterval = 5s;
constexpr std::size_t kReclaimedAtOnce = 1000;
constexpr Duration kPauseInBacklog = 5ms;
constexpr double kClockJumpSeconds = 30;
/// A clock that jumped ahead by mistake makes every record look expired. Time for it to be put
/// right.
constexpr Duration kWaitAfterJump = 15min;

}  // namespace

void Reclaimer::start() {
  store_.check_health();
  last_gap_ = clock_gap();
  next_round_.set(context_.jittered(kReclaimInterval), [this] { round(); });
}

void Reclaimer::round() {
  const double gap = clock_gap();
  const double jump = gap - std::exchange(last_gap_, gap);
  store_.check_health();
  if (std::abs(jump) > kClockJumpSeconds) {
    context_.config.log(LogLevel::warning, "the system clock jumped {:.0f} s {}", std::abs(jump),
                        jump > 0 ? "ahead" : "back");
  }
  if (jump > kClockJumpSeconds) return next_round_.set(kWaitAfterJump, [this] { round(); });
  const auto reclaim = [now = context_.environment.unix_now()](Store& store) {
    return store.reclaim(now, kReclaimedAtOnce);
  };
  store_.change(reclaim, [this](const Result<std::size_t>& freed) {
    const bool has_backlog = freed && *freed == kReclaimedAtOnce;
    next_round_.set(has_backlog ? kPauseInBacklog : context_.jittered(kReclaimInterval),
                    [this] { round(); });
  });
}

double Reclaimer::clock_gap() const {
  const Environment& environment = context_.environment;
  return environment.unix_now() - to_seconds(environment.now().time_since_epoch());
}

}  // namespace hivekad::dht
