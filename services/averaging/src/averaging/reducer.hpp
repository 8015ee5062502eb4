#pragma once

#include <deque>
#include <map>
#include <vector>

#include "averaging/workspace.hpp"

namespace hivekad::averaging {

/// A reducer's link to one sender. It queues that sender's parts, and the replies to them.
class Inlet final : public Link {
 public:
  struct Arrival {
    PartMessage message;
    SharedBytes bytes;
  };

  /// With `holds_replies`, no reply leaves until all parts have arrived.
  Inlet(const Workspace& workspace, const std::vector<Part>& parts, bool holds_replies)
      : workspace_(workspace), parts_(parts), holds_replies_(holds_replies) {}

  std::size_t max_input_bytes() const override;
  void receive(SharedBytes message, Instant now) override;
  void end_input() override;
  std::optional<Outgoing> take_output() override;
  void on_sent(Instant /*now*/) override { ++replies_sent_; }

  /// Whether the part that is to be reduced next has yet to come from this sender.
  bool is_awaited() const { return arrivals_.empty() && !failure(); }
  /// What has arrived counts, even if the sender has failed since.
  std::optional<Arrival> take_arrival();
  void reply(Outgoing message) { replies_.push_back(std::move(message)); }
  std::size_t received() const { return received_; }

 private:
  /// A socket that is closed with input unread is reset, which would lose the last replies.
  bool is_complete() const override { return has_input_ended_ && replies_sent_ == parts_.size(); }

  const Workspace& workspace_;
  const std::vector<Part>& parts_;
  const bool holds_replies_;
  std::deque<Arrival> arrivals_;
  std::deque<Outgoing> replies_;
  std::size_t received_ = 0;
  std::size_t replies_sent_ = 0;
  bool has_input_ended_ = false;
};

/// Takes the weighted mean of our share of the parts, one after another, and answers each sender.
class Reducer {
 public:
  Reducer(Workspace& workspace, std::vector<Part> parts, Instant now);
  Reducer(const Reducer&) = delete;
  Reducer& operator=(const Reducer&) = delete;

  /// By the sender's place in the group.
  std::map<std::size_t, Inlet>& inlets() { return inlets_; }
  const std::map<std::size_t, Inlet>& inlets() const { return inlets_; }
  std::size_t parts() const { return parts_.size(); }
  bool is_done() const { return reduced_ == parts_.size(); }

  /// When the senders of the next part are given up, unless it arrives.
  Instant deadline() const;
  void expire(Instant now);
  /// Reduces the next part, if no sender is awaited. Returns whether it has.
  bool step(Instant now);

 private:
  /// One sender's version of a part. Ours has no inlet.
  struct Contribution {
    Inlet* inlet;
    Compression compression;
    SharedBytes owner;
  };

  struct Sum {
    std::vector<Contribution> contributions;
    /// One for each contribution.
    std::vector<Term> terms;
    double weight = 0;
  };

  Sum gather(const Part& part);
  void reply_with_differences(const Part& part, const Sum& sum);
  void reply_with_mean(const Part& part, const Sum& sum);

  Workspace& workspace_;
  const std::vector<Part> parts_;
  std::map<std::size_t, Inlet> inlets_;
  std::size_t reduced_ = 0;
  Instant waiting_since_;
};

}  // namespace hivekad::averaging
