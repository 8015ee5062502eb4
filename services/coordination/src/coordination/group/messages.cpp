#include "coordination/group/messages.hpp"

#include <algorithm>
#include <concepts>
#include <tuple>
#include <utility>

#include <hivekad/errors.hpp>

#include "service/shapes.hpp"

namespace hivekad::coordination::group {
namespace {

/// Numbers from peers are added up, and to clocks, so they must be far from overflowing.
constexpr std::int64_t kLargestSpan = std::int64_t{1} << 61;

template <class T, class Wanted>
concept Is = std::same_as<std::remove_const_t<T>, Wanted>;

// Each of these travels as the list of its fields. Readers pass over any more.

auto fields(Is<Contact> auto& it) {
  return std::tie(it.life, it.peer, it.addresses);
}
auto fields(Is<Seat> auto& it) {
  return std::tie(it.contact, it.slots, it.value);
}
auto fields(Is<Roster> auto& it) {
  return std::tie(it.id, it.number, it.proposer, it.seats);
}
auto fields(Is<Poll> auto& it) {
  return std::tie(it.from, it.rules, it.slots, it.term, it.sequence, it.wish, it.bound,
                  it.is_witness, it.hold, it.news, it.version, it.clock, it.history);
}
auto fields(Is<Answer> auto& it) {
  return std::tie(it.news, it.version, it.history, it.clock, it.proposed, it.running, it.lease,
                  it.hold, it.ended_because, it.waiting_for, it.redirect, it.dissolution);
}
auto fields(Is<Head> auto& it) {
  return std::tie(it.contact, it.is_running, it.remembers_generation);
}
auto fields(Is<Farewell> auto& it) {
  return std::tie(it.life, it.history);
}

struct HistoryFields {
  Roster last;
  std::vector<Roster> attempts;
  std::vector<Life> left;
  std::int64_t highest = 0;
};
auto fields(Is<HistoryFields> auto& it) {
  return std::tie(it.last, it.attempts, it.left, it.highest);
}

template <class T>
concept HasFields = requires(T& it) { fields(it); };

bool is_sound(const auto& /*anything*/) {
  return true;
}
bool is_sound(const Seat& seat) {
  return seat.slots >= 1 && seat.slots <= kMostSlots;
}
bool is_sound(const Roster& roster) {
  return roster.number >= 0 && roster.number < kLargestSpan;
}
bool is_sound(const HistoryFields& history) {
  return history.highest < kLargestSpan;
}
bool is_sound(const Poll& poll) {
  return poll.slots >= 1 && poll.slots <= kMostSlots &&
         (!poll.wish || poll.wish->str().size() <= kLargestValue);
}

// The overloads call each other, which the members of a class may do in any order.
struct Codec {
  template <class T>
  static Value write(const T& it) {
    if constexpr (HasFields<T>) {
      return std::apply([](const auto&... field) { return List{write(field)...}; }, fields(it));
    } else {
      return it;
    }
  }
  static Value write(Duration span) { return span.count(); }
  static Value write(const PeerId& peer) { return service::bytes_of(peer); }
  template <class T>
  static Value write(const std::optional<T>& it) {
    return it ? write(*it) : Value();
  }
  template <class T>
  static Value write(const std::vector<T>& items) {
    List list;
    list.reserve(items.size());
    for (const T& item : items) list.push_back(write(item));
    return list;
  }
  static Value write(const History& history) {
    HistoryFields flat{
        history.last(), {}, {history.left().begin(), history.left().end()}, history.highest()};
    for (const auto& [id, attempt] : history.attempts()) flat.attempts.push_back(attempt);
    return write(flat);
  }

  template <class T>
  static bool read(const Value& value, T& it) {
    if constexpr (HasFields<T>) {
      const auto* list = value.get_if<List>();
      if (list == nullptr || list->size() < std::tuple_size_v<decltype(fields(it))>) return false;
      auto next = list->begin();
      return std::apply([&](auto&... field) { return (read(*next++, field) && ...); },
                        fields(it)) &&
             is_sound(std::as_const(it));
    } else {
      const T* plain = value.get_if<T>();
      if (plain != nullptr) it = *plain;
      return plain != nullptr;
    }
  }
  static bool read(const Value& value, Duration& span) {
    std::int64_t count = 0;
    if (!read(value, count)) return false;
    span = Duration(std::clamp<std::int64_t>(count, 0, kLargestSpan));
    return true;
  }
  static bool read(const Value& value, PeerId& peer) {
    const auto* bytes = value.get_if<Bytes>();
    if (bytes == nullptr) return false;
    const auto id = PeerId::from_bytes(bytes->str());
    if (id) peer = *id;
    return static_cast<bool>(id);
  }
  template <class T>
  static bool read(const Value& value, std::optional<T>& it) {
    return value.is_none() || read(value, it.emplace());
  }
  template <class T>
  static bool read(const Value& value, std::vector<T>& items) {
    const auto* list = value.get_if<List>();
    const auto read_one = [&](const Value& item) { return read(item, items.emplace_back()); };
    return list != nullptr && std::ranges::all_of(*list, read_one);
  }
  static bool read(const Value& value, History& history) {
    HistoryFields flat;
    if (!read(value, flat)) return false;
    history = {std::move(flat.last),
               std::move(flat.attempts),
               {flat.left.begin(), flat.left.end()},
               flat.highest};
    return true;
  }
};

}  // namespace

Id key_of(const GroupOptions& options) {
  return Id::of(List{"hivekad/group", options.name});
}

std::string handler_of(Life life) {
  return fmt::format("/hivekad/group/1.0.0/{:x}", life);
}

std::string rules_of(const GroupOptions& options) {
  return fmt::format("a size of {} to {}{} and a patience of {:g} s", options.min_size,
                     options.max_size, options.allow_minority ? ", a minority allowed," : "",
                     to_seconds(options.patience));
}

template <class T>
Value encode(const T& message) {
  return Codec::write(message);
}

template <class T>
std::optional<T> decode(const Value& value) {
  T message;
  if (!Codec::read(value, message)) return std::nullopt;
  return message;
}

template Value encode(const Contact&);
template Value encode(const Poll&);
template Value encode(const Answer&);
template Value encode(const Head&);
template Value encode(const Farewell&);
template std::optional<Contact> decode(const Value&);
template std::optional<Poll> decode(const Value&);
template std::optional<Answer> decode(const Value&);
template std::optional<Head> decode(const Value&);
template std::optional<Farewell> decode(const Value&);

}  // namespace hivekad::coordination::group
