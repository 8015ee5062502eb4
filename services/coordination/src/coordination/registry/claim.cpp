#include "coordination/registry/claim.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

namespace hivekad::coordination {
namespace {

using Outcome = Result<Transport::Lease>;

class Claim {
 public:
  Claim(Transport& transport, const Membership& member, std::int64_t id, const std::string& address,
        Deadline& deadline)
      : transport_(transport),
        member_(member),
        id_(id),
        address_(address),
        key_(dispatcher_key(member, id)),
        subkey_(static_cast<std::int64_t>(transport.random() >> 1)),
        deadline_(deadline) {}

  Task<Outcome> make() {
    // The first look comes before any write, so that a late claim does not disturb the winner.
    for (bool is_first = true;; is_first = false) {
      std::optional<Outcome> outcome = co_await step();
      if (outcome) co_return std::move(*outcome);
      if (is_first && has_written_ && !deadline_.last_error()) continue;
      const Result<> paused = co_await deadline_.back_off();
      if (!paused) co_return paused.error();
      if (deadline_.is_over()) {
        co_return deadline_.timed_out(fmt::format("registering dispatcher {}", id_));
      }
    }
  }

  /// If this fails, rivals wait until the claim has lapsed. It is waited for only while there is
  /// time, and goes on by itself after that.
  Task<bool> withdraw(bool is_cancelled) {
    if (!has_written_) co_return false;
    if (is_cancelled || !deadline_.allows_step()) {
      static_cast<void>(transport_.store(writes_of(ClaimState::withdrawn), {Deadline::kSingleTry}));
      co_return false;
    }
    const StoreResult stored = co_await write(ClaimState::withdrawn);
    co_return !stored.error;
  }

 private:
  /// Gives nothing if it has to be done again.
  Task<std::optional<Outcome>> step() {
    auto asking = holders_in_swarm(transport_, key_, deadline_.step());
    const auto holders = co_await asking;
    if (!holders) co_return setback(holders.error());
    Entries entries(member_);
    for (const Holder& holder : *holders) {
      if (!holder.version) continue;
      for (const Item& item : holder.version->items) entries.add(item);
    }
    if (const auto sound = entries.check(); !sound) co_return sound.error();
    for (const std::string& winner : entries.addresses(ClaimState::registered)) {
      if (winner == address_) continue;
      co_return fail(ErrorCode::refused, "dispatcher {} is registered at {}, so it cannot be at {}",
                     id_, quote(winner), quote(address_));
    }

    auto rivals = entries.addresses(ClaimState::claimed);
    rivals.erase(address_);
    if (rivals.empty() && is_shown_by_most(*holders)) {
      auto leasing =
          lease_in_swarm(transport_, writes_of(ClaimState::registered)[0], deadline_.step());
      Outcome lease = co_await leasing;
      if (!lease) co_return setback(lease.error());
      co_return lease;
    }
    const bool gives_way = !rivals.empty() && *rivals.begin() < address_;
    deadline_.note(std::nullopt);
    if (!rivals.empty()) {
      deadline_.note(fail(ErrorCode::refused, "{} claims it too", quote(*rivals.begin())));
    } else if (claimed_until_) {
      deadline_.note(fail(ErrorCode::unreachable, "too few of its holders have the claim"));
    }
    if (gives_way && !has_written_) co_return std::nullopt;
    const StoreResult stored =
        co_await write(gives_way ? ClaimState::withdrawn : ClaimState::claimed);
    if (stored.error) co_return setback(*stored.error);
    co_return std::nullopt;
  }

  /// A holder that failed to answer counts against us.
  bool is_shown_by_most(const std::vector<Holder>& holders) const {
    const auto nearest =
        std::span(holders).first(std::min(holders.size(), transport_.status().replicas));
    const auto shows = [&](const Holder& holder) {
      const Item* ours = holder.version ? holder.version->find(subkey_) : nullptr;
      return ours != nullptr && ours->expiration == claimed_until_;
    };
    return 2 * std::ranges::count_if(nearest, shows) > std::ssize(nearest);
  }

  std::vector<Write> writes_of(ClaimState state) const {
    return {Write{key_, entry_of(member_, state, address_), member_.registry.ttl, {}, subkey_}};
  }

  Task<StoreResult> write(ClaimState state) {
    has_written_ = true;
    auto storing = store_in_swarm(transport_, writes_of(state), deadline_.step());
    auto results = co_await storing;
    claimed_until_ =
        state == ClaimState::claimed ? std::optional(results[0].expiration) : std::nullopt;
    co_return std::move(results[0]);
  }

  std::optional<Outcome> setback(const Error& error) {
    deadline_.note(error);
    if (is_final(error)) return error;
    return std::nullopt;
  }

  Transport& transport_;
  const Membership& member_;
  const std::int64_t id_;
  const std::string& address_;
  const Id key_;
  const std::int64_t subkey_;
  Deadline& deadline_;
  bool has_written_ = false;
  /// Names our latest write, if that was a claim.
  std::optional<UnixTime> claimed_until_;
};

}  // namespace

Task<Outcome> claim(Transport& transport, const Membership& member, std::int64_t id,
                    std::string address, Deadline& deadline) {
  Claim attempt(transport, member, id, address, deadline);
  Outcome outcome = co_await attempt.make();
  if (!outcome) co_await attempt.withdraw(deadline.step().stop.stop_requested());
  co_return outcome;
}

}  // namespace hivekad::coordination
