#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include <hivekad/result.hpp>

#include "net/multiaddr.hpp"

namespace hivekad::net {

/// Ordered bytes in both directions: what a connection is built on. Destroying it closes it.
class Pipe {
 public:
  /// Never called from inside a call to the pipe. Each call may destroy the pipe.
  class Reader {
   public:
    /// The bytes last for the call, and may be changed in place.
    virtual void on_data(std::span<char> data) = 0;
    /// queued() is back at zero.
    virtual void on_drained() = 0;
    /// The last call.
    virtual void on_closed(const Error& why) = 0;

   protected:
    ~Reader() = default;
  };

  /// What the system has measured of the link. Zero stands for what it has not.
  struct Estimate {
    std::uint64_t sent_bytes_per_second = 0;
    std::size_t received_bytes_per_round_trip = 0;
  };

  virtual ~Pipe() = default;

  /// Call it in the turn that made the pipe. A later call hands the pipe on.
  virtual void set_reader(Reader& reader) = 0;
  /// Sends what it can and queues the rest. The writer keeps queued() in bounds.
  virtual void write(std::string_view data) = 0;
  virtual std::size_t queued() const = 0;
  /// False until the far end has accepted.
  virtual bool established() const = 0;
  virtual const Multiaddr& remote_address() const = 0;

  // Only a socket has these.
  virtual Multiaddr local_address() const { return {}; }
  virtual Estimate estimate() const { return {}; }
  /// Bytes that the system has taken from us, and the far end has not confirmed yet.
  virtual std::size_t unconfirmed() const { return 0; }
  /// Makes the system take only about this much more than it can send at once.
  virtual void limit_unsent(std::size_t /*bytes*/) {}
};

}  // namespace hivekad::net
