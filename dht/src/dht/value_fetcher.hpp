#pragma once

#include <list>
#include <vector>

#include "dht/peers/requests.hpp"
#include "dht/server.hpp"

namespace hivekad::dht {

/// Serves the puts that have references. It takes each value from our own store or from its source,
/// and then passes the put to the Server. Puts of one key take turns, so a record that all of its
/// holders offer us at once is fetched only once.
class ValueFetcher {
 public:
  ValueFetcher(Context& context, const Contacts& contacts, Requests& requests, LocalStore& store,
               Server& server)
      : context_(context),
        contacts_(contacts),
        requests_(requests),
        store_(store),
        server_(server) {}

  /// As Server::put, but it refuses the request if a value cannot be had.
  void put(const PeerId& from, const Sender& sender, Put request, Server::Respond respond);

  bool is_busy() const { return !jobs_.empty(); }

 private:
  struct Job {
    PeerId from;
    Sender sender;
    Put put;
    Server::Respond respond;
    /// Sorted.
    std::vector<Id> keys;
    /// Of the put as it came.
    std::size_t bytes = 0;
    bool is_running = false;
    /// The finds under way.
    std::size_t awaited = 0;
    /// The values that we do not have yet.
    std::size_t missing = 0;
  };
  using JobRef = std::list<Job>::iterator;

  Result<> check(const PeerId& from, const Put& put) const;
  std::size_t running_jobs() const;
  bool may_start(const Job& job) const;
  void advance();
  void start(JobRef job);
  void fetch(JobRef job, const PeerId& source, std::vector<Reference> references);
  void store_if_whole(JobRef job);
  void finish(JobRef job, Result<Reply> outcome);

  Context& context_;
  const Contacts& contacts_;
  Requests& requests_;
  LocalStore& store_;
  Server& server_;
  std::list<Job> jobs_;
  bool is_advancing_ = false;
};

}  // namespace hivekad::dht
