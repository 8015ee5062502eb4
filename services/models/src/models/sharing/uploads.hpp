#pragma once

#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/sharing/feeder.hpp"
#include "models/sharing/seats.hpp"
#include "models/sharing/stock.hpp"
#include "service/condition.hpp"

namespace hivekad::models {

/// A holder's side of the links from its fetchers. On the loop only.
class Uploads : public std::enable_shared_from_this<Uploads> {
 public:
  struct Hooks {
    /// A fetcher that shares has come.
    std::function<void(const Contact&)> on_fetcher;
    /// Whether that peer is known to have the chunk, and so need not hear that we do.
    std::function<bool(const Contact::Key&, ChunkNumber)> is_known_to_have;
  };

  Uploads(std::shared_ptr<Stock> stock, Hooks hooks);

  void accept(std::shared_ptr<service::Channel> channel);
  /// Call when the stock has got its manifest, or its shelf.
  void catch_up();
  void announce(ChunkNumber chunk);
  /// For a fetcher that has finished in `own_time`. It goes on for a small part of that, and then
  /// only while another has no other source for some chunk.
  Task<Result<>> linger(Duration own_time, std::stop_token stop);
  void close();

  /// Set once a chunk could not be read, which has closed all links.
  const std::optional<Error>& failure() const { return failure_; }

 private:
  struct Reply {
    Task<Result<std::string>> message;
    /// Counts against the limit on memory for as long as it exists.
    std::shared_ptr<void> room;
  };

  struct Link {
    Feeder::Fetcher number = 0;
    std::shared_ptr<service::Channel> channel;
    std::optional<Contact> contact;
    Instant last_heard;
    bool is_writing = false;
    bool is_closed = false;

    /// Whether it has been told that we have all.
    bool sees_all = false;
    /// The body of its `start`, until we can answer that.
    std::optional<std::string> start;
    /// Set once it is answered.
    std::optional<Bits> needs;

    // What it is still to be sent. These are flags and counts, so that a fetcher which asks and
    // never reads takes no memory.
    std::deque<std::string> notices;
    bool wants_peers = false;
    std::optional<std::size_t> manifest_from;
    std::vector<ChunkNumber> gained;
    std::deque<ChunkNumber> wanted;
    std::deque<Reply> replies;
  };
  using LinkPtr = std::shared_ptr<Link>;

  Task<Result<>> read_from(LinkPtr link);
  bool heed(Link& link, const Message& message);
  bool take_requests(Link& link, const std::vector<ChunkNumber>& chunks);
  bool answer_start(Link& link);

  void wake(const LinkPtr& link);
  void wake_all();
  void start_turns();
  Task<Result<>> write_to(LinkPtr link);
  void read_ahead(Link& link);
  std::optional<std::string> take_news(Link& link);
  std::optional<std::string> take_suggestions(Link& link);
  std::vector<Contact> others_than(const Link& link);

  Task<Result<>> announce_after_pause();
  Task<Result<>> keep_dropping_the_silent();
  void drop(const LinkPtr& link);

  std::shared_ptr<Stock> stock_;
  service::Transport& transport_;
  Hooks hooks_;
  std::list<LinkPtr> links_;
  service::Condition changed_;
  std::stop_source closing_;
  std::optional<Error> failure_;

  Feeder feeder_;
  Seats seats_;
  Feeder::Fetcher last_number_ = 0;
  std::shared_ptr<std::size_t> bytes_in_memory_ = std::make_shared<std::size_t>();
  bool is_announcing_ = false;
  bool is_watching_ = false;
  bool is_leaving_ = false;
};

}  // namespace hivekad::models
