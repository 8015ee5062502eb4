#pragma once

#include "dht/peers/requests.hpp"

// The sending side of a put by reference. ValueFetcher is the receiving side.

namespace hivekad::dht {

/// A reference to the record, for that position of a Put.
Reference reference_to(const Record& record, std::size_t position, const PeerId& source);

/// As Requests::send, for a put that has all of its values. Those that have a reference are left
/// out at first. They are sent after all if the peer refuses, or has not answered after `patience`.
void send_by_reference(Context& context, Requests& requests, const PeerId& to, Put put,
                       Requests::Handlers handlers, Duration patience = kForever);

}  // namespace hivekad::dht
