#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>

#include <hivekad/endpoint.hpp>
#include <hivekad/group.hpp>

#include "coordination/group/history.hpp"

// What a group's members say to each other, and their records in the swarm. A request is
// [kind, body]. Times are spans or a clock's own readings, so the members' clocks need not agree.

namespace hivekad::coordination::group {

inline constexpr std::int64_t kMostSlots = 1 << 20;
inline constexpr std::size_t kLargestValue = 16 << 10;

/// The numbers travel between nodes, so they never change.
enum class Kind { poll = 0, probe = 1, leave = 2, dissolve = 3, reflect = 4 };

/// The key under which members list themselves, with their lives as subkeys.
Id key_of(const GroupOptions& options);
/// Each member has a handler of its own, so that several can share a node.
std::string handler_of(Life life);
inline Callee callee_of(const Contact& contact) {
  return {contact.peer, contact.addresses};
}

/// The options on which all members must agree, as a sentence's end.
std::string rules_of(const GroupOptions& options);

/// How long a coordinator holds a poll that it has no news for.
inline Duration poll_period(const GroupOptions& options) {
  return options.patience / 16;
}

/// A member's state, which it sends to its coordinator over and over.
struct Poll {
  Contact from;
  std::string rules;
  std::int64_t slots = 1;
  /// Counts the member's changes of coordinator, and its polls.
  std::int64_t term = 0;
  std::int64_t sequence = 0;
  /// The member's value, if it wants a generation.
  std::optional<Bytes> wish;
  /// The id of the proposal that it has accepted or the generation that it is in, or 0.
  std::int64_t bound = 0;
  /// Whether it has seen a generation run or be proposed, and not merely heard of one.
  bool is_witness = false;
  /// For how long a generation that it has heard of may still be running.
  Duration hold{};
  /// From the latest Answer of this term.
  std::int64_t news = -1;
  std::int64_t version = -1;
  Duration clock{};
  /// Unless the coordinator knows all of it.
  std::optional<History> history;
};

struct Answer {
  /// Counts the proposals, generations and ends that the coordinator has announced.
  std::int64_t news = 0;
  /// Of its history, which comes along unless the member has that version.
  std::int64_t version = 0;
  std::optional<History> history;
  Duration clock{};
  /// Ids, or 0.
  std::int64_t proposed = 0;
  std::int64_t running = 0;
  /// How long the generation lasts at least, from the poll's arrival.
  Duration lease{};
  /// How long any generation of this coordinator can last without another poll from the member.
  Duration hold{};
  /// While a generation runs, this is why it would end if its lease were to lapse.
  std::string ended_because;
  std::string waiting_for;
  /// Set by a member that is no coordinator: its own coordinator, or itself once it has left.
  std::optional<Contact> redirect;
  /// The reason, in a list of one so that it may be None.
  std::optional<List> dissolution;
};

/// A coordinator, and whether it has a generation running. A probe and its reply are both this.
struct Head {
  Contact contact;
  bool is_running = false;
  bool remembers_generation = false;

  /// Members gather around the coordinator that outranks all others within their reach.
  bool outranks(const Head& other) const {
    return std::tie(is_running, remembers_generation, other.contact.life) >
           std::tie(other.is_running, other.remembers_generation, contact.life);
  }
};

/// What a member says as it leaves.
struct Farewell {
  Life life = 0;
  History history;
};

template <class T>
Value encode(const T& message);
/// Gives nothing for a value of another shape.
template <class T>
std::optional<T> decode(const Value& value);

inline Value request(Kind kind, Value body) {
  return List{static_cast<int>(kind), std::move(body)};
}

}  // namespace hivekad::coordination::group
