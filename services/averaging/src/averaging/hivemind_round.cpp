#include <algorithm>
#include <atomic>
#include <cerrno>
#include <list>
#include <mutex>
#include <set>
#include <system_error>
#include <utility>

#include <sys/eventfd.h>

#include <hivekad/errors.hpp>
#include <hivekad/hivemind_round.hpp>

#include "averaging/item_socket.hpp"

namespace hivekad {
namespace {

using namespace averaging;

/// How long senders may leave their replies untaken, once our own tensors are final.
constexpr Duration kLinger = std::chrono::minutes(1);
/// When we close a stream, the Go daemon sometimes resets it, and the far daemon then drops the
/// replies that it has not passed on yet. So a sender gets a moment to close first, as ours do.
constexpr Duration kClosingGrace = std::chrono::milliseconds(25);

Instant now() {
  return Instant::clock::now();
}

int milliseconds_until(Instant deadline) {
  const Duration wait = std::clamp<Duration>(deadline - now(), {}, std::chrono::hours(1));
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wait).count());
}

std::string describe(const Loss& loss) {
  const char* effect = loss.role == Role::sender ? "was left out of" : "did not average";
  return fmt::format("peer {} {} {} of {} parts: {}", loss.peer, effect, loss.lost_parts,
                     loss.parts, loss.reason);
}

}  // namespace

class HivemindRound::Impl {
 public:
  /// A stream, or why there is none.
  struct Offer {
    Role role;
    std::size_t peer;
    Descriptor socket;
    std::string received_or_reason;
  };

  Impl(AllReducePlan plan, std::size_t peers, Descriptor wakeup)
      : round_(std::move(plan), std::nullopt, now()), wakeup_(std::move(wakeup)) {
    for (std::size_t peer = 0; peer < peers; ++peer) {
      const Link* link = round_.link(Role::reducer, peer);
      if (link != nullptr && !link->is_over()) reducers.push_back(peer);
    }
  }

  void offer(Offer offer) {
    const std::lock_guard lock(offers_mutex_);
    if (!takes_offers_) return;
    offers_.push_back(std::move(offer));
    eventfd_write(wakeup_.get(), 1);
  }

  Result<std::vector<std::string>> run() {
    const std::lock_guard lock(running_);
    // The first turn does not wait, since a reducer may need nobody's parts.
    for (bool is_busy = true; !round_.is_settled() && !is_cancelled_;) {
      transfer(is_busy ? Instant() : round_.deadline());
      // A turn that gives a peer up must be followed by one that closes its stream.
      const Instant time = now();
      is_busy = time >= round_.deadline();
      is_busy |= round_.step(time);
    }
    refuse_offers();
    if (is_cancelled_) return call_cancelled();
    transfer(Instant());
    std::vector<std::string> lines;
    for (const Loss& loss : round_.losses()) lines.push_back(describe(loss));
    return lines;
  }

  bool owes_replies() {
    const std::lock_guard lock(running_);
    return !sockets_.empty();
  }

  void deliver_replies() {
    const std::lock_guard lock(running_);
    for (Instant deadline = now() + kLinger;
         !sockets_.empty() && !is_cancelled_ && now() < deadline;) {
      if (transfer(deadline)) deadline = now() + kLinger;
    }
    sockets_.clear();
  }

  void cancel() {
    is_cancelled_ = true;
    eventfd_write(wakeup_.get(), 1);
    refuse_offers();
    const std::lock_guard lock(running_);
    sockets_.clear();
  }

  std::vector<std::size_t> reducers;

 private:
  /// Waits for the sockets, and serves them. Returns whether any was ready.
  bool transfer(Instant deadline) {
    waits_.assign(1, {wakeup_.get(), POLLIN, 0});
    for (ItemSocket& socket : sockets_) {
      waits_.push_back(socket.prepare());
      deadline = std::min(deadline, socket.closing_time());
    }
    const int ready = poll(waits_.data(), waits_.size(), milliseconds_until(deadline));
    const Instant time = now();
    auto wait = waits_.begin();
    for (ItemSocket& socket : sockets_) socket.transfer((++wait)->revents, time);
    if (waits_.front().revents != 0) take_offers(time);
    sockets_.remove_if([time](const ItemSocket& it) { return it.closing_time() <= time; });
    return ready > 0;
  }

  void take_offers(Instant time) {
    std::unique_lock lock(offers_mutex_);
    eventfd_t count = 0;
    eventfd_read(wakeup_.get(), &count);
    std::vector<Offer> offers = std::exchange(offers_, {});
    lock.unlock();
    for (auto& [role, peer, socket, text] : offers) {
      Link* link = round_.link(role, peer);
      if (link == nullptr || !offered_.insert(link).second) continue;
      if (socket) {
        const Duration grace = role == Role::sender ? kClosingGrace : Duration();
        sockets_.emplace_back(round_, *link, std::move(socket), std::move(text), grace)
            .transfer(0, time);
      } else {
        link->fail(std::move(text));
      }
    }
  }

  void refuse_offers() {
    const std::lock_guard lock(offers_mutex_);
    takes_offers_ = false;
    offers_.clear();
  }

  /// Held by the thread that works on the round and its sockets.
  std::mutex running_;
  Round round_;
  std::list<ItemSocket> sockets_;
  std::set<const Link*> offered_;
  std::vector<pollfd> waits_;

  const Descriptor wakeup_;
  std::atomic<bool> is_cancelled_ = false;
  std::mutex offers_mutex_;
  std::vector<Offer> offers_;
  bool takes_offers_ = true;
};

Result<HivemindRound> HivemindRound::create(AllReducePlan plan) {
  if (const auto sound = check(plan); !sound) return sound.error();
  Descriptor wakeup(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!wakeup) {
    return fail(ErrorCode::local_failure, "cannot make an eventfd: {}",
                std::generic_category().message(errno));
  }
  const std::size_t peers = plan.peers.size();
  return HivemindRound(std::make_unique<Impl>(std::move(plan), peers, std::move(wakeup)));
}

HivemindRound::HivemindRound(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
HivemindRound::HivemindRound(HivemindRound&& other) noexcept = default;
HivemindRound& HivemindRound::operator=(HivemindRound&& other) noexcept = default;
HivemindRound::~HivemindRound() = default;

std::vector<std::size_t> HivemindRound::reducers() const {
  return impl_->reducers;
}

void HivemindRound::add_stream(Role role, std::size_t peer, Descriptor socket,
                               std::string received) {
  impl_->offer({role, peer, std::move(socket), std::move(received)});
}

void HivemindRound::fail_stream(Role role, std::size_t peer, std::string reason) {
  impl_->offer({role, peer, Descriptor(), std::move(reason)});
}

Result<std::vector<std::string>> HivemindRound::run() {
  return impl_->run();
}

bool HivemindRound::owes_replies() const {
  return impl_->owes_replies();
}

void HivemindRound::deliver_replies() {
  impl_->deliver_replies();
}

void HivemindRound::cancel() {
  impl_->cancel();
}

}  // namespace hivekad
