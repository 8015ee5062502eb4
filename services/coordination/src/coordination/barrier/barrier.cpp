#include <utility>

#include <hivekad/barrier.hpp>

#include "coordination/barrier/participant.hpp"
#include "service/node_transport.hpp"

namespace hivekad {
namespace {

using Values = std::vector<Value>;

constexpr std::int64_t kMostRanks = 1'000'000;
constexpr Duration kLeastTtl = std::chrono::seconds(1);

}  // namespace

Result<> check(const BarrierOptions& options) {
  if (options.name.empty()) return fail(ErrorCode::invalid_argument, "a barrier needs a name");
  if (options.size < 1 || options.size > kMostRanks) {
    return fail(ErrorCode::invalid_argument, "the size must be from 1 to {}, not {}", kMostRanks,
                options.size);
  }
  if (options.rank < 0 || options.rank >= options.size) {
    return fail(ErrorCode::invalid_argument, "the rank must be from 0 to {}, not {}",
                options.size - 1, options.rank);
  }
  if (options.ttl < kLeastTtl) {
    return fail(ErrorCode::invalid_argument, "the time to live must be at least 1 s, not {:g} s",
                to_seconds(options.ttl));
  }
  return {};
}

struct Barrier::Impl : std::enable_shared_from_this<Impl> {
  Impl(Node& node, const BarrierOptions& options)
      : transport(node),
        participant(std::make_unique<coordination::Participant>(
            transport, options, coordination::LauncherRun::from_environment())),
        ttl(options.ttl) {}
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  /// On the loop, where the participant may be answering another rank.
  ~Impl() {
    transport.node().run([this] { participant.reset(); });
  }

  service::NodeTransport::Work<Values> waiting(const Value& value) {
    return std::bind_front(&Impl::wait, shared_from_this(), value);
  }

  service::Task<Result<Values>> wait(Value value, WaitOptions wait) {
    auto waiting = participant->wait(std::move(value), wait);
    auto values = co_await waiting;
    if (!values && (values.error().code == ErrorCode::timed_out ||
                    values.error().code == ErrorCode::cancelled)) {
      transport.launch<void>({ttl}, std::bind_front(&Impl::stay_in_round, shared_from_this()), {});
    }
    co_return values;
  }

  service::Task<Result<>> stay_in_round(const WaitOptions& wait) {
    return participant->stay_in_round(wait);
  }

  service::NodeTransport transport;
  std::unique_ptr<coordination::Participant> participant;
  Duration ttl;
};

Result<Barrier> Barrier::create(Node& node, const BarrierOptions& options) {
  if (const auto sound = check(options); !sound) return sound.error();
  return Barrier(std::make_shared<Impl>(node, options));
}

Barrier::Barrier(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
Barrier::Barrier(Barrier&& other) noexcept = default;

Barrier& Barrier::operator=(Barrier&& other) noexcept {
  const Barrier old(std::exchange(impl_, std::exchange(other.impl_, nullptr)));
  return *this;
}

Barrier::~Barrier() {
  if (impl_) impl_->transport.cancel_calls();
}

Result<Values> Barrier::wait(const Value& value, const WaitOptions& options) {
  return impl_->transport.wait_for(options, impl_->waiting(value));
}

void Barrier::async_wait(const Value& value, const WaitOptions& options,
                         Callback<Result<Values>> done) {
  impl_->transport.launch(options, impl_->waiting(value), std::move(done));
}

std::uint64_t Barrier::round() const {
  return impl_->participant->round();
}

const std::vector<std::int64_t>& Barrier::missing() const {
  return impl_->participant->missing();
}

}  // namespace hivekad
