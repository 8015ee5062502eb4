#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <hivekad/peer_id.hpp>

#include "models/sharing/bits.hpp"

// What a fetcher and a holder say on the link that the fetcher opens. See docs/protocol.md.

namespace hivekad::models {

/// Where a holder answers. One node can hold the same model several times, each at another door.
struct Contact {
  using Key = std::pair<PeerId, std::uint32_t>;

  PeerId peer;
  std::uint32_t door = 0;
  std::vector<std::string> addresses;

  Key key() const { return {peer, door}; }
  /// Leaves out what is no address, and any past a limit, so that nobody can make us dial a whole
  /// network.
  void add_address(std::string_view text);
};

std::string handler_name(std::string_view digest, std::uint32_t door);

enum class Say : char {
  // The fetcher's.
  hello = 1,   ///< Its own contact, if it shares.
  send_peers,  ///< Also shows that it is alive.
  send_manifest,
  start,             ///< The set of chunks that it does not need.
  send_chunks,       ///< Their numbers. Each is answered in turn, with `chunk` or `busy`.
  send_suggestions,  ///< How many more. It also says that the last have come.
  // The holder's.
  has_all = 16,  ///< Its first message, if it has the whole model.
  peers,         ///< Some of its other fetchers. It answers `hello` too.
  manifest,      ///< A part of it. An empty part is the end.
  has_set,       ///< The set of chunks that it has. It answers `start`, if it lacks some.
  has,           ///< The numbers of those that it has gained.
  suggestions,   ///< The numbers of chunks that it has given to nobody yet.
  choose,        ///< It has no more of those.
  chunk,
  busy,     ///< It has no memory or time to spare just now.
  leaving,  ///< It will end once its fetchers have let go.
};

inline constexpr std::size_t kMaxChunkBytes = std::size_t{1} << 20;
inline constexpr std::size_t kMaxMessageBytes = 1 + kMaxChunkBytes;
inline constexpr std::size_t kMaxNumbers = 4096;
/// A holder names at most this many of its fetchers.
inline constexpr std::size_t kMaxContacts = 12;

/// A message is its kind, and then one of these three.
struct Message {
  Say kind{};
  std::vector<std::uint32_t> numbers;
  std::vector<Contact> contacts;
  std::string_view bytes;

  /// A kind that this release does not know is no error, and is to be ignored.
  static std::optional<Message> parse(std::string_view input);
};

std::string message_of(Say kind, std::string_view bytes = {});
std::string message_of(Say kind, const std::vector<std::uint32_t>& numbers);
std::string message_of(Say kind, const std::vector<Contact>& contacts);
std::string message_of(Say kind, const Bits& set);

/// Empty if the bytes name a chunk past that count.
std::optional<Bits> set_in(std::string_view bytes, std::size_t count);

}  // namespace hivekad::models
