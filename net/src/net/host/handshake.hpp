#pragma once

#include <functional>
#include <memory>
#include <string>

#include "net/host/context.hpp"
#include "net/io/pipe.hpp"
#include "net/wire/upgrade.hpp"

namespace hivekad::net {

/// All that a Connection is made from.
struct SecuredPipe {
  std::unique_ptr<Pipe> pipe;
  Secured secured;
  /// The address as it was given to the dial, which may be a name. Empty if the peer dialled.
  Multiaddr dialled;
};

/// Runs an Upgrade over a pipe, under the swarm key if there is one, within the time limit. A
/// caller who is not on the allow list ends as `refused`.
class Handshake final : private Pipe::Reader {
 public:
  /// Called once, in a later turn. It must destroy the handshake.
  using Done = std::function<void(Result<SecuredPipe>)>;

  /// An empty `expected` accepts any peer but ourselves.
  Handshake(Context& context, std::unique_ptr<Pipe> pipe, Role role, const PeerId& expected,
            Done done);

  Duration age() const { return Clock::now() - started_; }

 private:
  void on_data(std::span<char> data) override;
  void on_drained() override {}
  void on_closed(const Error& why) override;
  void time_out();
  Result<> check(const Secured& secured) const;
  Error not_greeted(std::string_view what) const;
  void finish(Result<SecuredPipe> result);

  Context& context_;
  std::unique_ptr<Pipe> pipe_;
  PeerId expected_;
  Done done_;
  std::string output_;
  Upgrade upgrade_;
  Clock::time_point started_ = Clock::now();
  Timer deadline_;
  bool heard_ = false;
};

}  // namespace hivekad::net
