#pragma once

#include "dht/wire/native.hpp"
#include "net/address_book.hpp"

namespace hivekad::node {

/// The address book, as it may be shared with one peer.
class BookAddresses : public dht::native::Addresses {
 public:
  BookAddresses(net::AddressBook& book, net::Link link) : book_(book), link_(link) {}

  std::string_view of(const PeerId& peer) const override { return book_.packed(peer, link_); }
  void learn(const PeerId& peer, std::string_view addresses) override {
    book_.add_unverified(peer, addresses, link_);
  }

 private:
  net::AddressBook& book_;
  net::Link link_;
};

}  // namespace hivekad::node
