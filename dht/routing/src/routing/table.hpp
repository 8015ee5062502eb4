#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "routing/contact.hpp"
#include "routing/distance.hpp"

namespace hivekad::dht {

/// Kademlia's routing table. Bucket i holds the contacts that share exactly i leading bits with
/// us. A full bucket keeps its members, since old peers are the likeliest to stay and a flood of
/// new ones must not flush them; newcomers wait on its replacement list.
///
/// Each peer appears once. `Notes` is whatever the owner keeps about it.
template <class Point, class Notes = std::monostate>
class RoutingTable {
 public:
  using Contact = BasicContact<Point>;

  struct Row {
    Contact contact;
    Notes notes{};
  };

  enum class Place { nowhere, member, replacement };

  explicit RoutingTable(const Point& self) : self_(self) {}

  const Point& self() const { return self_; }
  std::size_t size() const { return members_; }

  /// The peer's row, as a member or a replacement. It is valid until the table changes.
  Row* find(const PeerId& peer) { return locate(*this, peer).first; }
  const Row* find(const PeerId& peer) const { return locate(*this, peer).first; }
  Place place_of(const PeerId& peer) const { return locate(*this, peer).second; }

  /// Adds a peer that is not in the table. Our own id, or one that another peer has, is refused.
  Place insert(const Contact& contact, const Notes& notes = {}) {
    if (contact.id == self_) return Place::nowhere;
    const std::size_t index = shared_bits(self_, contact.id);
    if (index >= buckets_.size()) buckets_.resize(index + 1);
    auto& [members, replacements] = buckets_[index];
    const auto same_id = [&](const Row& row) { return row.contact.id == contact.id; };
    if (std::ranges::any_of(members, same_id) || std::ranges::any_of(replacements, same_id)) {
      return Place::nowhere;
    }

    bucket_of_.emplace(contact.peer, index);
    if (members.size() < kBucketSize) {
      members.push_back({contact, notes});
      ++members_;
      return Place::member;
    }
    if (replacements.size() == kReplacements) {
      bucket_of_.erase(replacements.front().contact.peer);
      replacements.erase(replacements.begin());
    }
    replacements.push_back({contact, notes});
    return Place::replacement;
  }

  /// Removes the peer. If that frees a place for the newest replacement, returns that one.
  std::optional<Contact> erase(const PeerId& peer) {
    const auto indexed = bucket_of_.extract(peer);
    if (!indexed) return std::nullopt;
    auto& [members, replacements] = buckets_[indexed.mapped()];
    const auto same_peer = [&](const Row& row) { return row.contact.peer == indexed.key(); };
    if (std::erase_if(replacements, same_peer) != 0) return std::nullopt;
    std::erase_if(members, same_peer);
    if (replacements.empty()) {
      --members_;
      return std::nullopt;
    }
    members.push_back(std::move(replacements.back()));
    replacements.pop_back();
    return members.back().contact;
  }

  /// Up to `count` members, nearest to the target first.
  std::vector<Contact> nearest(const Point& target, std::size_t count,
                               const PeerId& except = {}) const {
    std::vector<std::pair<std::uint64_t, const Contact*>> found;
    found.reserve(count + kBucketSize);
    const auto gather = [&](std::size_t first, std::size_t end) {
      if (found.size() >= count) return;
      for (std::size_t i = first; i < std::min(end, buckets_.size()); ++i) {
        for (const auto& [contact, notes] : buckets_[i].members) {
          if (contact.peer != except)
            found.emplace_back(distance_word<0>(target, contact.id), &contact);
        }
      }
    };
    // Every contact of one group is nearer to the target than any of the next.
    const std::size_t home = std::min(shared_bits(self_, target), buckets_.size());
    gather(home, home + 1);
    gather(home + 1, buckets_.size());
    for (std::size_t i = home; i-- > 0;) gather(i, i + 1);

    std::sort(found.begin(), found.end(), [&](const auto& a, const auto& b) {
      if (a.first != b.first) [[likely]]
        return a.first < b.first;
      return distance(target, a.second->id) < distance(target, b.second->id);
    });
    std::vector<Contact> contacts;
    contacts.reserve(std::min(count, found.size()));
    for (std::size_t i = 0; i < std::min(count, found.size()); ++i) {
      contacts.push_back(*found[i].second);
    }
    return contacts;
  }

  /// How many members are nearer to the target than we are.
  std::size_t count_nearer(const Point& target) const {
    std::size_t count = 0;
    for (std::size_t bit = 0; bit < buckets_.size(); ++bit) {
      const unsigned differing = self_.octets[bit / 8] ^ target.octets[bit / 8];
      if ((differing & (0x80U >> (bit % 8))) != 0) count += buckets_[bit].members.size();
    }
    return count;
  }

  /// The fewest leading bits that fewer than a bucket's worth of members share with us. A node
  /// knows everybody within that depth of itself, once it has looked up its own id.
  std::size_t depth() const {
    std::size_t bits = 0;
    for (std::size_t within = members_; within >= kBucketSize; ++bits) {
      within -= buckets_[bits].members.size();
    }
    return bits;
  }

  /// How many rows match in the bucket that this id belongs to, replacements included.
  std::size_t count_beside(const Point& id, const auto& matches) const {
    const std::size_t index = shared_bits(self_, id);
    if (index >= buckets_.size()) return 0;
    return std::ranges::count_if(buckets_[index].members, matches) +
           std::ranges::count_if(buckets_[index].replacements, matches);
  }

  std::size_t bucket_count() const { return buckets_.size(); }
  const std::vector<Row>& members(std::size_t bucket) const { return buckets_[bucket].members; }

  void for_each_member(const auto& visit) const {
    for (const Bucket& bucket : buckets_) std::ranges::for_each(bucket.members, visit);
  }

 private:
  static constexpr std::size_t kReplacements = 8;

  struct Bucket {
    std::vector<Row> members;
    std::vector<Row> replacements;
  };

  static auto locate(auto& table, const PeerId& peer) {
    using Found = std::pair<decltype(table.buckets_[0].members.data()), Place>;
    const auto indexed = table.bucket_of_.find(peer);
    if (indexed == table.bucket_of_.end()) return Found(nullptr, Place::nowhere);
    auto& [members, replacements] = table.buckets_[indexed->second];
    const auto same_peer = [&](const Row& row) { return row.contact.peer == peer; };
    const auto member = std::ranges::find_if(members, same_peer);
    if (member != members.end()) return Found(&*member, Place::member);
    return Found(&*std::ranges::find_if(replacements, same_peer), Place::replacement);
  }

  Point self_;
  std::vector<Bucket> buckets_;
  std::unordered_map<PeerId, std::size_t> bucket_of_;
  std::size_t members_ = 0;
};

}  // namespace hivekad::dht
