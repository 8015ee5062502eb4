#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "net/host.hpp"

// A session is one long-lived stream between two peers, with any number of requests under way on
// it. The DHT and small calls both use sessions, and each brings its own messages.

namespace hivekad::net {

/// The asking side of one protocol's sessions, with one for each peer. On the loop only.
class SessionClient {
 public:
  using RequestId = std::uint64_t;

  struct Protocol {
    std::string_view name;
    std::size_t max_message_bytes = 0;
    /// If so, requests are sent once more after a connection has ended under them.
    bool is_safe_to_repeat = false;
    /// Decodes a message, and calls finish() if it is a reply. An error ends the session.
    std::function<Result<>(const PeerId& peer, Link link, std::string_view message)> on_message;
    /// Never called from inside send().
    std::function<void(const PeerId& peer, RequestId id, const Error& error)> on_failure;
    /// Optional. The stream has ended, and with it whatever the peer was pushing on it.
    std::function<void(const PeerId& peer)> on_stream_lost;
  };

  SessionClient(Loop& loop, Host& host, Protocol protocol);

  bool has_session(const PeerId& peer) const { return sessions_.contains(peer); }

  /// Requests go out in order. Those that the stream has no room for wait here.
  void send(const PeerId& peer, RequestId id, std::string request);
  /// Sends a message that gets no reply, if there is a session and it has room.
  void notify(const PeerId& peer, std::string_view message);
  /// Forgets a request that was answered or is no longer wanted.
  void finish(const PeerId& peer, RequestId id);
  /// Forgets the session and its requests, and reports nothing.
  void drop(const PeerId& peer) { sessions_.erase(peer); }

 private:
  struct Session {
    Stream stream;
    /// A message is kept until it has been written, or for as long as it may be repeated.
    std::map<RequestId, std::string> unanswered;
    std::list<RequestId> unwritten;
    bool may_reopen = true;
  };

  bool has_better_path(const PeerId& peer, const Session& session) const;
  void open(const PeerId& peer, Session& session);
  void write(const PeerId& peer, Session& session, RequestId id, std::string& request);
  void write_backlog(const PeerId& peer, Session& session);
  void on_lost(const PeerId& peer, Session& session, const Error& error);
  void fail_session(PeerId peer, const Error& error);
  void report_refusals();

  Host& host_;
  const Protocol protocol_;
  std::unordered_map<PeerId, Session> sessions_;
  /// Requests that their connection had no room for.
  std::vector<std::tuple<PeerId, RequestId, Error>> refused_;
  Deferred report_;
};

/// The answering side of one session. A subclass gives the messages their meaning. Its stream keeps
/// it alive until the end, and so should each request that is answered later. On the loop only.
class ServerSession : public std::enable_shared_from_this<ServerSession> {
 public:
  virtual ~ServerSession() = default;

  void start(Stream stream, std::size_t max_message_bytes);
  bool is_open() const { return static_cast<bool>(stream_); }

 protected:
  /// A peer that asks faster than it reads is not listened to while this much waits for it.
  static constexpr std::size_t kPauseAtQueuedBytes = 2 << 20;

  virtual void on_message(std::string_view message) = 0;
  /// For a message that is too long to read, with its first bytes.
  virtual void on_oversized(std::size_t /*size*/, std::string_view /*head*/) { end(); }
  virtual void on_end() = 0;
  /// Whether to stop reading requests. It is asked again after each reply, and as replies drain.
  virtual bool should_pause() { return stream_.queued_bytes() > kPauseAtQueuedBytes; }

  /// Fails if the connection has no room for the message, or the session is over.
  Result<> send(std::string_view message);
  void apply_back_pressure();
  void end();

  Stream stream_;

 private:
  bool is_paused_ = false;
};

}  // namespace hivekad::net
