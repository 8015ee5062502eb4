#include "coordination/averaging/greetings.hpp"

#include <algorithm>

#include <hivekad/errors.hpp>

#include "averaging/partition.hpp"
#include "service/shapes.hpp"
#include "tensor/dtype.hpp"

namespace hivekad::coordination::averaging {
namespace {

using service::shaped;

constexpr std::size_t kLongestReason = 600;

std::int64_t compression_of(const AllReducePlan& plan) {
  return plan.inputs.empty() ? 0 : static_cast<std::int64_t>(plan.inputs.front().compression);
}

std::string type_of(const AllReducePlan::Input& input) {
  return tensor::type_text(input.tensor.description());
}

Result<> compare(const List& theirs, std::size_t rank, const AllReducePlan& ours) {
  constexpr ErrorCode kBad = ErrorCode::invalid_argument;
  if (theirs.size() != ours.inputs.size()) {
    return fail(kBad, "the number of tensors is {} on rank {}, and {} on rank {}",
                ours.inputs.size(), ours.self, theirs.size(), rank);
  }
  for (std::size_t i = 0; i < theirs.size(); ++i) {
    const auto* text = theirs[i].get_if<std::string>();
    const std::string type = type_of(ours.inputs[i]);
    if (text != nullptr && *text == type) continue;
    return fail(kBad, "tensor {} is {} on rank {}, and {} on rank {}", i, type, ours.self,
                text != nullptr ? printable(*text, kLongestReason) : "unknown", rank);
  }
  return {};
}

}  // namespace

std::string write_hello(const Hello& hello) {
  return Value(List{hello.generation_id, hello.generation_number, hello.round, hello.rank})
      .to_msgpack();
}

std::optional<Hello> parse_hello(std::string_view bytes) {
  const auto value = Value::from_msgpack(bytes);
  if (!value) return std::nullopt;
  const auto fields = shaped<std::string, std::int64_t, std::int64_t, std::int64_t>(*value);
  if (!fields) return std::nullopt;
  const auto& [id, number, round, rank] = *fields;
  return Hello{id, number, round, rank};
}

std::string write_answer(const AllReducePlan& plan) {
  List types;
  for (const auto& input : plan.inputs) types.emplace_back(type_of(input));
  return Value(List{plan.weight, compression_of(plan), std::move(types)}).to_msgpack();
}

std::string write_refusal(const Error& reason) {
  return Value(List{reason.message, reason.code == ErrorCode::invalid_argument}).to_msgpack();
}

Result<double> check_answer(std::string_view answer, std::size_t rank, const AllReducePlan& ours) {
  const auto parsed = Value::from_msgpack(answer, kMaxAnswerBytes);
  const Value nothing;
  const Value& value = parsed ? *parsed : nothing;
  if (const auto refusal = shaped<std::string, bool>(value)) {
    const auto& [reason, is_about_arguments] = *refusal;
    return fail(is_about_arguments ? ErrorCode::invalid_argument : ErrorCode::unreachable,
                "rank {} says: {}", rank, printable(reason, kLongestReason));
  }
  const auto fields = shaped<double, std::int64_t, List>(value);
  if (!fields || !hivekad::averaging::is_weight(std::get<0>(*fields))) {
    return fail(ErrorCode::unreachable, "the answer of rank {} is malformed", rank);
  }
  const auto& [weight, compression, types] = *fields;
  if (const auto same = compare(types, rank, ours); !same) return same.error();
  if (compression == compression_of(ours)) return weight;
  return fail(ErrorCode::invalid_argument, "the compression is {} on rank {}, and {} on rank {}",
              compression_of(ours), ours.self, compression, rank);
}

}  // namespace hivekad::coordination::averaging
