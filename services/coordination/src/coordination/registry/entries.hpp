#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include <hivekad/registry.hpp>

// A registry's records. Each use of its name, up to a shutdown, is an epoch, and one key lists the
// epochs that were shut down. An epoch has a key for each dispatcher, and one for each dispatcher's
// workers. Its shutdown is noted in those too, so that every waiter needs just one watch.

namespace hivekad::coordination {

/// The numbers travel between nodes, so they never change.
enum class ClaimState { withdrawn = 0, claimed = 1, registered = 2 };

inline constexpr std::string_view kShutdownSubkey = "shutdown";

inline Error was_shut_down() {
  return {ErrorCode::closed, "it was shut down"};
}

/// Which use of which registry a member belongs to.
struct Membership {
  RegistryOptions registry;
  /// LauncherRun::id.
  std::string run;
  std::int64_t epoch = 0;
};

Id dispatcher_key(const Membership& member, std::int64_t id);
Id workers_key(const Membership& member, std::int64_t dispatcher);
/// Its subkeys are epochs, and each value is the run of the member that shut that epoch down.
Id shutdown_key(const RegistryOptions& registry);

/// Its subkey is a worker's id, or a random number for each claim to a dispatcher's.
Value entry_of(const Membership& member, ClaimState state, const std::string& address = {});

/// What one key says.
class Entries {
 public:
  struct Entry {
    ClaimState state = ClaimState::withdrawn;
    std::string address;
    std::int64_t dispatchers = 0;
    std::int64_t workers = 0;
    std::string run;
    UnixTime expiration = 0;
  };

  /// `shutdown_subkey` is the subkey that stands for the member's shutdown in this key.
  explicit Entries(const Membership& member, Value shutdown_subkey = kShutdownSubkey)
      : member_(member), shutdown_subkey_(std::move(shutdown_subkey)) {}

  /// Keeps the latest version of each subkey, and passes over what is not a registry's.
  void add(const Item& item);
  void apply(const Change& change);

  /// Fails if the registry is shut down, or somebody has other numbers.
  Result<> check() const;
  /// Leaves out the entries of a launcher that has been started again since.
  std::map<std::int64_t, Entry> current() const;
  std::set<std::string> addresses(ClaimState state) const;

 private:
  Membership member_;
  Value shutdown_subkey_;
  std::map<std::int64_t, Entry> entries_;
  bool is_shut_down_ = false;
};

}  // namespace hivekad::coordination
