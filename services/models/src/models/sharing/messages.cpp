#include "models/sharing/messages.hpp"

#include <algorithm>

#include <hivekad/errors.hpp>
#include <hivekad/text.hpp>

#include "core/varint.hpp"

namespace hivekad::models {
namespace {

constexpr std::size_t kMaxAddresses = 16;
constexpr std::size_t kMaxAddressBytes = 512;

std::optional<std::uint32_t> take_number(std::string_view& input) {
  const auto number = take_varint(input);
  if (!number || !std::in_range<std::uint32_t>(*number)) return std::nullopt;
  return *number;
}

std::optional<Contact> take_contact(std::string_view& input) {
  const auto peer = PeerId::from_bytes(take_prefixed(input).value_or(""));
  const auto door = take_number(input);
  auto addresses = take_prefixed(input);
  if (!peer || !door || !addresses) return std::nullopt;
  Contact contact{*peer, *door};
  while (const auto address = take_prefixed(*addresses)) contact.add_address(*address);
  return contact;
}

template <class T>
bool take_all(std::string_view input, std::size_t most, std::optional<T> (*take)(std::string_view&),
              std::vector<T>& into) {
  while (!input.empty()) {
    auto next = take(input);
    if (!next || into.size() == most) return false;
    into.push_back(std::move(*next));
  }
  return true;
}

}  // namespace

void Contact::add_address(std::string_view text) {
  const bool could_be_one = text.starts_with('/') && text.size() <= kMaxAddressBytes &&
                            std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
  if (could_be_one && addresses.size() < kMaxAddresses) addresses.emplace_back(text);
}

std::string handler_name(std::string_view digest, std::uint32_t door) {
  return fmt::format("/hivekad/model/2.0.0/{}/{}", to_hex(digest), door);
}

std::optional<Message> Message::parse(std::string_view input) {
  if (input.empty()) return std::nullopt;
  Message message{.kind = static_cast<Say>(input[0]), .bytes = input.substr(1)};
  bool is_sound = true;
  switch (message.kind) {
    case Say::hello:
    case Say::peers:
      is_sound = take_all(message.bytes, kMaxContacts, take_contact, message.contacts);
      break;
    case Say::send_chunks:
    case Say::send_suggestions:
    case Say::has:
    case Say::suggestions:
      is_sound = take_all(message.bytes, kMaxNumbers, take_number, message.numbers);
      break;
    default:
      break;
  }
  if (!is_sound) return std::nullopt;
  return message;
}

std::string message_of(Say kind, std::string_view bytes) {
  return std::string(1, static_cast<char>(kind)).append(bytes);
}

std::string message_of(Say kind, const std::vector<std::uint32_t>& numbers) {
  std::string out = message_of(kind);
  for (const std::uint32_t number : numbers) append_varint(out, number);
  return out;
}

std::string message_of(Say kind, const std::vector<Contact>& contacts) {
  std::string out = message_of(kind);
  for (const Contact& contact : contacts) {
    append_prefixed(out, contact.peer.bytes());
    append_varint(out, contact.door);
    std::string addresses;
    for (const std::string& address : contact.addresses) append_prefixed(addresses, address);
    append_prefixed(out, addresses);
  }
  return out;
}

std::string message_of(Say kind, const Bits& set) {
  std::string bytes;
  for (std::size_t i = set.find_first(); i != Bits::npos; i = set.find_next(i)) {
    bytes.resize(i / 8 + 1);
    bytes.back() = static_cast<char>(bytes.back() | (1 << (i % 8)));
  }
  return message_of(kind, bytes);
}

std::optional<Bits> set_in(std::string_view bytes, std::size_t count) {
  Bits set(count);
  for (std::size_t i = 0; i < 8 * bytes.size(); ++i) {
    if ((bytes[i / 8] & (1 << (i % 8))) == 0) continue;
    if (i >= count) return std::nullopt;
    set.set(i);
  }
  return set;
}

}  // namespace hivekad::models
