#include "coordination/registry/claim.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "coordination/registry/entries.hpp"
#include "coordination/shapes.hpp"
#include "coordination/waiting.hpp"

namespace hivekad::coordination {
namespace {

class Claim {
 public:
  Claim(Board& board, const RegistryOptions& registry, std::int64_t id, const std::string& address,
        const WaitOptions& wait)
      : board_(board),
        registry_(registry),
        id_(id),
        address_(address),
        key_(dispatcher_key(registry, id)),
        subkey_(static_cast<std::int64_t>(board.random() >> 1)),
        patience_(board, wait) {}

  Result<Board::Tenure> make() {
    // The first look comes before any write, so that a late claim does not disturb the winner.
    for (bool is_first = true;; is_first = false) {
      if (auto outcome = step()) {
        if (!*outcome) withdraw();
        return std::move(*outcome);
      }
      if (is_first && has_written_ && !trouble_) continue;
      const Result<> paused =
          patience_.is_over()
              ? patience_.timed_out(fmt::format("registering dispatcher {}", id_), trouble_)
              : patience_.back_off();
      if (paused) continue;
      withdraw();
      return paused.error();
    }
  }

 private:
  /// Nothing if it has to be done again.
  std::optional<Result<Board::Tenure>> step() {
    const auto holders = board_.holders(key_, patience_.for_one_step());
    if (!holders) return setback(holders.error());
    Entries entries;
    for (const Holder& holder : *holders) {
      if (!holder.version) continue;
      for (const Item& item : holder.version->items) entries.add(item);
    }
    if (const auto sound = entries.check(registry_); !sound) return sound.error();
    for (const std::string& winner : entries.addresses(Standing::registered)) {
      if (winner == address_) continue;
      return fail(ErrorCode::refused, "dispatcher {} is registered at {}, so it cannot be at {}",
                  id_, quote(winner), quote(address_));
    }

    auto rivals = entries.addresses(Standing::claimed);
    rivals.erase(address_);
    if (rivals.empty() && is_shown_by_most(*holders)) {
      auto tenure = board_.keep_alive(key_, entry_of(registry_, Standing::registered, address_),
                                      {registry_.ttl, subkey_, patience_.for_one_step()});
      return tenure ? std::optional(std::move(tenure)) : setback(tenure.error());
    }
    const bool gives_way = !rivals.empty() && *rivals.begin() < address_;
    trouble_.reset();
    if (!rivals.empty()) {
      trouble_ = fail(ErrorCode::refused, "{} claims it too", quote(*rivals.begin()));
    } else if (claimed_until_) {
      trouble_ = {ErrorCode::unreachable, "too few of its holders have the claim"};
    }
    if (gives_way && !has_written_) return std::nullopt;
    const StoreResult stored = write(gives_way ? Standing::withdrawn : Standing::claimed);
    return stored ? std::nullopt : setback(*stored.error);
  }

  /// A holder that failed to answer counts against us.
  bool is_shown_by_most(const std::vector<Holder>& holders) const {
    const auto nearest = std::span(holders).first(std::min(holders.size(), board_.replicas()));
    const auto shows = [&](const Holder& holder) {
      const Item* ours = holder.version ? holder.version->find(subkey_) : nullptr;
      return ours != nullptr && ours->expiration == claimed_until_;
    };
    return 2 * std::ranges::count_if(nearest, shows) > std::ssize(nearest);
  }

  /// If this fails, rivals wait until the claim has lapsed.
  void withdraw() {
    if (has_written_) static_cast<void>(write(Standing::withdrawn));
  }

  StoreResult write(Standing standing) {
    has_written_ = true;
    const Write write{key_, entry_of(registry_, standing, address_), registry_.ttl, {}, subkey_};
    StoreResult stored = board_.store({write}, {patience_.for_one_step()})[0];
    claimed_until_ =
        standing == Standing::claimed ? std::optional(stored.expiration) : std::nullopt;
    return stored;
  }

  std::optional<Result<Board::Tenure>> setback(const Error& error) {
    trouble_ = error;
    if (is_final(error)) return error;
    return std::nullopt;
  }

  Board& board_;
  const RegistryOptions& registry_;
  const std::int64_t id_;
  const std::string& address_;
  const Id key_;
  const std::int64_t subkey_;
  Patience patience_;
  bool has_written_ = false;
  /// Names our latest write, if that was a claim.
  std::optional<UnixTime> claimed_until_;
  std::optional<Error> trouble_;
};

}  // namespace

Result<Board::Tenure> claim(Board& board, const RegistryOptions& registry, std::int64_t id,
                            const std::string& address, const WaitOptions& wait) {
  return Claim(board, registry, id, address, wait).make();
}

}  // namespace hivekad::coordination
