#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "dht/peers/contacts.hpp"
#include "dht/records/cache.hpp"
#include "dht/records/local_store.hpp"
#include "dht/records/record_filter.hpp"
#include "dht/watch/watchers.hpp"

namespace hivekad::dht {

/// Answers finds and puts from the store and the routing table.
class Server {
 public:
  /// An error is a refusal of the whole request.
  using Respond = std::function<void(Result<Reply>)>;

  Server(Context& context, const Contacts& contacts, const RecordFilter& filter, LocalStore& store,
         Watchers& watchers)
      : context_(context),
        contacts_(contacts),
        filter_(filter),
        store_(store),
        watchers_(watchers) {}

  /// Once it has read `reply_bytes` of records, it leaves the rest to be asked for again.
  Result<Reply> find(const PeerId& from, const Sender& sender, const Find& request,
                     std::size_t reply_bytes);
  /// Responds once the records are written, and never with an error.
  void put(const PeerId& from, const Sender& sender, Put request, Respond respond);

  /// Whether this node may be about to give its copy of the key up.
  std::function<bool(const Id&)> is_releasing;

 private:
  void put_for_legacy_writer(std::vector<Record> records, const PutOptions& options,
                             LocalStore::PutHandler done);
  Receipt admit(const Record& record, UnixTime now, Instant deadline) const;
  void add_cached(const Find::KeyRequest& request, Page& page);
  std::vector<Contact> nearest(const Id& key, const Find& request, const PeerId& asker) const;

  Context& context_;
  const Contacts& contacts_;
  const RecordFilter& filter_;
  LocalStore& store_;
  Watchers& watchers_;
  Cache cache_;
};

}  // namespace hivekad::dht
