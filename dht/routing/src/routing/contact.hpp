#pragma once

#include <cstddef>

#include <hivekad/id.hpp>
#include <hivekad/peer_id.hpp>

namespace hivekad::dht {

/// Kademlia's k: the size of a bucket, and the most neighbours in a reply.
inline constexpr std::size_t kBucketSize = 20;

/// A peer and its id in the key space. Addresses are kept by the network layer.
template <class Point>
struct BasicContact {
  Point id;
  PeerId peer;

  friend bool operator==(const BasicContact&, const BasicContact&) = default;
};

using Contact = BasicContact<Id>;

}  // namespace hivekad::dht
