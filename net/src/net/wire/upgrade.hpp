#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <hivekad/peer_id.hpp>
#include <hivekad/result.hpp>

#include "net/wire/multistream.hpp"
#include "net/wire/noise.hpp"
#include "net/wire/secure_channel.hpp"

namespace hivekad::net {

/// A link that is ready for yamux.
struct Secured {
  Role role;
  PeerId peer;
  SecureChannel channel;
  /// Decrypted yamux bytes that came along with the end of the handshake.
  std::string early_data;
  /// Who vouches for the peer, if it is an ephemeral identity.
  PeerId sponsor;
  /// As NoiseHandshake::early_protocols.
  std::vector<std::string> early_protocols;
};

/// From a link's first byte to yamux: agrees on Noise, runs it, and agrees on the muxer unless
/// Noise did that.
class Upgrade {
 public:
  /// Appends what the dialler sends first. The identity must outlive the upgrade.
  Upgrade(Role role, const NoiseIdentity& identity, std::string& out);

  /// Takes all of `input`, and appends what to send. After a result it must not be used again.
  Result<std::optional<Secured>> read(std::span<char> input, std::string& out);

  /// Whether the peer has shown that it speaks libp2p.
  bool is_greeted() const { return security_.is_greeted(); }

 private:
  /// Either side of multistream-select, for the one protocol that will do.
  class Agreement {
   public:
    Agreement(Role role, std::string_view protocol, std::string& out);
    Result<> read(std::string_view& input, std::string& out);
    bool reached() const { return reached_; }
    bool is_greeted() const { return proposal_.has_header() || selection_.has_header(); }

   private:
    Role role_;
    Proposal proposal_;
    Selection selection_;
    bool reached_ = false;
  };

  Result<> read_noise(std::span<char>& input, std::string& out);
  Result<bool> read_secured(std::span<char> input, std::string& out);

  Role role_;
  Agreement security_;
  RecordReader records_;
  NoiseHandshake noise_;
  std::optional<Agreement> muxer_;
  std::optional<Secured> secured_;
};

}  // namespace hivekad::net
