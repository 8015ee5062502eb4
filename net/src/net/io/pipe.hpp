#pragma once

#include <cstddef>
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

  virtual ~Pipe() = default;

  /// Call it in the turn that made the pipe. A later call hands the pipe on.
  virtual void set_reader(Reader& reader) = 0;
  /// Sends what it can and queues the rest. The writer keeps queued() in bounds.
  virtual void write(std::string_view data) = 0;
  virtual std::size_t queued() const = 0;
  /// False until the far end has accepted.
  virtual bool established() const = 0;
  virtual const Multiaddr& remote_address() const = 0;
};

}  // namespace hivekad::net
