#pragma once

#include <cstddef>
#include <string_view>
#include <thread>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

namespace hivekad::bench {

/// The floor of all that crosses the network: a TCP connection on loopback, with no encryption.
/// A thread at its other end reads each burst into fresh memory, and answers with one byte.
class PlainLink {
 public:
  /// A burst is `count` copies of the message, each sent with a system call of its own.
  PlainLink(std::string_view message, std::size_t count);
  ~PlainLink();

  /// Returns once the answer is here.
  bool send_burst();

 private:
  void receive_bursts();

  const std::string_view message_;
  const std::size_t count_;
  boost::asio::io_context context_;
  boost::asio::ip::tcp::socket ours_{context_};
  boost::asio::ip::tcp::socket theirs_{context_};
  std::jthread receiver_;
};

}  // namespace hivekad::bench
