#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include <hivekad/registry.hpp>

// A registry's records. It has a key for each dispatcher, one for each dispatcher's workers, and
// one for the shutdown, which is noted in all of them so that every waiter needs just one watch.

namespace hivekad::coordination {

/// The numbers travel between nodes, so they never change.
enum class ClaimState { withdrawn = 0, claimed = 1, registered = 2 };

inline constexpr std::string_view kShutdownSubkey = "shutdown";

inline Error was_shut_down() {
  return {ErrorCode::closed, "it was shut down"};
}

Id dispatcher_key(const RegistryOptions& registry, std::int64_t id);
Id workers_key(const RegistryOptions& registry, std::int64_t dispatcher);
Id shutdown_key(const RegistryOptions& registry);

/// Its subkey is a worker's id, or a random number for each claim to a dispatcher's.
Value entry_of(const RegistryOptions& registry, ClaimState state, const std::string& address = {});

/// What one key says.
class Entries {
 public:
  struct Entry {
    ClaimState state = ClaimState::withdrawn;
    std::string address;
    std::int64_t dispatchers = 0;
    std::int64_t workers = 0;
    UnixTime expiration = 0;
  };

  /// Keeps the latest version of each subkey, and passes over what is not a registry's.
  void add(const Item& item);
  void apply(const Change& change);

  /// Fails if the registry is shut down, or somebody has other numbers.
  Result<> check(const RegistryOptions& registry) const;
  const std::map<std::int64_t, Entry>& all() const { return entries_; }
  std::set<std::string> addresses(ClaimState state) const;

 private:
  std::map<std::int64_t, Entry> entries_;
  bool is_shut_down_ = false;
};

}  // namespace hivekad::coordination
