#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <unordered_map>

#include "net/host/backlog.hpp"
#include "net/host/context.hpp"
#include "net/host/handshake.hpp"
#include "net/wire/yamux.hpp"

namespace hivekad::net {

/// Joins a pipe, its cipher and a yamux session, and hands each stream its events. The connection
/// manager owns it; it is shared only so that it outlives the callbacks that close it.
class Connection final : public std::enable_shared_from_this<Connection>, private Pipe::Reader {
 public:
  /// Called once, before the streams are failed.
  using Closed = std::function<void(Connection&, Disconnect, const Error& why)>;

  Connection(Context& context, SecuredPipe from, std::shared_ptr<PeerInfo> peer, Closed closed);

  /// Opens the stream on this connection when its turn comes, or fails it at the end of the turn.
  void attach(const std::shared_ptr<StreamState>& stream);
  /// The same, ahead of the streams that are waiting, even while those are held.
  void attach_first(const std::shared_ptr<StreamState>& stream);
  /// While it holds its streams, new ones wait, since a better connection may be on its way.
  void hold_streams(bool holds);
  void move_waiting_streams_to(Connection& other);
  /// Pings the peer's multiplexer, and closes unless something comes in time.
  void close_if_silent(Duration timeout);
  /// Fails all streams before it returns.
  void close(Disconnect how, const Error& why);

  bool closed() const { return !pipe_; }
  /// Whether all of its streams are marked idle.
  bool idle() const;
  /// When it last carried stream data.
  Clock::time_point last_used() const { return last_used_; }
  PeerInfo& peer() const { return *peer_; }
  const Multiaddr& remote_address() const { return remote_address_; }
  /// Empty if it is relayed.
  Multiaddr local_address() const { return pipe_->local_address(); }
  const Multiaddr& dialled() const { return dialled_; }
  Link link() const { return link_; }
  bool relayed() const { return relayed_; }
  const Backlog& backlog() const { return backlog_; }
  /// The bytes that have come, and those of ours that have arrived.
  std::uint64_t bytes_moved() const;

  /// Our end, as the peer has said that it sees it.
  Multiaddr observed_address;
  /// As PeerInfo::is_punched.
  bool is_punched = false;

  // For its streams.
  const Context& context() const { return context_; }
  const Yamux& session() const { return session_; }
  /// What is put in the session is sent at the end of the turn.
  Yamux& sending();
  /// Returns how many of the stream's bytes are waiting now.
  std::size_t write(StreamId id, std::string_view head, std::string_view body);
  /// Refuses more than max_queued_bytes in all.
  Result<> check_room(std::size_t size) const;
  /// Records a change in what a stream holds unread. Refuses more than max_unread_bytes in all.
  Result<> count_unread(std::size_t before, std::size_t after);
  FairScheduler& scheduler() { return scheduler_; }
  void detach(StreamId id);

 private:
  void on_data(std::span<char> data) override;
  void on_drained() override { flush_.schedule(); }
  void on_closed(const Error& why) override;

  void receive(std::string_view text);
  void dispatch(const Yamux::Event& event);
  void catch_up();
  void flush();
  void open(const std::shared_ptr<StreamState>& stream);
  void open_waiting_streams();
  void follow_link();
  void send_batch();
  void send_output();
  std::size_t queued() const { return session_.queued() + pipe_->queued(); }
  void lose(Disconnect how, const Error& why);

  Context& context_;
  std::unique_ptr<Pipe> pipe_;
  SecureChannel channel_;
  std::string early_data_;
  Yamux session_;
  std::unordered_map<StreamId, std::shared_ptr<StreamState>> streams_;
  std::list<std::shared_ptr<StreamState>> waiting_;
  std::shared_ptr<PeerInfo> peer_;
  Multiaddr remote_address_;
  Multiaddr dialled_;
  bool relayed_;
  Link link_;
  Closed closed_;
  Deferred flush_;
  FairScheduler scheduler_;
  Backlog backlog_{context_.queued_bytes};
  Timer ping_deadline_;
  Traffic traffic_;
  Clock::time_point last_used_ = Clock::now();
  std::size_t unread_ = 0;
  bool heard_ = !early_data_.empty();
  bool holds_streams_ = false;
  bool yielding_ = false;  // a full batch was sent, and the others go first
};

}  // namespace hivekad::net
