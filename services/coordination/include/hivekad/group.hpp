#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/node.hpp>
#include <hivekad/tensor_message.hpp>

namespace hivekad {

/// All members must give the same sizes, `allow_minority` and `patience`.
struct GroupOptions {
  std::string name;
  std::int64_t min_size = 1;
  std::int64_t max_size = 0;
  /// How much this member counts towards the sizes, as a host does that runs several workers.
  std::int64_t slots = 1;
  /// Lets any `min_size` members go on, so that each side of a partition may run a generation.
  bool allow_minority = false;
  /// How long a first generation that is not full waits after its latest member, for more.
  Duration gather = std::chrono::seconds(3);
  /// How long a generation lasts once a member has gone silent.
  Duration patience = std::chrono::seconds(8);
};

/// Fails with `invalid_argument` if Group::create would.
Result<> check(const GroupOptions& options);

/// One list of members, on which all of them have agreed.
struct Generation {
  struct Member {
    PeerId peer;
    std::vector<std::string> addresses;
    std::int64_t slots = 1;
    Value value;
  };

  /// Random, so it differs from that of any other generation, group or run.
  std::string id;
  /// From 1, and greater than that of any earlier generation which a member knew of.
  std::uint64_t number = 0;
  /// Our place in `members`.
  std::int64_t rank = 0;
  std::vector<Member> members;
};

struct GroupStatus {
  /// Whether the generation that join() gave is still running.
  bool is_running = false;
  /// Why that generation ended.
  std::string ended_because;
  /// What the next generation is waiting for.
  std::string waiting_for;
  /// The reason that a member gave to dissolve().
  std::optional<Value> dissolution;
};

struct AverageOptions {
  /// How much this member's tensors count. With 0 it only receives the others' mean.
  double weight = 1;
  /// For the parts and for the mean, which is then approximate. All members must give the same.
  Compression compression = Compression::none;
  /// Includes the wait for the other members to make the call.
  Duration timeout = WaitOptions().timeout;
  std::stop_token stop;
};

/// One member of a group whose members come and go. They call each other, so the node must accept
/// connections. A Group is thread-safe, and may outlive its node. The callbacks of the `async_`
/// forms follow the rules described at Node.
class Group {
 public:
  /// Only checks the options: nothing is sent before join().
  static Result<Group> create(Node& node, const GroupOptions& options);

  /// A moved-from Group may only be destroyed or assigned to.
  Group(Group&& other) noexcept;
  Group& operator=(Group&& other) noexcept;
  /// Begins to leave. Call leave() first if the node or the process is about to end.
  ~Group();

  /// Waits for the next generation, bringing a value of up to 16 KiB. It ends the present one.
  ///
  /// After `timed_out`, which says what the group is waiting for, or `cancelled`, this member still
  /// counts, and the next call gives the generation that has formed meanwhile. It fails with
  /// `refused` if the others have different options, and with `closed` once this member has left or
  /// the group is dissolved. Only one call may wait at a time.
  Result<Generation> join(const Value& value = {}, const WaitOptions& options = {});
  /// Waits until the generation that join() gave has ended, and says why it has.
  Result<std::string> wait_for_end(const WaitOptions& options = {});
  GroupStatus status() const;

  /// An IP address of that rank's host which has carried a call, for a server that listens on all
  /// of the host's interfaces. For our own rank it is the address that another member sees.
  Result<std::string> host_of(std::int64_t rank, const WaitOptions& options = {});

  /// Replaces the tensors' elements with their weighted mean over all members of the generation.
  /// Each member's n-th call in a generation meets the others' n-th. The tensors must hold floats,
  /// and nobody else may change them, or read them, until the call has ended.
  ///
  /// All members that succeed get the same bits, though some may fail while others succeed. After
  /// any failure the tensors are unchanged. It is `unreachable` if a member has dropped out or the
  /// generation has ended, and `invalid_argument` if the members' shapes, types or compressions
  /// differ. Only one call may run at a time.
  Result<> average(const std::vector<Tensor>& tensors, const AverageOptions& options = {});
  /// Takes the place of one call of average(), for a member that has no tensors to give. The round
  /// fails for the others with `invalid_argument` and the reason. It does not wait.
  void skip_round(const std::string& reason);

  /// Tells the others, who then go on without waiting for us or needing us for a majority. It takes
  /// at most `patience`, and this member has left even if nobody could be told.
  Result<> leave(const WaitOptions& options = {});
  /// Ends the group for all members that can be reached, including those that wait for a place.
  Result<> dissolve(const Value& reason = {}, const WaitOptions& options = {});

  void async_join(const Value& value, const WaitOptions& options,
                  Callback<Result<Generation>> done);
  void async_wait_for_end(const WaitOptions& options, Callback<Result<std::string>> done);
  void async_host_of(std::int64_t rank, const WaitOptions& options,
                     Callback<Result<std::string>> done);
  void async_average(const std::vector<Tensor>& tensors, const AverageOptions& options,
                     Callback<Result<>> done);
  void async_leave(const WaitOptions& options, Callback<Result<>> done);
  void async_dissolve(const Value& reason, const WaitOptions& options, Callback<Result<>> done);

 private:
  struct Impl;
  explicit Group(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

}  // namespace hivekad
