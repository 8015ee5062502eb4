#pragma once

#include <cstddef>

#include "dht/messages.hpp"

namespace hivekad::dht::stock {

/// Makes a reply one that a stock reader can take, since it bans a holder whose reply it cannot.
/// Floors go. Of a dictionary that does not fit in `max_bytes` the latest entries stay, and a
/// plain value that does not fit reads as absent. Returns how many answers lost records.
std::size_t fit_for_stock(FindReply& reply, std::size_t max_bytes);

}  // namespace hivekad::dht::stock
