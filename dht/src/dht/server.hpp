#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "dht/peers/contacts.hpp"
#include "dht/records/cache.hpp"
#include "dht/records/gate.hpp"
#include "dht/records/store_health.hpp"
#include "dht/watch/watchers.hpp"

namespace hivekad::dht {

/// Answers requests from the store and the routing table.
class Server {
 public:
  Server(Context& context, const Contacts& contacts, const Gate& gate, Watchers& watchers)
      : context_(context),
        contacts_(contacts),
        gate_(gate),
        watchers_(watchers),
        health_(context) {}

  /// Once a find has read `reply_bytes` of records, it leaves the rest to be asked for again.
  Reply::Body serve(const PeerId& from, Request::Body body, std::size_t reply_bytes);

  /// Stores records that have passed the gate already.
  std::vector<Receipt> put(std::span<const Record> records, const PutOptions& options);

  const std::string& storage_problem() const { return health_.problem(); }

 private:
  FindReply find(const PeerId& from, const Find& request, std::size_t reply_bytes);
  PutReply put(const PeerId& from, Put request);
  Receipt admit(const Record& record, UnixTime now, Instant deadline) const;
  Page read(const Id& key, const ReadOptions& options, bool with_cache);
  std::vector<Contact> nearest(const Id& key, std::size_t count, const PeerId& asker) const;

  Context& context_;
  const Contacts& contacts_;
  const Gate& gate_;
  Watchers& watchers_;
  Cache cache_;
  StoreHealth health_;
};

}  // namespace hivekad::dht
