#include "averaging/partition.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <hivekad/errors.hpp>

#include "tensor/floats.hpp"

namespace hivekad::averaging {
namespace {

/// A part of float64 must fit one protobuf message, of under 2 GiB.
constexpr std::size_t kMaxPartSize = std::size_t{1} << 27;

double total_share(const AllReducePlan& plan) {
  double total = 0;
  for (const auto& peer : plan.peers) total += peer.share;
  return total;
}

/// Where each peer's range ends. The order of the operations is hivemind's, since they round.
std::vector<std::size_t> range_ends(const AllReducePlan& plan) {
  std::size_t elements = 0;
  for (const auto& input : plan.inputs) elements += input.tensor.size();
  const double total = total_share(plan);
  std::vector<std::size_t> ends;
  double so_far = 0;
  for (const auto& peer : plan.peers) {
    so_far += peer.share;
    ends.push_back(static_cast<std::size_t>(so_far / total * static_cast<double>(elements)));
  }
  ends.back() = elements;
  return ends;
}

}  // namespace

bool is_weight(double weight) {
  return weight >= 0 && weight <= std::numeric_limits<float>::max();
}

Result<> check(const AllReducePlan& plan) {
  constexpr ErrorCode kBad = ErrorCode::invalid_argument;
  if (plan.self >= plan.peers.size()) {
    return fail(kBad, "a group of {} has no peer {}", plan.peers.size(), plan.self);
  }
  const auto has_share = [](const auto& peer) { return is_weight(peer.share); };
  if (!std::ranges::all_of(plan.peers, has_share) || total_share(plan) == 0) {
    return fail(kBad, "the peers' shares must be finite, not negative, and not all 0");
  }
  if (!is_weight(plan.weight)) {
    return fail(kBad, "the weight must be from 0 to 3.4e38, not {}", plan.weight);
  }
  if (!std::isfinite(plan.alpha)) return fail(kBad, "alpha must be finite, not {}", plan.alpha);
  for (std::size_t i = 0; i < plan.inputs.size(); ++i) {
    const auto& [tensor, compression, part_size] = plan.inputs[i];
    if (!tensor::is_plain_float(tensor.dtype())) {
      return fail(kBad,
                  "tensor {} holds {}, and only float16, bfloat16, float32 and float64 can be "
                  "averaged",
                  i, to_string(tensor.dtype()));
    }
    if (compression < Compression::none || compression > Compression::blockwise_8bit) {
      return fail(kBad, "there is no compression {}", static_cast<int>(compression));
    }
    if (part_size == 0 || std::min(part_size, tensor.size()) > kMaxPartSize) {
      return fail(kBad, "a part must have from 1 to {} elements, not {}", kMaxPartSize, part_size);
    }
  }
  return {};
}

std::vector<std::vector<Part>> partition(const AllReducePlan& plan) {
  const std::vector<std::size_t> ends = range_ends(plan);
  std::vector<std::vector<Part>> parts(plan.peers.size());
  std::size_t peer = 0;
  std::size_t begin = 0;
  for (std::size_t index = 0; index < plan.inputs.size(); ++index) {
    const AllReducePlan::Input& input = plan.inputs[index];
    std::size_t first = 0;
    do {  // An empty tensor has one empty part.
      const std::size_t size = std::min(input.part_size, input.tensor.size() - first);
      const std::size_t end = begin + size;
      std::size_t reducer = peer;
      for (std::size_t most = ends[peer] - begin; end > ends[peer];) {
        ++peer;
        const std::size_t overlap = std::min(end, ends[peer]) - ends[peer - 1];
        if (overlap > most) reducer = peer;
        most = std::max(most, overlap);
      }
      parts[reducer].push_back({index, first, size});
      first += size;
      begin = end;
    } while (first < input.tensor.size());
  }
  return parts;
}

}  // namespace hivekad::averaging
