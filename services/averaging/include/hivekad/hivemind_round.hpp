#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <hivekad/files.hpp>
#include <hivekad/tensor_message.hpp>
#include <hivekad/time.hpp>

// The data path of hivemind's averager, for the Python package. To average tensors in a program of
// your own, use Group::average.

namespace hivekad {

/// One peer's view of a round of all-reduce. Each tensor is cut into parts, and each part goes to
/// one peer, its reducer, who answers all senders of that part.
struct AllReducePlan {
  struct Input {
    Tensor tensor;
    Compression compression = Compression::none;
    /// In elements. All peers must have the same.
    std::size_t part_size = std::size_t{1} << 17;
  };

  struct Peer {
    /// How many of the elements it reduces, relative to the others. A client has 0.
    double share = 1;
    /// False for an auxiliary peer, which only reduces.
    bool sends = true;
  };

  std::vector<Input> inputs;
  /// In the order on which the group has agreed.
  std::vector<Peer> peers;
  /// Our place in `peers`.
  std::size_t self = 0;
  std::string group_id;
  double weight = 1;
  /// How far each element moves towards the mean.
  double alpha = 1;
  /// As in EncodeOptions.
  bool widen_bfloat16 = true;
  /// How long a reducer waits for each part, and a sender for each reply.
  Duration sender_timeout = kForever;
  Duration reducer_timeout = kForever;
};

/// A round on hivemind's wire, over sockets that its daemon has joined to `rpc_aggregate_part`
/// streams. As in hivemind, a sender that fails is left out from that part on, and the parts of a
/// reducer that fails stay as they are. It is thread-safe.
class HivemindRound {
 public:
  /// What the peer at the far end of a stream is to us.
  enum class Role { reducer, sender };

  /// The timeouts count from now. Fails with `invalid_argument` for a plan that makes no sense.
  static Result<HivemindRound> create(AllReducePlan plan);

  /// A moved-from round may only be destroyed or assigned to.
  HivemindRound(HivemindRound&& other) noexcept;
  HivemindRound& operator=(HivemindRound&& other) noexcept;
  ~HivemindRound();

  /// The peers to which the caller must open a stream.
  std::vector<std::size_t> reducers() const;
  /// `received` has already been read from the socket. A stream that is not expected is closed.
  void add_stream(Role role, std::size_t peer, Descriptor socket, std::string received);
  /// For a stream that could not be opened.
  void fail_stream(Role role, std::size_t peer, std::string reason);

  /// Blocks until the tensors have their final values, and returns a line about each peer that
  /// failed. It fails with `cancelled` after cancel().
  Result<std::vector<std::string>> run();
  /// Whether slow senders still wait for replies. Ask after run().
  bool owes_replies() const;
  /// Blocks until they have them, or have taken nothing for a minute. It leaves the tensors alone.
  void deliver_replies();
  /// Closes all streams. Once this has returned, the tensors are neither read nor written.
  void cancel();

 private:
  class Impl;
  explicit HivemindRound(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace hivekad
