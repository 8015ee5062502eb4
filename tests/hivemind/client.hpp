#pragma once

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <sys/socket.h>
#include <sys/un.h>

#include <hivekad/files.hpp>

#include "core/varint.hpp"
#include "net/wire/fields.hpp"
#include "node/swarm.hpp"
#include "support/temp_dir.hpp"

// A blocking client of the control socket. It spells out the field numbers of hivemind's schema, so
// that it shares no mistake with the server.

namespace hivekad::test {

using net::bytes_field;
using net::Fields;
using net::number_field;

/// `attach` is ::connect or ::bind.
inline Descriptor unix_socket(const std::filesystem::path& path, decltype(::connect) attach) {
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  path.native().copy(address.sun_path, sizeof address.sun_path - 1);
  if (attach(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw std::system_error(errno, std::generic_category());
  }
  return socket;
}

inline void limit_waits(const Descriptor& socket) {
  const timeval patience{.tv_sec = static_cast<time_t>(to_seconds(kPatience))};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    ::setsockopt(socket.get(), SOL_SOCKET, option, &patience, sizeof patience);
  }
}

class Client {
 public:
  explicit Client(Descriptor socket) : socket_(std::move(socket)) { limit_waits(socket_); }
  explicit Client(const std::filesystem::path& path) : Client(unix_socket(path, ::connect)) {}

  /// Returns how many bytes the system took.
  std::size_t write(std::string_view bytes, int flags = 0) const {
    return std::max<ssize_t>(::send(get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | flags), 0);
  }

  /// Returns fewer bytes only at the end of the connection.
  std::string read(std::size_t size) const {
    std::string bytes(size, '\0');
    const ssize_t got = size == 0 ? 0 : ::recv(get(), bytes.data(), size, MSG_WAITALL);
    if (got < 0 && errno == EAGAIN) throw std::runtime_error("the server sent nothing");
    bytes.resize(std::max<ssize_t>(got, 0));
    return bytes;
  }

  bool has_ended() const { return read(1).empty(); }

  void send(std::string_view message) const {
    std::string framed;
    append_prefixed(framed, message);
    write(framed);
  }

  std::string receive() const {
    for (std::string head;;) {
      const std::string byte = read(1);
      if (byte.empty()) throw std::runtime_error("the server hung up");
      std::string_view length = head += byte;
      if (const auto size = take_varint(length)) return read(*size);
    }
  }

  std::string ask(std::string_view message) const {
    send(message);
    return receive();
  }

  int get() const { return socket_.get(); }
  void close() { socket_ = Descriptor(); }

 private:
  Descriptor socket_;
};

/// A client's own socket, at which it takes streams.
class Listener {
 public:
  explicit Listener(const std::filesystem::path& path, int backlog = 16)
      : path_(path), socket_(unix_socket(path, ::bind)) {
    limit_waits(socket_);
    ::listen(socket_.get(), backlog);
  }

  Client accept() const { return Client(Descriptor(::accept(socket_.get(), nullptr, nullptr))); }
  void close() { socket_ = Descriptor(); }

  std::string address() const {
    std::string bytes = "\x90\x03";
    append_prefixed(bytes, path_);
    return bytes;
  }

 private:
  std::string path_;
  Descriptor socket_;
};

inline std::string request(std::uint64_t type, std::uint32_t field, std::string_view body) {
  return number_field(1, type) + bytes_field(field, body);
}

inline std::string open_stream(const PeerId& peer, std::string_view name) {
  return request(2, 3, bytes_field(1, peer.bytes()) + bytes_field(2, name));
}

inline std::string add_stream_handler(const Listener& listener, std::string_view name,
                                      bool is_balanced = false) {
  return request(3, 4,
                 bytes_field(1, listener.address()) + bytes_field(2, name) +
                     number_field(3, is_balanced ? 1 : 0));
}

/// Returns "ok", or the text of the reply's error.
inline std::string verdict_of(std::string_view reply) {
  const Fields fields(reply);
  return fields.number(1) == 0U ? "ok" : std::string(fields.message(2).bytes(1));
}

/// A node with a control socket, and a peer of that node.
class Controlled : public testing::Test {
 protected:
  std::string ask(std::string_view message) const { return Client(path_).ask(message); }

  Client open_session() const {
    Client client(path_);
    EXPECT_EQ(verdict_of(client.ask(number_field(1, 9))), "ok");
    return client;
  }

  TempDir folder_;
  const std::filesystem::path path_ = folder_ / "control";
  Node peer_ = Node::start().value();
  Endpoint remote_{peer_};
  Node node_ = join(peer_);
  ControlServer server_ = ControlServer::start(node_, path_).value();
};

}  // namespace hivekad::test
