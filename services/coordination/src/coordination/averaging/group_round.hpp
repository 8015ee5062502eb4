#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "averaging/round.hpp"
#include "coordination/averaging/greetings.hpp"
#include "service/condition.hpp"

namespace hivekad::coordination::averaging {

using service::Channel;
using service::Task;
using service::Transport;

/// Where a member of the generation takes the streams of its rounds.
struct Destination {
  Callee callee;
  std::string handler;
};

/// Carries one exact Round between the members of a generation. Each member opens a stream to each
/// other one, and sends no part until all have answered that they average the same.
class GroupRound : public std::enable_shared_from_this<GroupRound> {
 public:
  /// `means` receives the results.
  GroupRound(std::shared_ptr<Transport> transport, Hello hello, std::vector<Destination> members,
             AllReducePlan plan, std::vector<Tensor> means);

  Task<Result<>> run(WaitOptions wait);

  /// Whether that hello is for this round, which must still be running.
  bool expects(const Hello& hello) const;
  void admit(const Hello& hello, const std::shared_ptr<Channel>& channel);
  /// A member may have left only because it has finished, so the round goes on while bytes move. It
  /// fails once none has moved for `grace`.
  void on_generation_end(const std::string& reason, Duration grace);

 private:
  using Role = hivekad::averaging::Role;

  struct Stream {
    /// Null until it is open.
    std::shared_ptr<Channel> channel;
    bool is_reading = false;
    bool is_writing = false;
    bool is_answering = false;
    bool is_closed = false;
  };

  struct Member {
    Destination destination;
    /// The stream on which it is our reducer, and the one on which it is our sender.
    Stream opened;
    Stream admitted;
    std::optional<double> weight;
  };

  Task<Result<double>> greet(std::size_t rank);
  /// Returns whether to call it again without waiting.
  bool advance();
  void start_when_all_have_answered();
  void serve(Role role, std::size_t rank);
  void on_received(Role role, std::size_t rank, Result<std::string> message);
  Stream& stream_of(Role role, std::size_t rank);
  void close(Stream& stream);
  bool is_finished();
  /// Grows whenever anything moves.
  std::uint64_t progress() const;
  Result<> check_for_silence();
  std::string awaited() const;
  void give_up(Error error);
  void wake();

  const std::shared_ptr<Transport> transport_;
  const Hello hello_;
  const AllReducePlan plan_;
  const std::vector<Tensor> means_;
  const std::string answer_;
  /// By rank. Our own place has only a weight.
  std::vector<Member> members_;
  std::optional<hivekad::averaging::Round> round_;
  std::optional<Error> failure_;
  bool is_over_ = false;
  std::stop_source ending_;
  service::Condition change_;
  bool has_news_ = false;

  std::optional<std::string> generation_end_;
  Duration grace_ = kForever;
  /// Counts the parts that were reduced, and the messages that were sent.
  std::uint64_t parts_handled_ = 0;
  std::uint64_t last_progress_ = 0;
  Instant last_progress_at_;
};

}  // namespace hivekad::coordination::averaging
