#include "net/wire/secure_channel.hpp"

#include <algorithm>

#include <hivekad/errors.hpp>

#include "core/crypto.hpp"
#include "net/byte_queue.hpp"

namespace hivekad::net {
namespace {

constexpr std::size_t kLengthBytes = 2;

/// The size of the record that starts there, with its length, as far as it is known yet.
std::size_t record_size(std::span<const char> start) {
  if (start.size() < kLengthBytes) return kLengthBytes;
  const std::uint8_t* length = as_bytes(start.data());
  return kLengthBytes + (std::size_t{length[0]} << 8 | length[1]);
}

}  // namespace

std::optional<std::span<char>> RecordReader::next(std::span<char>& input) {
  if (std::exchange(delivered_, false)) release(partial_);
  if (const std::size_t size = record_size(input); partial_.empty() && size <= input.size()) {
    const std::span<char> record = input.first(size);
    input = input.subspan(size);
    return record.subspan(kLengthBytes);
  }
  while (partial_.size() < record_size(partial_)) {
    if (input.empty()) return std::nullopt;
    const std::size_t count = std::min(input.size(), record_size(partial_) - partial_.size());
    partial_.append(input.data(), count);
    input = input.subspan(count);
  }
  delivered_ = true;
  return std::span(partial_).subspan(kLengthBytes);
}

std::string_view SecureChannel::seal(std::string_view plain, std::string& scratch,
                                     std::size_t kept) {
  const std::size_t records = (plain.size() + kMaxRecordText - 1) / kMaxRecordText;
  const std::size_t total = kept + plain.size() + records * (kLengthBytes + Cipher::kTagBytes);
  if (scratch.size() < total) scratch.resize(total);
  for (char* out = scratch.data() + kept; !plain.empty();) {
    const std::string_view text = plain.substr(0, kMaxRecordText);
    const std::size_t size = text.size() + Cipher::kTagBytes;
    out[0] = static_cast<char>(size >> 8);
    out[1] = static_cast<char>(size);
    sending_.encrypt(text, out + kLengthBytes);
    out += kLengthBytes + size;
    plain.remove_prefix(text.size());
  }
  return {scratch.data(), total};
}

Result<std::optional<std::string_view>> SecureChannel::open(std::span<char>& input) {
  const auto record = records_.next(input);
  if (!record) return std::nullopt;
  const auto text = receiving_.decrypt(*record);
  if (!text) return fail(ErrorCode::malformed, "a Noise record does not decrypt");
  return text;
}

}  // namespace hivekad::net
