#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <hivekad/group.hpp>

#include "coordination/averaging/group_round.hpp"
#include "coordination/averaging/staging.hpp"

namespace hivekad::coordination::averaging {

/// A member's rounds of averaging. It numbers them within each generation, and keeps the streams of
/// members that are ahead of it until it has begun their round, or knows that it never will.
class Averager : public std::enable_shared_from_this<Averager> {
 public:
  Averager(std::shared_ptr<Transport> transport, Duration patience)
      : transport_(std::move(transport)), patience_(patience) {}

  /// Takes the streams that other members open under that name.
  Result<> serve(const std::string& handler);

  void begin_generation(const Generation& generation, std::vector<Destination> members);
  /// Does nothing unless one is running.
  void end_generation(const std::string& reason);
  /// There will be no more generations.
  void close();

  Task<Result<>> average(std::vector<Tensor> tensors, AverageOptions options, WaitOptions wait);
  void skip_round(std::string reason);

 private:
  struct Visitor {
    std::shared_ptr<Channel> channel;
    std::optional<Hello> hello;
  };

  Task<Result<>> run_round(std::vector<Tensor> tensors, AverageOptions options, WaitOptions wait);
  Result<AllReducePlan> plan_for(const std::vector<Tensor>& tensors,
                                 const AverageOptions& options) const;
  void on_stream(const std::shared_ptr<Channel>& channel);
  void route_visitors();
  /// Nothing if we may yet begin that round.
  std::optional<Error> refusal_of(const Hello& hello) const;

  const std::shared_ptr<Transport> transport_;
  const Duration patience_;
  /// For the latest round that we have begun. Its number is 0 before a generation's first.
  Hello latest_;
  std::vector<Destination> members_;
  /// Set while no generation is running.
  std::optional<Error> end_ = Error{ErrorCode::invalid_argument, "call join() first"};
  bool is_closed_ = false;
  bool is_averaging_ = false;
  Staging staging_;
  std::shared_ptr<GroupRound> round_;
  /// The generation's latest round that failed, and why, for the members that come late to it.
  std::optional<std::pair<std::int64_t, Error>> failure_;
  std::list<Visitor> visitors_;
};

}  // namespace hivekad::coordination::averaging
