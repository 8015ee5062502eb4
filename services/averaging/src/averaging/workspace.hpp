#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "averaging/link.hpp"
#include "averaging/messages.hpp"
#include "averaging/partition.hpp"
#include "tensor/arithmetic.hpp"

namespace hivekad::averaging {

using tensor::Floats;
using tensor::MutableFloats;
using tensor::Term;

/// Floats, and whatever keeps them alive.
struct OwnedFloats {
  Floats floats;
  SharedBytes owner;
};

/// What the sending and the reducing halves of a round share: its tensors, buffers and codecs.
class Workspace {
 public:
  /// See Round for `means`.
  Workspace(AllReducePlan plan, std::optional<std::vector<Tensor>> means)
      : plan_(std::move(plan)), means_(std::move(means)) {}

  const AllReducePlan& plan() const { return plan_; }
  bool is_exact() const { return means_.has_value(); }

  MutableFloats input(const Part& part) { return elements(plan_.inputs[part.tensor].tensor, part); }
  /// Only in an exact round.
  MutableFloats mean(const Part& part) { return elements(means_.value()[part.tensor], part); }

  /// Its bytes are left over from earlier uses, because fresh memory costs page faults.
  SharedBytes buffer(std::size_t size);

  /// Fills in the message's data with the terms' sum over `divisor`, in the message's compression,
  /// or as `plain` if it has none. The message refers to the result.
  SharedBytes encode(PartMessage& message, DType plain, std::span<const Term> terms,
                     double divisor = 1);
  /// The elements of a message that refers to `bytes`.
  OwnedFloats decode(const PartMessage& message, SharedBytes bytes);

 private:
  static MutableFloats elements(Tensor& tensor, const Part& part);

  AllReducePlan plan_;
  std::optional<std::vector<Tensor>> means_;
  /// One is free if nobody else holds it.
  std::vector<SharedBytes> buffers_;
};

/// A message about that part, which still lacks its data.
PartMessage message_for(const Part& part, Code code, DType dtype, Compression compression);

}  // namespace hivekad::averaging
