#pragma once

#include <vector>

#include "averaging/workspace.hpp"

namespace hivekad::averaging {

/// Sends one reducer its parts of our tensors, and applies the replies.
class Sender final : public Link {
 public:
  Sender(Workspace& workspace, std::vector<Part> parts, Instant now)
      : workspace_(workspace), parts_(std::move(parts)), waiting_since_(now) {}

  std::size_t max_input_bytes() const override;
  void receive(SharedBytes message, Instant now) override;
  void end_input() override { fail("it ended its replies early"); }
  std::optional<Outgoing> take_output() override;
  void on_sent(Instant now) override;

  /// When the reducer is given up, unless it replies.
  Instant deadline() const;
  void expire(Instant now);

  std::size_t parts() const { return parts_.size(); }
  std::size_t replies() const { return replies_; }

 private:
  bool is_complete() const override { return replies_ == parts_.size(); }
  void apply(const Part& part, const Floats& reply);

  Workspace& workspace_;
  const std::vector<Part> parts_;
  std::size_t taken_ = 0;
  std::size_t replies_ = 0;
  Instant waiting_since_;
};

}  // namespace hivekad::averaging
