#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/peer_id.hpp>
#include <hivekad/result.hpp>
#include <hivekad/time.hpp>

// The protobuf messages of the control socket. What is parsed has views of the message's bytes.

namespace hivekad::hivemind {

/// As in the Go daemon. Peers take no longer call either.
inline constexpr std::size_t kMaxMessageBytes = 4 << 20;
inline constexpr std::size_t kCallIdBytes = 16;

/// A request on a connection that is neither persistent nor a stream yet.
struct Request {
  /// The numbers are those on the wire.
  enum class Type {
    identify = 0,
    connect = 1,
    open_stream = 2,
    add_handler = 3,
    list_peers = 5,
    disconnect = 7,
    upgrade = 9,
    remove_handler = 10,
  };

  static Result<Request> parse(std::string_view message);

  Type type = Type::identify;
  PeerId peer;
  /// Binary multiaddrs at which the peer may be.
  std::vector<std::string_view> addresses;
  std::vector<std::string_view> names;
  Duration timeout{};
  /// The path of the client's own socket, which gets a connection for each incoming stream.
  std::string_view listener;
  bool is_balanced = false;
};

std::string encode_success();
std::string encode_failure(std::string_view why);
/// `addresses` are binary multiaddrs, here and below.
std::string encode_identity(const PeerId& peer, const std::vector<std::string>& addresses);
/// A list of peers is encode_success(), followed by one of these for each peer.
std::string encode_listed_peer(const PeerId& peer, std::string_view address);
/// The first message on a connection to the client's own socket.
std::string encode_stream_info(const PeerId& peer, std::string_view address, std::string_view name);
std::string encode_stream_opened(std::string_view stream_info);

/// A client's message on a persistent connection.
struct SessionMessage {
  enum class Type { add_handler, remove_handler, call, reply, failure, cancel };

  static Result<SessionMessage> parse(std::string_view message);

  Type type = Type::cancel;
  PeerId peer;
  std::string_view name;
  /// A call's request, a handler's reply, or the text of its failure.
  std::string_view payload;
  bool is_balanced = false;
};

/// Returns the id at the front of a session's message, which may have been cut short.
std::optional<std::string_view> call_id_of(std::string_view message);

// The server's messages on a persistent connection.

std::string encode_done(std::string_view id);
/// An error with the code `handler_failed` is the remote handler's, and any other is the daemon's.
std::string encode_outcome(std::string_view id, const Result<std::string>& outcome);
std::string encode_call(std::string_view id, const PeerId& caller, std::string_view name,
                        std::string_view payload);
std::string encode_cancel(std::string_view id);

}  // namespace hivekad::hivemind
