#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include <hivekad/peer_id.hpp>
#include <hivekad/text.hpp>
#include <hivekad/value.hpp>

namespace hivekad::service {

template <class T>
const T* as_if(const Value& value) {
  if constexpr (std::is_same_v<T, Value>) {
    return &value;
  } else {
    return value.get_if<T>();
  }
}

/// The first items of a list, if they have these types. Any more are left for later releases.
template <class... T>
std::optional<std::tuple<const T&...>> shaped(const Value& value) {
  const auto* list = value.get_if<List>();
  if (list == nullptr || list->size() < sizeof...(T)) return std::nullopt;
  return [list]<std::size_t... I>(std::index_sequence<I...>) {
    using Fields = std::optional<std::tuple<const T&...>>;
    return (as_if<T>((*list)[I]) && ...) ? Fields({*as_if<T>((*list)[I])...}) : std::nullopt;
  }(std::index_sequence_for<T...>());
}

inline Bytes bytes_of(const PeerId& peer) {
  return Bytes(std::string(peer.bytes()));
}

/// Anybody's text, for a message.
inline std::string quote(std::string_view text) {
  constexpr std::size_t kLongest = 200;
  return "'" + printable(text, kLongest) + "'";
}

}  // namespace hivekad::service
