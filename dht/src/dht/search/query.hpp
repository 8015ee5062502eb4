#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "dht/peers/requests.hpp"
#include "dht/server.hpp"
#include "routing/lookup.hpp"

namespace hivekad::dht {

class Query;

/// Owns the running queries, and gives them access to the rest of the DHT.
class Queries {
 public:
  Queries(Context& shared, Contacts& known, Requests& sent, Server& local, LocalStore& records,
          const RecordFilter& checks)
      : context(shared),
        contacts(known),
        requests(sent),
        server(local),
        store(records),
        filter(checks) {}

  /// The query may end, and call back, before this returns.
  void launch(std::shared_ptr<Query> query, Duration timeout);

  /// Like launch(), but between hold() and release() the query waits, while its deadline runs.
  /// `stop` ends it as `cancelled`, and must be requested on the DHT's own thread.
  void launch_when_released(std::shared_ptr<Query> query, Duration timeout,
                            const std::stop_token& stop = {});
  void hold() { holding_ = true; }
  void release();

  void abort_all(const Error& error);
  /// Whether abort_all() is ending the queries, so that their handlers should start no more.
  bool is_aborting() const { return is_aborting_; }

  /// A node that shares this many bits with a key knows all of the key's holders.
  std::size_t neighbourhood_depth() const;

  Context& context;
  Contacts& contacts;
  Requests& requests;
  Server& server;
  LocalStore& store;
  const RecordFilter& filter;
  /// Whether a node that finds no peers may take itself for the whole swarm.
  std::function<bool()> is_whole_swarm;
  /// The contacts that a seed has named. Lookups start from them until the join has filled the
  /// table.
  std::vector<Contact> introduced;

 private:
  friend class Query;

  void enrol(const std::shared_ptr<Query>& query, Duration timeout);

  std::unordered_set<std::shared_ptr<Query>> running_;
  std::vector<std::weak_ptr<Query>> held_;
  bool holding_ = false;
  bool is_aborting_ = false;
};

/// Looks up many keys at once. All the questions for one peer go in one request, and a peer that
/// fails for one key has failed for all. A subclass says what to ask and what the answers mean.
///
/// The hooks run in this order:
///
/// 1. prepare(), again and again until it returns true.
/// 2. For each key, as the window of open keys reaches it:
///    - on_open(), once.
///    - question_for(), for each peer that the lookup names.
///    - request_for(), for each batch of questions that goes to a peer.
///    - For each of those questions, on_answer() and then awaits(), or else on_failure().
///    - on_settled(), at most once. It may come from inside on_open().
///    - on_exhausted(), whenever the lookup has nobody left to ask. If that returns false, the key
///      goes on with the next answer, or once a hook has called wake().
///    - on_close(), once. After a timeout or a stop it also comes for keys that were never opened.
/// 3. on_end(), once, after the last on_close().
///
/// The const hooks may be asked at any time. Answers that come after on_close() are
/// dropped.
class Query : public std::enable_shared_from_this<Query> {
 public:
  virtual ~Query() = default;

 protected:
  using Progress = Lookup<Id>::Progress;

  /// One key under way.
  struct Target {
    std::size_t index;
    Lookup<Id> lookup;
    /// We, or a peer that has answered, are so near to the key that the nearest candidates are
    /// most likely the final ones. They are then all asked at once.
    bool settled = false;
    std::size_t questions = 0;
    bool is_woken = false;
    /// It takes no step until resume().
    bool is_paused = false;
  };

  /// How large records travel.
  enum class Form {
    usual,      ///< A put has their values, and a read's reply their digest.
    whole,      ///< A read's reply has their values.
    reference,  ///< A put has references to them.
  };

  struct Question {
    std::size_t index;
    /// As Find::KeyRequest::after.
    std::string after;
    bool is_follow_up = false;
    Form form = Form::usual;
    /// The size of the answer, if it is known.
    std::size_t reply_bytes = 0;
  };

  /// The questions of one form for one peer, from targets that are all settled or all not.
  struct Batch {
    PeerId peer;
    bool settled = false;
    Form form = Form::usual;
    std::vector<Question> questions;
    std::size_t bytes = 0;
    /// That of its widest lookup.
    std::size_t width = 0;
    Instant sent;
  };

  /// `width` is how many of the nearest peers each lookup has to hear from.
  Query(Queries& owner, std::vector<Id> keys, std::size_t width);

  /// Does a part of the work that comes before any lookup, and says whether that was the last.
  /// Others run between the parts.
  virtual bool prepare() { return true; }
  /// Gives a new target its first candidates.
  virtual void on_open(Target& target);
  /// How many peers may be asked at once.
  virtual std::size_t parallelism(const Target& target) const;
  /// The bytes that asking about this key puts in a request.
  virtual std::size_t weight(std::size_t /*index*/) const { return 0; }
  /// The most that the open keys may weigh. One more key may go past it.
  virtual std::size_t window_bytes() const { return SIZE_MAX; }
  virtual Question question_for(const Target& target, const PeerId& /*peer*/) const {
    return {target.index};
  }
  /// As for send_by_reference().
  virtual Duration patience_with(const Batch& /*batch*/) const { return kForever; }
  /// Whether to go past a peer whose bulk request is overdue, although its bytes are moving.
  virtual bool can_do_without_straggler(const Target& /*target*/) const { return true; }
  virtual Request::Body request_for(const Batch& batch) = 0;
  /// Takes the answer at `position` of the reply. Returns whether the peer has now said all that
  /// the lookup needs of it. The lookup goes past one that is leaving as past one that has failed.
  virtual bool on_answer(Target& target, const Contact& from, const Batch& batch, Reply& reply,
                         std::size_t position) = 0;
  virtual void on_failure(Target& /*target*/, const Batch& /*batch*/, const Error& /*error*/) {}
  /// Whether a request from this batch still matters to the target's lookup.
  virtual bool awaits(const Target& /*target*/, const Batch& /*batch*/) const { return true; }
  virtual void on_settled(Target& /*target*/) {}
  /// The lookup has nobody left to ask. Returns whether the key is finished.
  virtual bool on_exhausted(Target& target, Progress progress) = 0;
  /// Ends a key. With an error it was cut short, and `target` is null if it was never opened.
  virtual void on_close(std::size_t index, Target* target, const Error* error) = 0;
  /// All keys have ended.
  virtual void on_end() = 0;

  Request::Body find_for(const Batch& batch, Find::Want want) const;
  std::size_t neighbours_for(const Batch& batch) const;
  void ask(Target& target, const PeerId& peer, Question question);
  void settle(Target& target);
  /// Ends a key before its lookup does. The target is gone once the present hook returns.
  void cut_short(const Target& target) { enough_.push_back(target.index); }
  /// Makes a target take another step, after a hook has changed its lookup.
  void wake(Target& target);
  /// Lets paused targets go on. Call it from an alarm, and as the last thing there.
  void resume(const std::vector<std::size_t>& indexes);

  /// The peers to or from which batches of kBulkBytes or more are on their way.
  std::vector<PeerId> busy_peers() const;
  /// Cancels those batches of one peer, and returns their questions. The peer is not blamed.
  std::vector<Question> withdraw(const PeerId& peer);
  void withdraw_all();
  /// Null unless that key is open.
  Target* find(std::size_t index);

  Queries& owner_;
  Context& context_;
  const std::vector<Id> keys_;

 private:
  friend class Queries;

  /// A request outlives a query that ends without it, so that a dead peer is still found out.
  struct Sent {
    std::weak_ptr<Query> query;
    Batch batch;
    /// Set if it is in `transfers_`.
    RequestId id = 0;
  };

  void start();
  void advance();
  void open_more();
  void step(Target& target);
  ContactsDigest known_contacts(const Batch& batch);
  void send(Batch batch);
  void take_reply(const Batch& batch, Reply& reply);
  void take_failure(const Batch& batch, const Error& error);
  void take_slowness(const Batch& batch, bool is_moving);
  void close(std::size_t index, const Error* error);
  void abort(const Error& error);
  void end();

  std::size_t width_;
  std::unordered_map<std::size_t, Target> open_;
  std::size_t opened_ = 0;
  std::size_t open_bytes_ = 0;
  std::vector<std::size_t> woken_;
  std::vector<std::size_t> enough_;
  std::vector<Batch> unsent_;
  std::vector<std::shared_ptr<Sent>> transfers_;
  std::unordered_set<PeerId> failed_;
  Alarm deadline_;
  Alarm next_part_;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
  bool is_advancing_ = false;
  bool ended_ = false;
};

}  // namespace hivekad::dht
