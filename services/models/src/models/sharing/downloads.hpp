#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "models/sharing/holders.hpp"
#include "models/sharing/picker.hpp"
#include "models/sharing/pipeline.hpp"
#include "models/sharing/stock.hpp"
#include "service/condition.hpp"

namespace hivekad::models {

struct DownloadOptions {
  /// These three are as in FetchOptions.
  std::size_t max_holders = 0;
  Duration timeout{};
  Duration stall_timeout{};
  /// Looks up the holders that have an offer in the DHT.
  std::function<Task<std::vector<Contact>>(const CallOptions&)> search;
};

/// A fetcher's side of its links to holders. On the loop only. downloads.cpp has what is said on a
/// link, and download_links.cpp which links there are.
class Downloads : public std::enable_shared_from_this<Downloads> {
 public:
  struct Hooks {
    std::function<void()> on_manifest;
    std::function<void(ChunkNumber)> on_chunk;
  };
  struct Tally {
    std::uint64_t bytes = 0;
    std::map<PeerId, std::uint64_t> shares;
    /// The caller may empty it.
    std::vector<std::pair<PeerId, Error>> drops;
  };

  Downloads(std::shared_ptr<Stock> stock, DownloadOptions options, Hooks hooks);

  /// Links to these and to others, and gets the manifest if the stock lacks it.
  void begin(const std::vector<Contact>& offers);
  /// Call once the stock has its shelf.
  void fetch(const Bits& missing);
  /// These fail with `timed_out` while the work goes on.
  Task<Result<>> wait_for_manifest(const WaitOptions& options);
  Task<Result<>> wait_for_chunks(const WaitOptions& options);
  void close() { end(call_cancelled()); }

  /// Links back to a peer that fetches from us, so that a latecomer gives as well as takes.
  void meet(const Contact& fetcher);
  bool is_known_to_have(const Contact::Key& holder, ChunkNumber chunk) const;
  bool is_crowded() const { return is_crowded_; }
  Tally& tally() { return tally_; }

 private:
  struct Link {
    Contact contact;
    bool has_offer = false;
    Instant opened;
    /// Null while it is being dialled.
    std::shared_ptr<service::Channel> channel;
    bool is_greeted = false;
    bool is_closed = false;

    /// Only what the holder owes counts as a sign of life.
    Instant last_heard;
    std::uint64_t bytes_heard = 0;
    Instant last_useful;
    Instant busy_until;

    bool owes_manifest = false;
    std::string manifest;

    /// Whether it has the whole model. Any other holder is a sharer.
    bool has_all = false;
    /// Empty until we have said `start`.
    Bits has;
    bool is_leaving = false;
    Pipeline pipeline;

    std::deque<ChunkNumber> suggestions;
    std::size_t suggestions_awaited = 0;
    /// Whether it has suggested chunks since we last asked it to.
    bool has_suggested = false;
    /// Falls with each suggestion that we have had from elsewhere. At zero we choose for ourselves.
    int trust = kFullTrust;

    bool owes() const { return owes_manifest || !pipeline.empty(); }
  };
  using LinkPtr = std::shared_ptr<Link>;
  static constexpr int kFullTrust = 4;

  Task<Result<>> run(LinkPtr link);
  Result<> heed(const LinkPtr& link, std::string bytes);
  void on_peers(Link& link, const std::vector<Contact>& peers);
  Result<> on_manifest_part(Link& link, std::string_view part);
  Result<> on_gained(Link& link, const std::vector<ChunkNumber>& chunks);
  Result<> on_reply(const LinkPtr& link, Say kind, std::string bytes);
  Task<Result<>> keep(LinkPtr link, ChunkNumber chunk, std::string bytes);

  static void say(Link& link, std::string message);
  void ask_for_manifest();
  void start(Link& link);
  void ask(Link& link);
  void ask_all();
  std::optional<ChunkNumber> pick(Link& link, bool may_choose);
  static void ask_for_suggestions(Link& link, bool wants_more);
  void count(const Link& link, int change);

  Task<Result<>> keep_reviewing();
  void review();
  void drop_the_stalled();
  void release_the_useless();
  void seek_more_if_behind();
  void add_links();
  void link_to(const Holders::Entry& holder);
  void look_for_more();
  Task<Result<>> search();
  void give_up_if_stuck();
  bool has_company() const;
  bool is_only_source(const Link& link) const;
  bool is_late() const;
  bool unlink(const LinkPtr& link);
  void drop(const LinkPtr& link, const Error& why);
  void end(const Result<>& outcome);
  Task<Result<>> wait(std::function<bool()> is_met, WaitOptions options);

  std::shared_ptr<Stock> stock_;
  service::Transport& transport_;
  DownloadOptions options_;
  Hooks hooks_;
  service::Condition changed_;
  std::stop_source ending_;
  std::optional<Result<>> outcome_;
  Tally tally_;

  Holders holders_;
  std::list<LinkPtr> links_;
  /// At first, half of the places are left for those who link to us.
  std::size_t links_to_seek_;
  Instant behind_since_;
  /// Whether a holder has named as many fetchers as it may.
  bool is_crowded_ = false;
  Instant began_;
  /// Until then a crowd gets even the manifest from its own members.
  Instant spares_origin_until_;
  Instant last_asked_for_peers_;
  Instant last_asked_for_manifest_;
  std::optional<Instant> last_search_;
  unsigned searches_in_vain_ = 0;
  bool is_searching_ = false;

  bool is_fetching_ = false;
  Picker picker_;
  /// Of the chunks that are asked for, or are being checked and written.
  std::size_t bytes_under_way_ = 0;
  /// A running mean of the time from a request to its chunk.
  std::optional<Duration> usual_wait_;
  Instant last_headway_;
  /// Set when the sharers have had nothing for us for a while, until one delivers again.
  bool is_starving_ = false;
  /// Since when no holder has been at work, or one has failed, with no headway after that.
  std::optional<Instant> stuck_since_;
  std::string last_drop_;
};

}  // namespace hivekad::models
